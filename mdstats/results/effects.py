"""Predictions and effects, as methods of the results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from mdstats.inference import (
    effects,
    prediction,
)
from mdstats.results.estimates import Estimates

if TYPE_CHECKING:
    pass


class EffectsMethods(Estimates):
    def predict(self, exog: Any = None) -> pd.Series:
        """The mean at new rows, or at the fitted ones.

        The index is kept. A row is NaN if it is incomplete, or, with one warning, if ``f < 0``
        there or the fitted data cannot determine it.
        """
        return pd.Series(*prediction.means_at(self._fit.model, self._fit.predictor, exog))

    def get_prediction(self, exog: Any = None, *, weights: Any = None) -> Any:
        """Means with confidence and prediction intervals, in ``.summary_frame()``.

        ``weights`` are the new rows' precision weights, for the prediction intervals.
        """
        return prediction.get_prediction(self._fit, exog, weights)

    def get_margeff(
        self, at: Any = "overall", *, atexog: Mapping[str, Any] | None = None
    ) -> effects.MarginalEffects:
        """Each variable's effect on the outcome's scale.

        Parameters
        ----------
        at : "overall", "mean" or dict
            Average over the rows, or evaluate at the average row. A dict sets variables to given
            values and averages over the others.
        atexog : dict, optional
            Values to set, under either choice.
        """
        return effects.marginal_effects(self._fit, at, atexog)

    def contrast(
        self, var: str, a: Any, b: Any, at: Any = "mean", alpha: float = 0.05
    ) -> effects.Contrast:
        """The mean at ``var = a`` minus the mean at ``var = b``.

        ``at`` is "mean" for the average row, as `plot` draws it, a dict of values for that row, or
        "overall" to average over the fitted rows.
        """
        return effects.contrast(self._fit, var, a, b, at, alpha)
