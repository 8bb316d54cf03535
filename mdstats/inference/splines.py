"""Natural cubic splines with knots at quantiles, for regressions on the side."""

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks


class Spread:
    """A variable's distinct values, and how many observations lie at or below each."""

    def __init__(self, values: Array, counts: Array | None) -> None:
        if counts is None:
            self.distinct, sizes = np.unique(values, return_counts=True)
        else:
            self.distinct, inverse = np.unique(values, return_inverse=True)
            sizes = np.bincount(inverse, counts)
        self.below = np.cumsum(sizes, dtype=float)
        self.total = float(self.below[-1])

    def quantiles(self, shares: Array | list[float]) -> Array:
        return np.asarray(self.distinct[self.below.searchsorted(np.multiply(shares, self.total))])

    def knots(self, count: int, outer: float = 0.05) -> Array:
        """From the quantile ``outer`` to ``1 - outer``, as Harrell places them."""
        if len(self.distinct) <= count:
            return self.distinct
        knots = np.unique(self.quantiles(np.linspace(outer, 1 - outer, count)))
        if len(knots) < count:
            # Tied rows, such as a heap at 0, would take several knots: count each value once.
            places = np.linspace(0, 1 - outer, count) * (len(self.distinct) - 1)
            knots = np.unique(self.distinct[np.ceil(places).astype(int)])
        return knots


def natural_spline(values: Array, knots: Array) -> Array:
    """A line and then the curved columns: one fewer in all than the knots, and no constant."""
    if len(knots) < 2:
        return np.zeros((0, len(values)))
    span = knots[-1] - knots[0]
    places, columns = (knots[:-1, None] - knots[0]) / span, np.empty((len(knots) - 1, len(values)))
    for rows in row_blocks(len(values), 4 * len(knots)):
        columns[0, rows] = line = (values[rows] - knots[0]) / span
        rises = np.maximum(np.minimum(line, 1.0) - places, 0.0)
        # Past the last knot each cubic goes on as its tangent, so a far value costs no digits.
        cubics = rises * rises * rises / (1 - places) + 3 * (1 - places) * np.maximum(line - 1, 0.0)
        columns[1:, rows] = cubics[:-1] - cubics[-1]
    return columns
