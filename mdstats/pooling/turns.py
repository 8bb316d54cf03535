"""Where the pooled curve turns, and what the imputed data together say of its shape."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import median_low, mode
from typing import Any

import numpy as np
from scipy import special

from mdstats._typing import Array, At
from mdstats.blocks import one_thread
from mdstats.fit.covariance import critical_value, two_sided
from mdstats.inference import group_turns, nonlinearity, shape, terms, turning
from mdstats.inference.binned import BinnedCurve
from mdstats.inference.curve import Curve
from mdstats.inference.exposure import Exposure, group_rows, mean_direction
from mdstats.inference.hypothesis import Joint
from mdstats.inference.nadir import NadirProfile
from mdstats.inference.reference import check_curves_differ, read_at
from mdstats.pooling.curves import PooledCurve
from mdstats.pooling.imputations import Imputations
from mdstats.pooling.rules import pooled_pvalues, pooled_test, rubin, uneven_limits

_FORM_DF = 3  # about what a spline adds to a fitted curve
_LEAST_P = 1e-60  # SciPy's inverse of the t distribution fails in farther tails


def joint(tests: Iterable[Any]) -> Joint:
    pvalues, dfs = np.transpose([(test.pvalue, test.df) for test in tests])
    return pooled_test(pvalues, float(dfs.max()))


def association_test(imputed: Imputations, var: str) -> Joint:
    return joint(terms.association_test(fit, var) for fit in imputed.fits)


def nonlinearity_test(imputed: Imputations, var: str) -> nonlinearity.NonlinearityTest:
    first, *_ = tests = [nonlinearity.nonlinearity_test(fit, var) for fit in imputed.fits]
    test = joint(tests)
    statistic = test.statistic if test.df_denom == np.inf else test.statistic / test.df
    pooled = replace(first, statistic=statistic, df=test.df, df_denom=test.df_denom)
    method, errors = f"{first.method} (D2)", imputed.described(first.errors)
    return replace(pooled, pvalue=test.pvalue, method=method, errors=errors)


@one_thread()
def turning_point(
    imputed: Imputations,
    var: str,
    at: At,
    alpha: float,
    method: str | None = None,
    rows: Array | None = None,
) -> turning.TurningPoint:
    at = read_at(imputed.model, at)
    own_rows = imputed.split(group_rows(imputed.model, at) if rows is None else rows)
    points = [
        turning.turning_point(fit, var, at, alpha, method, own)
        for fit, own in zip(imputed.fits, own_rows, strict=True)
    ]
    curve = PooledCurve(imputed, var, at)
    lines = _shape(imputed, [point.shape for point in points], at, own_rows)
    turns = curve.turns() if any(point.kind != "none" for point in points) else []
    if mean_direction(imputed.model) < 0:
        turns = [(place, turning.OPPOSITE_KIND[kind]) for place, kind in turns]
    estimate, kind = curve.deepest(turns) if turns else (np.nan, "none")
    others, by_model = tuple(place for place, _ in turns if place != estimate), turning.WHOLE_LINE
    if turns and all(point.kind == kind for point in points):
        ends = np.array([point.model_conf_int for point in points])
        single = critical_value(alpha, imputed.fits[0].df_tests)
        low, high = uneven_limits([p.estimate for p in points], ends, single, imputed.df, alpha)
        by_model = float(min(low, estimate)), float(max(high, estimate))
    data_kind = mode([kind, *(p.data_kind for p in points if p.data_kind != "none")])
    profile = _profile([p.profile if p.data_kind == data_kind else None for p in points])
    return turning.TurningPoint(
        *(var, estimate, kind, curve.low <= estimate <= curve.high, lines, alpha, others, method),
        *(by_model, profile.interval(alpha) if profile else turning.WHOLE_LINE),
        *(profile.estimate if profile else np.nan, data_kind),
        pooled_test([point.form_pvalue for point in points], _FORM_DF).pvalue,
        f"Pooled over {len(points)} imputations."
        + "".join(f" At {k} = {v}." for k, v in at.items()),
        profile,
    )


def _profile(profiles: list[NadirProfile | None]) -> NadirProfile | None:
    """Rubin's rules on the signed distances. A fit without this turn tells against no place."""
    if not (known := [each for each in profiles if each]):
        return None
    points, df = np.unique(np.hstack([p.points for p in known])), min(p.df for p in known)
    signed = [np.sign(points - p.estimate) * p.at(points) if p else 0 * points for p in profiles]
    pvalues = pooled_pvalues(two_sided(signed, df), signed)
    distances = -special.stdtrit(df, np.maximum(pvalues, _LEAST_P) / 2)
    estimate = float(points[np.abs(np.mean(signed, axis=0)).argmin()])
    return known[0]._replace(points=points, distances=distances, df=df, estimate=estimate)


class _PooledLines(shape.TwoLines):
    """The two lines at one split for all the imputations, as slopes differ with the split."""

    def __init__(self, exposures: list[Exposure], df: float) -> None:
        self._each, self._df = [shape.TwoLines(BinnedCurve(each)) for each in exposures], df

    def turn_split(self) -> float:
        return median_low(each.turn_split() for each in self._each)

    def trend_split(self) -> float:
        return median_low(each.trend_split() for each in self._each)

    def arms(self, split: float) -> tuple[shape.Arm, shape.Arm]:
        found = np.array([each.arms(split) for each in self._each])
        sizes, slopes, errors, pvalues = np.moveaxis(found, -1, 0)
        parts = sizes.mean(0), *rubin(slopes, errors, self._df)[:2], pooled_pvalues(pvalues, slopes)
        left, right = np.transpose(parts).tolist()
        return shape.Arm(*left), shape.Arm(*right)


def _shape(
    imputed: Imputations, tests: list[shape.ShapeTest], at: Any, rows: list[Array]
) -> shape.ShapeTest:
    if blocked := [test for test in tests if test.obstacle]:
        return blocked[0]
    first, pairs = tests[0], zip(imputed.fits, rows, strict=True)
    exposures = [Exposure(Curve(fit, first.variable, at), own) for fit, own in pairs]
    verdict, split, (left, right) = shape.judge_shape(
        _PooledLines(exposures, imputed.df), first.alpha
    )
    split = float(exposures[0].in_own_units(np.array(split)))
    low, high = np.mean([test.end_slopes for test in tests], axis=0).tolist()
    ends = low, high
    pooled = replace(first, verdict=verdict, split=split, left=left, right=right, end_slopes=ends)
    obstacle = shape.thin_side((left, right), first.variable)
    return replace(pooled, errors=imputed.described(first.errors), obstacle=obstacle)


@one_thread()
def turning_points_by(
    imputed: Imputations, var: str, by: str, at: Any, alpha: float, method: str | None = None
) -> group_turns.GroupTurns:
    model, held = imputed.model, read_at(imputed.model, at)
    rows = group_turns.rows_by_group(model, by, held)
    check_curves_differ(model, var, by)
    points = {
        value: turning_point(imputed, var, held | {by: value}, alpha, method, own)
        for value, own in rows.items()
    }
    each = zip(imputed.fits, *map(imputed.split, rows.values()), strict=True)
    curves = joint(nonlinearity.curves_differ_test(Curve(fit, var, at), own) for fit, *own in each)
    nobs = group_turns.group_sizes(model, rows) / len(imputed.fits)
    return group_turns.compare_turns(var, by, points, nobs, curves.pvalue, alpha, method)
