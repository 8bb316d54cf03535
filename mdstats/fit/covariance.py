"""Covariance types, for any model that gives a Jacobian and residuals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.stats import sandwich_covariance

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.families.base import Family
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.clusters import effective_df

_KEYWORDS = {
    "nonrobust": set(),
    "gauss-newton": set(),
    **{f"HC{number}": set() for number in range(4)},
    "cluster": {"groups", "use_correction", "df_correction"},
    "HAC": {"maxlags", "kernel", "use_correction"},
}
_KERNELS = {
    "bartlett": sandwich_covariance.weights_bartlett,
    "uniform": sandwich_covariance.weights_uniform,
}


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """What is assumed of the errors, and hence how tests and intervals are made."""

    kind: str
    use_t: bool = True
    correction: bool = False
    groups: tuple[Array, ...] = ()  # codes from 0
    group_df: float | None = None
    maxlags: int = 0
    kernel: str = "bartlett"
    named: bool = False  # the user chose the kind

    def without_data(self) -> "ErrorModel":
        return replace(self, groups=())

    @property
    def robust(self) -> bool:
        return self.kind not in ("nonrobust", "gauss-newton")

    def finite_df(self, df_resid: float) -> float:
        """Degrees of freedom of t and F tests, whatever ``use_t`` says."""
        return self.group_df or df_resid

    def df(self, df_resid: float) -> float:
        """Degrees of freedom of t tests; infinite for normal ones."""
        return self.finite_df(df_resid) if self.use_t else np.inf


def two_sided(statistic: Any, df: float) -> Any:
    size = -np.abs(statistic)
    return 2 * (special.ndtr(size) if df == np.inf else special.stdtr(df, size))


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha is {alpha!r}; give a share such as 0.05 for 95% intervals")


def critical_value(alpha: float, df: float) -> float:
    check_alpha(alpha)
    return float(-(special.ndtri(alpha / 2) if df == np.inf else special.stdtrit(df, alpha / 2)))


def for_effects(errors: ErrorModel) -> ErrorModel:
    """With axes, effects and tests of association allow for uneven noise unless told otherwise."""
    return errors if errors.named else replace(errors, kind="HC3")


def read_error_model(
    model: BoundModel, cov_type: str | None, cov_kwds: Mapping[str, Any] | None, use_t: bool | None
) -> ErrorModel:
    return replace(_read(model, cov_type, cov_kwds, use_t), named=cov_type is not None)


def _read(
    model: BoundModel, cov_type: str | None, cov_kwds: Mapping[str, Any] | None, use_t: bool | None
) -> ErrorModel:
    sampled = model.weight_kind == "sampling"
    given = cov_type or ("HC1" if sampled else "nonrobust")
    kind = {name.lower(): name for name in _KEYWORDS}.get(str(given).lower())
    if kind is None:
        raise ValueError(f"cov_type is {cov_type!r}; use one of {', '.join(_KEYWORDS)}")
    options = dict(cov_kwds or {})
    if unknown := sorted(options.keys() - _KEYWORDS[kind]):
        allowed = ", ".join(sorted(_KEYWORDS[kind])) or "none"
        raise ValueError(f"cov_type={kind!r} does not take {unknown[0]!r}; it takes {allowed}")
    robust = ErrorModel(kind).robust
    if sampled and not robust:
        raise ValueError(f'prob_weights need robust errors, not {kind!r}; use "HC1" or "cluster"')
    if use_t is None:
        # statsmodels' OLS turns to normal tests with robust errors, and ours must equal it.
        use_t = not robust or sampled or bool(model.layout.axes)
    if kind == "cluster":
        groups = _read_groups(model, options.get("groups"))
        fewest = min(int(codes.max()) for codes in groups)
        df = float(fewest) if options.get("df_correction", True) else None
        return ErrorModel(kind, use_t, options.get("use_correction", True), groups, df)
    if kind == "HAC":
        lags, kernel = _read_lags(options)
        return ErrorModel(kind, use_t, options.get("use_correction", False), (), None, lags, kernel)
    return ErrorModel(kind, use_t)


def _read_lags(options: Mapping[str, Any]) -> tuple[int, str]:
    lags, kernel = options.get("maxlags"), options.get("kernel", "bartlett")
    if not isinstance(lags, int | np.integer) or lags < 0:
        raise ValueError('HAC needs a whole number of lags, as in cov_kwds={"maxlags": 4}')
    if kernel not in _KERNELS:
        raise ValueError(f"the HAC kernel is {kernel!r}; use one of {', '.join(_KERNELS)}")
    return int(lags), kernel


def _read_groups(model: BoundModel, groups: Any) -> tuple[Array, ...]:
    if groups is None:
        raise ValueError('cluster errors need groups, as in cov_kwds={"groups": "site"}')
    if isinstance(groups, pd.DataFrame):
        ways = [column for _, column in groups.items()]
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        ways = list(groups.T)
    elif isinstance(groups, list | tuple) and len(groups) < len(model.design.endog):
        ways = list(groups) if len(groups) <= 3 else [groups]
    else:
        ways = [groups]
    if len(ways) not in (1, 2):
        raise ValueError(f"groups has {len(ways)} variables; cluster by one or two")
    return tuple(group_codes(model, way) for way in ways)


def group_codes(model: BoundModel, groups: Any) -> Array:
    what = f"groups {groups!r}" if isinstance(groups, str) else "groups"
    codes, labels = pd.factorize(model.design.align(groups, "groups"))
    if missing := np.count_nonzero(codes < 0):
        raise DataError(
            f"{what} is missing in {missing:,} of the fitted rows; fill it in or drop those rows"
        )
    if len(labels) < 2:
        raise DataError(f"{what} has a single cluster; use a variable with two values or more")
    return np.asarray(codes)


def with_effective_df(errors: ErrorModel, model: BoundModel, jacobian: Array) -> ErrorModel:
    """For a model with axes. Without them the tests are statsmodels', on ``clusters - 1``."""
    if errors.group_df is None or not model.layout.axes:
        return errors
    # The curve's own directions: a covariate that sits in one cluster must not count against them.
    covariates, weights = model.problem.data.covariates, model.problem.data.weights
    if weights is not None:
        covariates, jacobian = covariates * np.sqrt(weights), jacobian * np.sqrt(weights)
    rest = jacobian - jacobian @ covariates.T / jacobian.shape[1] @ covariates
    values, vectors = np.linalg.eigh(rest @ rest.T)
    kept = np.arange(len(values)) >= len(covariates)
    kept &= values > 1e-12 * values[-1]
    directions = (vectors[:, kept] / np.sqrt(values[kept])).T @ rest
    return replace(errors, group_df=cluster_df(errors, directions))


def cluster_df(errors: ErrorModel, directions: Array) -> float:
    ways = errors.groups
    return min(effective_df(way, directions, 1 + errors.correction / way.max()) for way in ways)


def inverse(matrix: Array) -> Array:
    """Of a symmetric matrix, where only a stalled fit has an eigenvalue that is not positive."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors / np.where(values > 0, values, np.nan)) @ vectors.T)


def leverage(family: Family, eta: Array, jacobian: Array, bread: Array) -> Array:
    """Of one observation, also where a row stands for several."""
    values, weights = np.einsum("ij,ij->j", bread @ jacobian, jacobian), family.working(eta).weights
    values = values if weights is None else values * weights
    return np.asarray(values if family.counts is None else values / family.counts)


def estimate(
    errors: ErrorModel, family: Family, eta: Array, jacobian: Array, df_resid: float
) -> Array:
    """The covariance along the rows of ``jacobian``, with the expected information as bread."""
    bread, counts = inverse(family.information(eta, jacobian)), family.counts
    df_resid = df_resid or np.nan
    if not errors.robust:
        return np.asarray(bread * family.dispersion(eta, df_resid))
    scores = family.row_scores(eta, jacobian)
    if errors.kind in ("HC2", "HC3"):
        room, hc3 = 1 - leverage(family, eta, jacobian, bread), errors.kind == "HC3"
        # A row with leverage 1 has no residual to go by. HC2 tends to the usual variance there,
        # and HC3 to infinity, for which a large number stands so that the rest stay exact.
        alone = room < 1e-11
        room[alone] = 1.0
        scores /= room if hc3 else np.sqrt(room)
        if alone.any():
            weights = family.working(eta).weights
            usual = family.dispersion(eta, df_resid) * (1.0 if weights is None else weights[alone])
            scores[:, alone] = jacobian[:, alone] * np.sqrt(usual) * (1e3 if hc3 else 1.0)
    nobs = family.nobs
    if errors.kind == "cluster":
        meat = _cluster_meat(errors, scores, (nobs - 1) / df_resid)
    elif errors.kind == "HAC":
        meat = _serial_meat(errors, scores, counts)
    else:
        meat = (scores if counts is None else scores / counts) @ scores.T
    if errors.kind == "HC1" or (errors.kind == "HAC" and errors.correction):
        meat *= nobs / df_resid
    return np.asarray(bread @ meat @ bread)


def _cluster_meat(errors: ErrorModel, scores: Array, row_correction: float) -> Array:
    def one_way(codes: Array) -> Array:
        sums = np.array([np.bincount(codes, row) for row in scores])
        count = sums.shape[1]
        correction = count / (count - 1) * row_correction if errors.correction else 1.0
        return np.asarray(correction * sums @ sums.T)

    if len(errors.groups) == 1:
        return one_way(errors.groups[0])
    first, second = errors.groups
    cells = pd.factorize(first * (second.max() + 1) + second)[0]
    return np.asarray(one_way(first) + one_way(second) - one_way(cells))


def _serial_meat(errors: ErrorModel, scores: Array, counts: Array | None) -> Array:
    if counts is not None:
        if (counts % 1).any():
            raise DataError("HAC repeats each row, so freq_weights must be whole numbers")
        scores = np.repeat(scores / counts, counts.astype(int), axis=1)
    if errors.maxlags >= scores.shape[1]:
        raise ValueError(f"maxlags is {errors.maxlags}; it must be less than the number of rows")
    kernel = _KERNELS[errors.kernel]
    return np.asarray(sandwich_covariance.S_hac_simple(scores.T, errors.maxlags, kernel))
