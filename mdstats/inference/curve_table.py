"""The curve as a table: means, or differences or ratios against a reference value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread, row_blocks
from mdstats.errors import DataError, PredictionWarning, warn
from mdstats.fit import covariance
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.inference.curve import Curve
from mdstats.inference.prediction import mean_limits
from mdstats.inference.reference import (
    AverageRow,
    check_curves_differ,
    check_variable,
    observed_values,
    only_extremes,
    read_at,
    subgroups,
)
from mdstats.inference.uncertainty import Uncertainty, uncertainty

_N_VALUES, _MIDDLE = 50, (0.01, 0.99)
_TRIAL_TURNS = 101


@dataclass(frozen=True, eq=False)
class CurveEstimates:
    """Values on a scale where they are nearly normal, with (directions, values) derivatives."""

    values: Array
    gradient: Array
    fit: Fit  # whose directions those are

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return uncertainty(self.fit, self.gradient)


def measure(model: BoundModel, compared: bool) -> str:
    """What the table's estimates are."""
    if compared or model.specification.free_level:
        return model.link.ratio_name or "difference"
    return "rate" if "exposure" in model.extra_names else "mean"


def curve_estimates(
    fit: Fit, name: str, values: Any, ref: Any = None, at: Mapping[str, Any] | None = None
) -> CurveEstimates:
    """The predictor, or with ``ref`` log ratios, or differences of means if the link has none."""
    wide, row = fit.for_effects, AverageRow(fit.model, at)
    heights, gradient = _heights(wide, row, name, values, ref is not None)
    if ref is not None:
        base, base_gradient = _heights(wide, row, name, [ref], True)
        # The same value in two batches may differ by rounding.
        differs = np.asarray(pd.Series(values) != ref)
        heights, gradient = (heights - base) * differs, (gradient - base_gradient) * differs
    return CurveEstimates(heights, gradient, wide)


def _heights(
    fit: Fit, row: AverageRow, name: str, values: Any, compared: bool
) -> tuple[Array, Array]:
    link = fit.model.link
    eta, gradient = row.gradient(fit.predictor, {name: values})
    eta += row.offset
    if fit.model.family_kind.name != "gaussian" and link.of_mean(np.array([np.inf]))[0] == 0:
        eta[eta <= 0] = np.nan  # past the pole of an inverse link, where no mean is positive
    if compared and link.ratio_name is None:
        return link.mean(eta), gradient * link.slope(eta)
    return eta, gradient


def tabulate(
    model: BoundModel,
    estimates: Array,
    unsure: Uncertainty,
    df: Any,
    alpha: float,
    compared: bool,
    limits: tuple[Array, Array] | None = None,
) -> pd.DataFrame:
    """From the scale of `curve_estimates` to that of `measure`. ``df`` may differ by value."""
    below, above = unsure.margins(np.vectorize(covariance.critical_value)(alpha, df))
    low, high = limits or (estimates - below, estimates + above)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if not compared:
            shown: tuple[Array, ...] = (
                model.link.mean(estimates),
                *mean_limits(model.family_kind, estimates, low, high),
            )
        else:
            shown = (estimates, low, high)
            shown = tuple(np.exp(shown)) if model.link.ratio_name else shown
    pvalues = np.vectorize(covariance.two_sided)(unsure.scores(estimates), df)
    table = pd.DataFrame(dict(zip(("estimate", "lower", "upper"), shown, strict=True)))
    return table.assign(pvalue=pvalues)


def values_to_show(model: BoundModel, name: str, values: Any, rows: Any = slice(None)) -> Any:
    """By default the levels, or even steps through the middle 98% of the ``rows``."""
    observed = observed_values(model, name)
    is_factor = isinstance(observed, pd.Categorical)
    if values is not None:
        values = list(values) if np.ndim(values) else [values]
        if not values or np.ndim(values) > 1:
            raise ValueError(f"give the values of {name!r} as a flat list with one value or more")
        return values
    if is_factor:
        return observed.categories.tolist()
    distinct = np.unique(observed[rows])
    if len(distinct) <= _N_VALUES // 2:
        return distinct
    low, high = np.quantile(observed[rows], _MIDDLE)
    low, high = (low, high) if low < high else (distinct[0], distinct[-1])
    return np.linspace(low, high, _N_VALUES)


def is_turn(model: BoundModel, name: str, ref: Any) -> bool:
    """A factor may have a level called "turn"."""
    levels = model.encoder.variables[name].levels or ()
    return isinstance(ref, str) and ref == "turn" and ref not in levels


class TurnPlace(NamedTuple):
    point: float
    sign: float  # 1 at a minimum and -1 at a maximum
    trials: Array  # the places where it might lie


def deepest_turn(curve: Curve) -> TurnPlace:
    turns = [turn for turn in curve.turns() if curve.low <= turn[0] <= curve.high]
    if not turns or only_extremes(curve.observed):
        raise DataError(
            f"the fitted curve has no turn in {curve.name} inside the data, to compare with; "
            f"give a value, such as ref={np.median(curve.observed):.4g}"
        )
    point, kind = curve.deepest(turns)
    ends = [curve.low, *(place for place, _ in turns), curve.high]
    place = ends.index(point, 1)
    trials = np.append(np.linspace(ends[place - 1], ends[place + 1], _TRIAL_TURNS), point)
    return TurnPlace(point, 1.0 if kind == "minimum" else -1.0, trials)


def limits_from_turn(
    curve: Curve, values: Array, turn: TurnPlace, at: dict[str, Any], alpha: float
) -> tuple[Array, Array]:
    """The rise from the true turn is the greatest rise from any place near it. So it is never
    negative, and its upper limit is the greatest of their upper limits."""
    fit, link, (point, sign, trials) = curve.fit, curve.fit.model.link, turn
    if link.ratio_name is None:
        sign *= float(np.sign(link.slope(curve.eta(np.array([point])) + curve.row.offset))[0])
    critical = covariance.critical_value(alpha, fit.for_effects.df_tests)
    knots = np.clip(point + curve.observed.std() * np.array([-1, 0, 1]), trials.min(), trials.max())
    places = np.append(values, knots)
    own, rival = (curve_estimates(fit, curve.name, x, point, at) for x in (places, trials))
    rises, side = sign * own.values, int(sign > 0)
    near, far = rises - own.uncertainty.margins(critical)[1 - side], np.empty(len(places))
    for span in row_blocks(len(places), len(trials) * len(own.gradient), 1):
        pairs = own.gradient[:, span, None] - rival.gradient[:, None]
        margins = uncertainty(own.fit, pairs.reshape(len(pairs), -1)).margins(critical)[side]
        highest = np.fmax.reduce(margins.reshape(pairs.shape[1:]) - sign * rival.values, axis=1)
        far[span] = rises[span] + highest
    # Data can seldom tell a rounded turn from a V, so beside it the limit rises as a V does.
    as_vee = np.interp(values, knots, far[-3:], np.nan, np.nan)
    near, far = near[:-3], np.fmax(far[:-3], as_vee)
    inside = (trials.min() <= values) & (values <= trials.max())
    ends = sign * np.where(inside, np.maximum(near, 0.0), near) + 0.0, sign * far
    return np.minimum(*ends), np.maximum(*ends)


def _one_curve(
    fit: Fit, name: str, values: Any, ref: Any, at: dict[str, Any], alpha: float
) -> tuple[pd.DataFrame, Any]:
    model, limits = fit.model, None
    if is_turn(model, name, ref):
        curve = Curve(fit, name, at)
        turn = deepest_turn(curve)
        ref, found = turn.point, curve_estimates(fit, name, values, turn.point, at)
        low, high = limits_from_turn(curve, np.asarray(values, dtype=float), turn, at, alpha)
        # A V's vertex is found only to rounding, so a value beside it may be a shade past it.
        limits = np.minimum(low, found.values), np.maximum(high, found.values)
    else:
        found = curve_estimates(fit, name, values, ref, at)
    df, compared = fit.for_effects.df_tests, ref is not None
    table = tabulate(model, found.values, found.uncertainty, df, alpha, compared, limits)
    table.insert(0, name, values, allow_duplicates=True)
    return table, ref


@one_thread()
def curve_table(
    fit: Fit,
    var: str,
    values: Any = None,
    ref: Any = None,
    at: Mapping[str, Any] | None = None,
    by: str | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Rows where the fit says nothing are NaN. With ``by``, a turn as ``ref`` is a dict."""
    errors = covariance.describe(fit.for_effects.errors)
    return by_group(fit.model, partial(_one_curve, fit), errors, var, values, ref, at, by, alpha)


def by_group(
    model: BoundModel,
    one_curve: Callable[..., tuple[pd.DataFrame, Any]],
    errors: str,
    var: str,
    values: Any,
    ref: Any,
    at: Mapping[str, Any] | None,
    by: str | None,
    alpha: float,
) -> pd.DataFrame:
    """Check the arguments, and join the groups' tables."""
    held = read_at(model, at)
    check_variable(model, var)
    if twice := held.keys() & {var, by}:
        raise ValueError(f"{twice.pop()!r} varies in this table, so leave it out of at=")
    is_number = var in model.encoder.variables and model.encoder.variables[var].levels is None
    if np.ndim(ref) or (is_number and isinstance(ref, str) and ref != "turn"):
        raise ValueError(f'ref is {ref!r}; give one value of {var!r}, or "turn"')
    if by is None:
        table, ref = one_curve(var, values_to_show(model, var, values), ref, held, alpha)
    else:
        if by == var or by not in model.encoder.variables:
            check_curves_differ(model, var, by)
        tables, refs = [], {}
        for value, rows in subgroups(model, by):
            own = values_to_show(model, var, values, rows)
            table, refs[value] = one_curve(var, own, ref, held | {by: value}, alpha)
            table.insert(0, by, value, allow_duplicates=True)
            tables.append(table)
        table, ref = pd.concat(tables, ignore_index=True), refs if is_turn(model, var, ref) else ref
    table.attrs.update(measure=measure(model, ref is not None), ref=ref, errors=errors)
    return table


def warn_blank(table: pd.DataFrame) -> None:
    if blank := int(table.iloc[:, -1].isna().sum()):
        message = (
            f"{blank} of {len(table)} rows are NaN: there, or at the reference, the curve is "
            "outside the model's domain (f < 0, or no positive mean) or the fitted data cannot "
            "determine it"
        )
        warn(message, PredictionWarning)
