"""Turning points and shape, as methods of the results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from io import BytesIO
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults

from mdstats import plots, storage
from mdstats._typing import Array
from mdstats.fit.covariance import critical_value, read_error_model, two_sided
from mdstats.fit.fitted import Fit
from mdstats.inference import (
    bootstrap,
    correlation,
    effects,
    geometry,
    hypothesis,
    influence,
    nested,
    pairwise,
    prediction,
    profile,
    shape,
    terms,
    turning,
)
from mdstats.inference.curve import Curve
from mdstats.inference.summary_statistics import SummaryStatistics, summary_statistics
from mdstats.report import equation, notes, summary

from typing import Self
from mdstats.results.estimates import Estimates
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
