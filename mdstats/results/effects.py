"""Predictions and effects, as methods of the results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mdstats._typing import At
from mdstats.errors import DataError, PredictionWarning, warn
from mdstats.progress import may_be_slow
from mdstats.results.estimates import Estimates
lazy from mdstats.inference import curve_table, effects, prediction, reference, survival


class EffectsMethods(Estimates):
    def predict(
        self, exog: Any = None, which: str = "mean", *, offset: Any = None, exposure: Any = None
    ) -> pd.Series:
        """The mean at new rows, or at the fitted ones; for Cox, the hazard ratio to the mean row.

        The index is kept. A row is NaN if it is incomplete, or, with one warning, if ``f < 0``
        there or the fitted data cannot determine it.

        Parameters
        ----------
        exog : DataFrame or dict, optional
        which : {"mean", "linear"}
            "linear" is the predictor on the link's scale, with the offset.
        offset, exposure : column name, number or array, optional
            By default, the column of that name which the model was fitted with.
        """
        fit = self._fit
        return pd.Series(
            *prediction.means_at(fit.model, fit.predictor, exog, which, offset, exposure)
        )

    @may_be_slow
    def get_prediction(
        self,
        exog: Any = None,
        which: str = "mean",
        *,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> prediction.Prediction | prediction.LinkPrediction:
        """As `predict`, with intervals in ``.summary_frame()``; ``.errors`` says of which kind.

        A least-squares fit has intervals for new outcomes too, for which ``weights`` are the new
        rows' precision weights.
        """
        return prediction.get_prediction(self._fit, exog, weights, which, offset, exposure)

    @may_be_slow
    def curve(
        self,
        var: str,
        values: Any = None,
        ref: Any = None,
        at: At = None,
        by: str | None = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """The curve along a variable at the average row, as a table.

        Parameters
        ----------
        var : str
        values : list, optional
            By default a factor's levels, or steps through the middle 98% of the data.
        ref : value or "turn", optional
            Without it the estimates are means. With it they are differences, or odds, rate or
            hazard ratios, as the link implies. Intervals against the turn allow for its error.
        at : dict, optional
            Values at which to hold other variables.
        by : str, optional
            A variable whose groups each get their own rows.
        alpha : float

        Returns
        -------
        DataFrame
            With the columns ``var``, estimate, lower, upper and pvalue, and the ``attrs`` measure,
            ref and errors. Without ``ref``, pvalue tests that the predictor is 0.
        """
        table = curve_table.curve_table(self._fit, var, values, ref, at, by, alpha)
        try:
            if by is not None:
                reference.check_curves_differ(self._fit.model, var, by)
        except DataError as error:
            if ref is not None:
                raise
            # The groups' means still differ, and may be what was wanted.
            warn(str(error), PredictionWarning)
        curve_table.warn_blank(table)
        return table

    @may_be_slow
    def get_margeff(
        self,
        at: Any = "overall",
        *,
        atexog: Mapping[str, Any] | None = None,
        variables: str | Sequence[str] | None = None,
    ) -> effects.MarginalEffects:
        """Each variable's effect on the outcome's scale.

        Parameters
        ----------
        at : "overall", "mean" or dict
            Average over the rows, or evaluate at the average row. A dict sets variables to given
            values and averages over the others.
        atexog : dict, optional
            Values to set, under either choice.
        variables : str or list of str, optional
            By default, all of them.
        """
        return effects.marginal_effects(self._fit, at, atexog, variables)

    @may_be_slow
    def contrast(
        self,
        var: str,
        a: Any,
        b: Any,
        at: Any = "mean",
        alpha: float = 0.05,
        *,
        ratio: bool | None = None,
    ) -> effects.Contrast:
        """The mean at ``var = a``, which may be a list, minus the mean at ``var = b``.

        ``at`` is "mean" for the average row, as `plot` draws it, a dict of values for that row, or
        "overall" to average over the fitted rows. ``ratio=True`` gives the link's own ratio, such
        as the odds ratio, or else the ratio of means. A Cox model always gives the hazard ratio.
        """
        return effects.contrast(self._fit, var, a, b, at, alpha, ratio)

    def predict_survival(
        self, exog: Any = None, times: Any = None, *, offset: Any = None, strata: Any = None
    ) -> pd.DataFrame:
        """A Cox model's chance of surviving past each time: a row for each row, a column a time.

        ``times`` are by default those of the events. ``offset`` and ``strata`` are by default the
        columns that the model was fitted with. The curve stays level after the last event.
        """
        return survival.predict_survival(self._fit, exog, times, offset, strata)

    def proportionality_test(self, transform: str = "km") -> pd.DataFrame:
        """Tests that a Cox model's effects do not change with time, as R's ``cox.zph``.

        There is a row for the root, one for each other term, and GLOBAL. ``transform`` is the scale
        of time: "km", "rank", "identity" or "log".
        """
        return survival.proportionality_test(self._fit, transform)
