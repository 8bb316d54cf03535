"""Where the pooled curve turns, and what the imputed data together say of its shape."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit.covariance import critical_value
from mdstats.inference import group_turns, nonlinearity, shape, turning
from mdstats.inference.curve import Curve
from mdstats.inference.exposure import mean_direction
from mdstats.inference.hypothesis import Joint
from mdstats.inference.nadir import NadirProfile
from mdstats.inference.reference import check_curves_differ, read_at
from mdstats.pooling.curves import PooledCurve
from mdstats.pooling.imputations import Imputations
from mdstats.pooling.rules import pooled_score, pooled_test, rubin, uneven_limits

_ANYWHERE = (-np.inf, np.inf)
_FORM_DF = 3  # about what a spline adds to a fitted curve
_LEAST_P = 1e-60  # SciPy's inverse of the t distribution fails in farther tails


def joint(tests: Iterable[Any]) -> Joint:
    pvalues, dfs = np.transpose([(test.pvalue, test.df) for test in tests])
    return pooled_test(pvalues, float(dfs.max()))


def nonlinearity_test(imputed: Imputations, var: str) -> nonlinearity.NonlinearityTest:
    first, *_ = tests = [nonlinearity.nonlinearity_test(fit, var) for fit in imputed.fits]
    test = joint(tests)
    numbers: dict[str, Any] = {"df": test.df, "df_denom": test.df_denom, "pvalue": test.pvalue}
    numbers |= {"statistic": test.statistic / test.df, "method": f"{first.method} (D2)"}
    return replace(first, **numbers, errors=imputed.described(first.errors))


@one_thread()
def turning_point(
    imputed: Imputations,
    var: str,
    at: Mapping[str, Any] | None,
    alpha: float,
    method: str | None,
    rows: Array | None = None,
) -> turning.TurningPoint:
    own_rows: list[Any] = [None] * len(imputed.fits) if rows is None else imputed.split(rows)
    points = [
        turning.turning_point(fit, var, at, alpha, method, own)
        for fit, own in zip(imputed.fits, own_rows, strict=True)
    ]
    curve, lines = PooledCurve(imputed, var, at), _shape(imputed, [p.shape for p in points])
    turns = curve.turns() if any(point.kind != "none" for point in points) else []
    if mean_direction(imputed.model) < 0:
        turns = [(place, turning._OPPOSITE[kind]) for place, kind in turns]
    estimate, kind = curve.deepest(turns) if turns else (np.nan, "none")
    others, by_model = tuple(place for place, _ in turns if place != estimate), _ANYWHERE
    if turns and all(point.kind == kind for point in points):
        ends = np.array([point.model_conf_int for point in points])
        single = critical_value(alpha, imputed.fits[0].df_tests)
        low, high = uneven_limits([p.estimate for p in points], ends, single, imputed.df, alpha)
        by_model = float(min(low, estimate)), float(max(high, estimate))
    shown = {"U": "minimum", "inverted U": "maximum"}.get(lines.verdict, kind)
    data_kind = kind if others else shown
    profile = _profile([p.profile if p.data_kind == data_kind else None for p in points])
    return turning.TurningPoint(
        *(var, estimate, kind, curve.low <= estimate <= curve.high, lines, alpha, others, method),
        *(by_model, profile.interval(alpha) if profile else _ANYWHERE),
        *(profile.estimate if profile else np.nan, data_kind),
        pooled_test([point.form_pvalue for point in points], _FORM_DF).pvalue,
        f"Pooled over {len(points)} imputations." + f" Held at: {dict(at or {})}." * bool(at),
        profile,
    )


def _profile(profiles: list[NadirProfile | None]) -> NadirProfile | None:
    """Rubin's rules on the signed distances. A fit without this turn tells against no place."""
    if not (known := [each for each in profiles if each]):
        return None
    points, df = np.unique(np.hstack([p.points for p in known])), min(p.df for p in known)
    signed = [np.sign(points - p.estimate) * p.at(points) if p else 0 * points for p in profiles]
    distances = -special.stdtrit(df, np.maximum(pooled_score(signed, df), _LEAST_P) / 2)
    estimate = float(points[np.abs(np.mean(signed, axis=0)).argmin()])
    return NadirProfile(points, distances, df, estimate, any(p.levels_off for p in known))


def _shape(imputed: Imputations, tests: list[shape.ShapeTest]) -> shape.ShapeTest:
    """Each imputation's two lines, pooled side by side and judged by a single fit's rule."""
    if blocked := [test for test in tests if test.obstacle]:
        return blocked[0]
    sizes, slopes, errors, pvalues = np.moveaxis([(t.left, t.right) for t in tests], -1, 0)
    scores = -np.sign(slopes) * special.ndtri(np.maximum(pvalues, _LEAST_P) / 2)
    parts = sizes.mean(axis=0), *rubin(slopes, errors, imputed.df)[:2], pooled_score(scores, np.inf)
    left, right = arms = tuple(shape.Arm(*row) for row in np.transpose(parts).tolist())
    alpha, first = tests[0].alpha, tests[0]
    turns = {(-1, 1): "U", (1, -1): "inverted U"}
    trends = {(1, 1): "increasing", (-1, -1): "decreasing"}
    verdict = turns.get(shape._directions((left, right), alpha / shape._PRICE_OF_SEARCH))
    verdict = verdict or trends.get(shape._directions((left, right), alpha))
    # The rest of that rule needs the rows, so most of the imputations must agree as well.
    agreed = 2 * sum(test.verdict == verdict for test in tests) > len(tests)
    return replace(
        first,
        verdict=verdict if verdict and agreed else "inconclusive",
        split=float(np.mean([test.split for test in tests])),
        left=arms[0],
        right=arms[1],
        end_slopes=tuple(np.mean([test.end_slopes for test in tests], axis=0).tolist()),
        errors=imputed.described(first.errors),
    )


@one_thread()
def turning_points_by(
    imputed: Imputations, var: str, by: str, at: Any, alpha: float, method: str | None = None
) -> group_turns.GroupTurns:
    model, held = imputed.model, read_at(imputed.model, at)
    rows = group_turns._rows_by(model, by, held)
    check_curves_differ(model, var, by)
    points = {
        value: turning_point(imputed, var, held | {by: value}, alpha, method, own)
        for value, own in rows.items()
    }
    counts = np.ones(len(model.design.endog)) if model.counts is None else model.counts
    table = pd.DataFrame(
        [(p.estimate, *p.conf_int, p.kind, p.verdict) for p in points.values()],
        pd.Index(list(points), name=by),
        ["estimate", "lower", "upper", "kind", "verdict"],
    ).assign(nobs=[counts[own].sum() / len(imputed.fits) for own in rows.values()])
    differences = pd.DataFrame(
        [(b, a, *group_turns._difference(points[b], points[a])) for a, b in combinations(rows, 2)],
        columns=["group", "reference", "estimate", "lower", "upper", "pvalue"],
    )
    common = group_turns._common_pvalue([p.profile for p in points.values() if p.profile])
    each = zip(imputed.fits, *map(imputed.split, rows.values()), strict=True)
    curves = joint(nonlinearity.curves_differ_test(Curve(fit, var, at), own) for fit, *own in each)
    pvalues = common, curves.pvalue
    return group_turns.GroupTurns(var, by, table, *pvalues, differences, points, alpha, method)
