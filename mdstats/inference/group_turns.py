"""A turning point for each group, and whether the groups' curves and turns differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import critical_value
from mdstats.fit.fitted import Fit
from mdstats.inference.curve import Curve
from mdstats.inference.exposure import group_rows
from mdstats.inference.hypothesis import joint_pvalue
from mdstats.inference.nadir import NadirProfile, accepted_range
from mdstats.inference.nonlinearity import curves_differ_test
from mdstats.inference.reference import check_curves_differ, read_at, subgroups
from mdstats.inference.shape import ShapeTest, shape_test
from mdstats.inference.turning import TurningPoint, turning_point

_N_SHIFTS = 401
_MOST_GROUPS = 50


@dataclass(frozen=True, eq=False)
class GroupTurns:
    """The turning points of several groups, compared.

    The tests and the differences' intervals assume only that each group's curve is a U or an
    inverted U.

    Attributes
    ----------
    table : DataFrame
        One row a group: its ``estimate``, ``lower``, ``upper``, ``kind``, ``verdict`` and ``nobs``.
    pvalue : float
        For one turn common to all groups.
    curves_pvalue : float
        For one curve common to all groups, apart from its height.
    differences : DataFrame
        For each pair of groups, the fitted turn of ``group`` less that of ``reference``, with
        ``lower``, ``upper`` and ``pvalue``. They are not adjusted for the number of pairs.
    points : dict
        Each group's `TurningPoint`.
    """

    variable: str
    by: str
    table: pd.DataFrame
    pvalue: float
    curves_pvalue: float
    differences: pd.DataFrame
    points: dict[Any, TurningPoint]
    alpha: float
    method: str | None

    def __repr__(self) -> str:
        def shown(frame: pd.DataFrame, index: bool) -> str:
            text = frame.to_string(index=index, float_format="{:.5g}".format, na_rep="no turn")
            return str(text)

        assumed = "the fitted form" if self.method == "model" else "any U or inverted U"
        level = f"{100 * (1 - self.alpha):g}% intervals"
        curves = "too few rows" if np.isnan(self.curves_pvalue) else f"p = {self.curves_pvalue:.3g}"
        lines = [
            f"The data reject the form for {self.by} = {value} (p = {point.form_pvalue:.2g})."
            for value, point in self.points.items()
            if point.form_rejected
        ]
        lines += [
            f"Turning points in {self.variable} by {self.by}, with {level} for {assumed}",
            shown(self.table, True),
            f"One common curve: {curves}",
            f"One common turn: p = {self.pvalue:.3g}",
            f"Differences between turns, with {level} for any U or inverted U",
            shown(self.differences, False),
        ]
        if np.isinf(self.table[["lower", "upper"]].to_numpy()).any():
            lines.append("inf: the interval reaches the end of the data, so there may be no turn.")
        return "\n".join(lines)


def rows_by_group(model: BoundModel, by: str, held: Mapping[str, Any]) -> dict[Any, Array]:
    if by in held:
        raise ValueError(f"{by!r} makes the groups, so leave it out of at=")
    within = np.zeros(len(model.design.endog), dtype=bool)
    within[group_rows(model, held)] = True
    rows = {value: own[within[own]] for value, own in subgroups(model, by)}
    rows = {value: own for value, own in rows.items() if len(own)}
    if not 1 < len(rows) <= _MOST_GROUPS:
        found = f"{len(rows)} groups" if len(rows) != 1 else "one group in the fitted rows"
        raise ValueError(f"{by!r} has {found}; compare 2 to {_MOST_GROUPS} at a time")
    return rows


class GroupShapes(dict[Any, ShapeTest]):
    """Each group's test, by its level."""

    def __init__(self, by: str, tests: Mapping[Any, ShapeTest]) -> None:
        super().__init__(tests)
        self.by = by

    def __repr__(self) -> str:
        return "\n\n".join(f"{self.by} = {level}\n{test!r}" for level, test in self.items())


def shape_tests_by(
    fit: Fit, var: str, by: str, alpha: float, at: Mapping[str, Any] | None
) -> GroupShapes:
    held = read_at(fit.model, at)
    groups = rows_by_group(fit.model, by, held).items()
    tests = {value: shape_test(fit, var, alpha, held | {by: value}, rows) for value, rows in groups}
    return GroupShapes(by, tests)


@one_thread()
def turning_points_by(
    fit: Fit,
    var: str,
    by: str,
    at: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    method: str | None = None,
) -> GroupTurns:
    model, held, curve = fit.model, read_at(fit.model, at), Curve(fit, var, at)
    rows = rows_by_group(model, by, held)
    check_curves_differ(model, var, by)
    points = {
        value: turning_point(fit, var, held | {by: value}, alpha, method, own)
        for value, own in rows.items()
    }
    curves = curves_differ_test(curve, list(rows.values())).pvalue
    return compare_turns(var, by, points, group_sizes(model, rows), curves, alpha, method)


def group_sizes(model: BoundModel, rows: Mapping[Any, Array]) -> Array:
    counts = np.ones(len(model.design.endog)) if model.counts is None else model.counts
    return np.array([counts[own].sum() for own in rows.values()])


def compare_turns(
    var: str,
    by: str,
    points: dict[Any, TurningPoint],
    nobs: Array,
    curves_pvalue: float,
    alpha: float,
    method: str | None,
) -> GroupTurns:
    table = pd.DataFrame(
        [(p.estimate, *p.conf_int, p.kind, p.verdict) for p in points.values()],
        pd.Index(list(points), name=by),
        ["estimate", "lower", "upper", "kind", "verdict"],
    ).assign(nobs=nobs)
    differences = pd.DataFrame(
        [(b, a, *_turn_difference(points[b], points[a])) for a, b in combinations(points, 2)],
        columns=["group", "reference", "estimate", "lower", "upper", "pvalue"],
    )
    common = _common_turn_pvalue([point.profile for point in points.values() if point.profile])
    return GroupTurns(var, by, table, common, curves_pvalue, differences, points, alpha, method)


def _distance(profiles: list[NadirProfile], shifts: list[Any]) -> Array:
    """How far the groups are, at best, from having turns at one place plus their ``shifts``."""
    pairs = list(zip(profiles, np.broadcast_arrays(*shifts), strict=True))
    places = np.concatenate([each.points - shift[..., None] for each, shift in pairs], axis=-1)
    squares = sum(each.at(places + shift[..., None]) ** 2 for each, shift in pairs)
    return np.sqrt(np.min(squares, axis=-1))


def _common_turn_pvalue(profiles: list[NadirProfile]) -> float:
    """A group that does not turn tells against no place."""
    if len(profiles) < 2:
        return 1.0
    statistic = float(_distance(profiles, [0.0] * len(profiles))) ** 2
    return joint_pvalue(statistic, len(profiles) - 1, min(each.df for each in profiles))


def _turn_difference(group: TurningPoint, reference: TurningPoint) -> tuple[float, ...]:
    estimate = group.estimate - reference.estimate
    if group.profile is None or reference.profile is None:
        return estimate, -np.inf, np.inf, 1.0
    first, second = profiles = [group.profile, reference.profile]
    widest = first.points[0] - second.points[-1], first.points[-1] - second.points[0]
    near = (first.points[first.distances < 3, None] - second.points[second.distances < 3]).ravel()
    shifts = np.union1d(
        np.linspace(*widest, _N_SHIFTS), [0.0, *np.linspace(near.min(), near.max(), _N_SHIFTS)]
    )
    critical = critical_value(group.alpha, min(first.df, second.df))
    ends = accepted_range(shifts, _distance(profiles, [shifts, 0.0]), critical)
    return estimate, *ends, _common_turn_pvalue(profiles)
