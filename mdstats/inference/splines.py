"""Natural cubic splines with knots at quantiles, for regressions on the side."""

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks


class Spread:
    """A variable's distinct values, and how many observations lie at or below each."""

    def __init__(self, values: Array, counts: Array | None) -> None:
        order = None if counts is None else np.argsort(values)
        values = np.sort(values) if order is None else values[order]
        last = np.flatnonzero(np.append(values[1:] != values[:-1], True))
        self.distinct = values[last]
        self.below = last + 1.0 if counts is None else np.cumsum(counts[order], dtype=float)[last]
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
        rises = np.minimum(line, 1.0) - places
        cubics = np.square(np.maximum(rises, 0.0, out=rises))
        cubics *= rises
        cubics *= 1 / (1 - places)
        # Past the last knot each cubic goes on as its tangent, so a far value costs no digits.
        beyond = np.flatnonzero(line > 1)
        cubics[:, beyond] += 3 * (1 - places) * (line[beyond] - 1)
        np.subtract(cubics[:-1], cubics[-1], out=columns[1:, rows])
    return columns
