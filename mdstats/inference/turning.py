"""Turning points of the fitted curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdstats.blocks import one_thread
from mdstats.fit.fitted import Fit
from mdstats.inference.curve import Curve
from mdstats.inference.level_interval import level_interval
from mdstats.inference.reference import only_extremes
from mdstats.inference.shape import ShapeTest, shape_test

_SHAPES = {"minimum": "U", "maximum": "inverted U"}


@dataclass(frozen=True)
class TurningPoint:
    """Where the fitted curve turns, and whether the data bear that out.

    Attributes
    ----------
    estimate : float
        In the variable's own units; NaN if the curve does not turn.
    conf_int : tuple of float
        An unbounded side is infinite.
    kind : {"minimum", "maximum", "none"}
    inside : bool
        Whether the point lies within the variable's range in the data.
    verdict : str
        That of ``shape``.
    shape : ShapeTest
    others : tuple of float
        Further turning points inside the data, which a spline or a polynomial can have.
    """

    variable: str
    estimate: float
    conf_int: tuple[float, float]
    kind: str
    inside: bool
    shape: ShapeTest
    alpha: float
    others: tuple[float, ...] = ()

    @property
    def verdict(self) -> str:
        return self.shape.verdict

    @property
    def supported(self) -> bool:
        """Whether the shape test confirms a turn of this kind inside the data."""
        return self.inside and self.verdict == _SHAPES.get(self.kind)

    def __repr__(self) -> str:
        if self.kind == "none":
            return f"The fitted curve has no turning point in {self.variable}.\n{self.shape!r}"
        low, high = (f"{end:.5g}" if np.isfinite(end) else "unbounded" for end in self.conf_int)
        lines = [
            f"{self.kind.capitalize()} at {self.variable} = {self.estimate:.5g} "
            f"({100 * (1 - self.alpha):g}% CI {low} to {high}), "
            f"{'inside' if self.inside else 'outside'} the data"
        ]
        if self.others:
            lines.append(f"The curve also turns at {', '.join(f'{x:.5g}' for x in self.others)}.")
        if not self.supported:
            lines.append("The data do not confirm this turn: it may come from the curve's form.")
        return "\n".join([*lines, repr(self.shape)])


@one_thread()
def turning_point(fit: Fit, name: str, at: Mapping[str, Any] | None, alpha: float) -> TurningPoint:
    curve = Curve(fit, name, at)
    turns = curve.turns()
    shape = shape_test(curve, turns, alpha)
    if not turns or _undetermined(curve, turns[0][0]):
        return TurningPoint(name, np.nan, (-np.inf, np.inf), "none", False, shape, alpha)
    estimate, kind = curve.deepest(turns)
    others = tuple(point for point, _ in turns if point != estimate)
    inside = curve.low <= estimate <= curve.high
    interval = (estimate, estimate) if fit.exact else level_interval(curve, estimate, alpha)
    return TurningPoint(name, estimate, interval, kind, inside, shape, alpha, others)


def _undetermined(curve: Curve, point: float) -> bool:
    """A variable with two values, for one, says nothing of the curve between them."""
    predictor = curve.fit.predictor
    beside = curve.cells(np.array([point, (curve.low + curve.high) / 2])).columns
    two_valued = only_extremes(curve.observed)
    return bool(
        two_valued or (predictor.undetermined(beside).all() and not predictor.unidentified.size)
    )
