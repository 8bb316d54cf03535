"""The pooled curve: the mean of the fits' curves, on the scale where each is nearly normal."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array, At
from mdstats.blocks import one_thread
from mdstats.fit.covariance import critical_value, two_sided
from mdstats.inference import curve_table as tables
from mdstats.inference import effects
from mdstats.inference.curve import Curve
from mdstats.pooling.imputations import Imputations
from mdstats.pooling.rules import pooled_uncertainty, uneven_limits


class PooledCurve(Curve):
    def __init__(self, imputed: Imputations, name: str, at: At) -> None:
        super().__init__(imputed.for_effects[0], name, at)
        self.each = [Curve(fit, name, at) for fit in imputed.for_effects]
        self.under_root = False  # a mean of roots is no root

    def eta(self, points: Array) -> Array:
        return np.mean([curve.eta(points) for curve in self.each], axis=0)

    def mean_slope(self, points: Array) -> tuple[Array, Array]:
        slopes, gradients = zip(*(curve.mean_slope(points) for curve in self.each), strict=True)
        return np.mean(slopes, axis=0), np.concatenate(gradients) / len(slopes)

    def is_defined(self, point: float) -> bool:
        return all(curve.is_defined(point) for curve in self.each)


def _one_curve(
    imputed: Imputations, name: str, values: Any, ref: Any, at: dict[str, Any], alpha: float
) -> tuple[pd.DataFrame, Any]:
    model, turn, limits = imputed.model, None, None
    if tables.is_turn(model, name, ref):
        turn = tables.deepest_turn(curve := PooledCurve(imputed, name, at))
        ref = turn.point
    # A Cox fit is 0 at its own mean row, so only there do its covariates cancel.
    fits = imputed.fits if model.specification.free_level and ref is None else imputed.for_effects
    found = [tables.curve_estimates(fit, name, values, ref, at) for fit in fits]
    heights = [each.values for each in found]
    pooled, unsure = pooled_uncertainty(heights, [each.uncertainty for each in found], imputed.df)
    if turn is not None:
        places = np.asarray(values, dtype=float)
        ends = np.array([tables.limits_from_turn(c, places, turn, at, alpha) for c in curve.each])
        single = critical_value(alpha, fits[0].df_tests)
        low, high = uneven_limits(heights, ends, single, imputed.df, alpha)
        # The rise from the true turn has one sign, however much the imputations differ.
        near = (turn.trials.min() <= places) & (places <= turn.trials.max())
        plain = pooled.limits(alpha, unsure)
        limits = (
            np.where(near & (ends[:, 0] >= 0).all(axis=0), plain[0].clip(min=0), low),
            np.where(near & (ends[:, 1] <= 0).all(axis=0), plain[1].clip(max=0), high),
        )
    numbers = pooled.estimate, unsure, pooled.df, alpha
    table = tables.tabulate(model, *numbers, ref is not None, limits)
    table.insert(0, name, values, allow_duplicates=True)
    return table, ref


@one_thread()
def curve_table(
    imputed: Imputations, var: str, values: Any, ref: Any, at: Any, by: str | None, alpha: float
) -> pd.DataFrame:
    one = partial(_one_curve, imputed)
    return tables.by_group(imputed.model, one, imputed.errors, var, values, ref, at, by, alpha)


def contrast(
    imputed: Imputations, name: str, a: Any, b: Any, at: Any, alpha: float, ratio: bool | None
) -> effects.Contrast:
    fits = imputed.fits if isinstance(at, str) and at == "overall" else imputed.for_effects
    first, *_ = found = [effects.contrast(fit, name, a, b, at, alpha, ratio) for fit in fits]
    forth, back = (np.positive, np.positive) if first.measure == "difference" else (np.log, np.exp)
    with np.errstate(divide="ignore", over="ignore"):
        estimates = forth([np.atleast_1d(c.estimate) for c in found])
        pooled, unsure = pooled_uncertainty(estimates, [c._uncertainty for c in found], imputed.df)
        scores = unsure.scores(pooled.estimate)
        shown = back([pooled.estimate, *pooled.limits(alpha, unsure)])
        estimate, low, high, se, pvalue = (
            pd.Series(each, first.estimate.index) if np.ndim(a) else float(each[0])
            for each in (*shown, pooled.se, np.vectorize(two_sided)(scores, pooled.df))
        )
    first = replace(first, estimate=estimate, se=se, conf_int=(low, high), pvalue=pvalue)
    return replace(first, errors=imputed.errors, _uncertainty=unsure)
