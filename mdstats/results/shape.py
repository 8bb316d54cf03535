"""Turning points and shape, as methods of the results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mdstats.inference import (
    shape,
    turning,
)
from mdstats.inference.curve import Curve
from mdstats.results.estimates import Estimates

if TYPE_CHECKING:
    pass


class ShapeMethods(Estimates):
    def turning_point(
        self, var: str, at: Mapping[str, Any] | None = None, alpha: float = 0.05
    ) -> turning.TurningPoint:
        """Where the curve in ``var`` turns, with an interval and the verdict of `shape_test`.

        ``at`` sets other variables, as in ``{"sex": "F"}``; the rest are at their means.
        """
        return turning.turning_point(self._fit, var, at, alpha)

    def shape_test(self, var: str, alpha: float = 0.05) -> shape.ShapeTest:
        """Whether the data are U-shaped in ``var``, judged by two separate straight lines."""
        curve = Curve(self._fit, var)
        return shape.shape_test(curve, curve.turns(), alpha)
