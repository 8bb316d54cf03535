"""Covariance types, for any family, along the rows of a Jacobian."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
from statsmodels.stats import sandwich_covariance
from statsmodels.tools.sm_exceptions import ValueWarning

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.errors import warn
from mdstats.families.base import Family
from mdstats.families.cox import Cox
from mdstats.families.links import robust_by_default
from mdstats.fit import clusters, sandwich, survey
from mdstats.fit.bound_model import BoundModel
from mdstats.least_squares import cross, inverse_factor, orthonormal

_KEYWORDS = {
    "nonrobust": set(),
    "gauss-newton": set(),
    **{f"HC{number}": set() for number in range(4)},
    "cluster": {"groups", "use_correction", "df_correction"},
    "HAC": {"maxlags", "kernel", "use_correction"},
    "survey": {"strata", "psu"},
}
_KERNELS = {
    "bartlett": sandwich_covariance.weights_bartlett,
    "uniform": sandwich_covariance.weights_uniform,
}
# Under these links the observed information is the expected one.
_CANONICAL = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "cox": "log"}
# The least information, as a share of the greatest: where digits begin to go, and are all but gone.
_ILL_CONDITIONED, _LOST = 1e-6, 1e-13
_FLAT = 1e-10  # the mean weight of the rows that a direction moves, as a share of the greatest
_LIGHTEST = 1e-100  # stands in for that greatest where every row is fitted exactly
_NO_ROOM = 1e-10  # one less a leverage that is 1 but for rounding
_LEAST_HC4_ROOM = 0.5
_LEAST_COX_ROOM = 0.25  # a Cox score does not shrink to 0 with its row's leverage


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """What is assumed of the errors, and hence how tests and intervals are made."""

    kind: str
    use_t: bool = True
    correction: bool = False
    groups: tuple[Array, ...] = ()  # codes from 0, of each row's cluster or PSU
    group_df: float | None = None
    maxlags: int = 0
    kernel: str = "bartlett"
    named: bool = False  # the user chose the kind
    strata: Array | None = None  # of each PSU; those with no fitted row come last
    observed: bool = False  # the bread is the observed information, not the expected

    def without_data(self) -> ErrorModel:
        return replace(self, groups=(), strata=None)

    @property
    def robust(self) -> bool:
        return self.kind not in ("nonrobust", "gauss-newton")

    @property
    def dependent(self) -> bool:
        return self.kind in ("cluster", "HAC", "survey")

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


def warn_if_missing(estimates: Any, errors: Any) -> None:
    """Give the reason for an estimate that has no standard error, or test."""
    if (np.isnan(errors) & ~np.isnan(estimates)).any():
        message = (
            "a variance is not positive, so its errors and tests are NaN: two-way clusters, a "
            "nearly flat likelihood or a lack of noise can do that; use one way, or fewer terms"
        )
        warn(message, ValueWarning)


def for_effects(errors: ErrorModel) -> ErrorModel:
    """With axes, effects and tests of association allow for uneven noise unless told otherwise."""
    return errors if errors.named else replace(errors, kind="HC3", observed=False)


def describe(errors: ErrorModel) -> str:
    """A phrase that can follow "errors: "."""
    df = f", {errors.group_df:.3g} df" if errors.group_df and errors.use_t else ""
    return {
        "nonrobust": "classical",
        "gauss-newton": "classical (Gauss-Newton)",
        "cluster": f"cluster-robust{df}",
        "survey": f"survey design{df}",
        "HAC": f"robust to serial correlation (HAC, {errors.maxlags} lags)",
    }.get(errors.kind, f"robust ({errors.kind})")


def keywords(errors: ErrorModel) -> dict[str, Any]:
    """As statsmodels' ``cov_kwds``. Clusters, PSUs and strata are codes on the fitted rows."""
    known = {
        "use_correction": errors.correction,
        "df_correction": errors.group_df is not None,
        "maxlags": errors.maxlags,
        "kernel": errors.kernel,
    }
    rows = {}
    if errors.groups:
        rows["groups"] = rows["psu"] = np.squeeze(np.transpose(errors.groups))
        if errors.strata is not None:
            rows["strata"] = errors.strata[rows["psu"]]
    own = {key: value for key, value in (known | rows).items() if key in _KEYWORDS[errors.kind]}
    return {"description": f"Standard errors: {describe(errors)}", "use_t": errors.use_t, **own}


def read_error_model(
    model: BoundModel, cov_type: str | None, cov_kwds: Mapping[str, Any] | None, use_t: bool | None
) -> ErrorModel:
    """Without axes, the defaults are those of statsmodels' OLS and GLM, and of R's ``coxph``."""
    sampled, axes = model.weight_kind == "sampling", bool(model.layout.axes)
    default = "nonrobust"
    if sampled or robust_by_default(model.family_kind):
        default = "HC1" if model.least_squares else "HC0"
    kind = {name.lower(): name for name in _KEYWORDS}.get(str(cov_type or default).lower())
    if kind is None:
        raise ValueError(f"cov_type is {cov_type!r}; use one of {', '.join(_KEYWORDS)}")
    options = dict(cov_kwds or {})
    if unknown := sorted(options.keys() - _KEYWORDS[kind]):
        allowed = ", ".join(sorted(_KEYWORDS[kind])) or "none"
        hint = '; it belongs to cov_type="survey"' * (unknown[0] in _KEYWORDS["survey"])
        raise ValueError(
            f"cov_type={kind!r} does not take {unknown[0]!r}{hint}; it takes {allowed}"
        )
    robust = ErrorModel(kind).robust
    if sampled and not robust:
        raise ValueError(f'prob_weights need robust errors, not {kind!r}; use "HC1" or "survey"')
    if use_t is None:
        use_t = kind == "survey" or (kind == "cluster" and axes)
        as_ols = model.encoder.intercept_rule == "written"  # statsmodels' GLM has z tests
        use_t |= model.least_squares and (axes or sampled or (as_ols and not robust))
    observed = kind in ("HC0", "HC1", "cluster", "HAC") and not (axes or _is_canonical(model))
    errors = ErrorModel(kind, use_t, named=cov_type is not None, observed=observed)
    return replace(errors, **_read_options(model, kind, options))


def _read_options(model: BoundModel, kind: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if kind == "cluster":
        groups = clusters.read_groups(model, options.get("groups"))
        fewest = float(min(codes.max() for codes in groups))
        return {
            "groups": groups,
            "group_df": fewest if options.get("df_correction", True) else None,
            "correction": bool(options.get("use_correction", not model.specification.free_level)),
        }
    if kind == "survey":
        if model.counts is not None:
            raise ValueError("a survey's weights are not counts; pass them as prob_weights=")
        psu, strata, df = survey.read_survey(
            model.design, options.get("strata"), options.get("psu")
        )
        return {"groups": (psu,), "strata": strata, "group_df": df}
    if kind != "HAC":
        return {}
    lags, kernel = options.get("maxlags"), options.get("kernel", "bartlett")
    if not isinstance(lags, int | np.integer) or lags < 0:
        raise ValueError('HAC needs a whole number of lags, as in cov_kwds={"maxlags": 4}')
    if lags >= model.totals.nobs:
        raise ValueError(f"maxlags is {lags}; it must be less than the number of rows")
    if kernel not in _KERNELS:
        raise ValueError(f"the HAC kernel is {kernel!r}; use one of {', '.join(_KERNELS)}")
    correction = bool(options.get("use_correction", False))
    return {"maxlags": int(lags), "kernel": kernel, "correction": correction}


def _is_canonical(model: BoundModel) -> bool:
    return _CANONICAL.get(model.family_kind.name) == model.family_kind.link


def is_inverse_hessian(errors: ErrorModel, model: BoundModel) -> bool:
    """Classical errors are, but an ordinary GLM's come from the expected information."""
    return errors.kind == "nonrobust" and (bool(model.layout.axes) or _is_canonical(model))


def with_effective_df(errors: ErrorModel, model: BoundModel, jacobian: Array) -> ErrorModel:
    """For clusters in a model with axes. Otherwise the tests are statsmodels', or the survey's."""
    if errors.kind != "cluster" or errors.group_df is None or not model.layout.axes:
        return errors
    # The curve's own directions: a covariate that sits in one cluster must not count against them.
    covariates, weights = model.problem.data.covariates, model.weights
    if weights is not None:
        covariates, jacobian = covariates * np.sqrt(weights), jacobian * np.sqrt(weights)
    covariates = orthonormal(covariates @ covariates.T) @ covariates
    rest = jacobian - jacobian @ covariates.T @ covariates
    directions = orthonormal(rest @ rest.T, np.einsum("ij,ij->i", jacobian, jacobian)) @ rest
    return replace(errors, group_df=cluster_df(errors, directions))


def cluster_df(errors: ErrorModel, directions: Array) -> float:
    """``directions`` are orthonormal over the rows."""
    corrected = errors.correction or errors.strata is not None
    df = min(clusters.effective_df(g, directions, 1 + corrected / g.max()) for g in errors.groups)
    if errors.strata is not None and errors.group_df:
        df *= errors.group_df / errors.groups[0].max()
    return max(df, 1.0)


def inverse(matrix: Array) -> Array:
    """Of a symmetric matrix, which only a stalled fit leaves short of positive definite."""
    # Where the likelihood is flat, rounding may tip the matrix over.
    for ridge in 0.0, _LOST * matrix.diagonal().max(initial=0.0):
        if (factor := inverse_factor(matrix + ridge * np.eye(len(matrix)), 0.0)) is not None:
            return np.asarray(factor.T @ factor)
    return np.full_like(matrix, np.nan)


def leverage(family: Family, eta: Array, jacobian: Array, bread: Array) -> Array:
    """Of one observation, also where a row stands for several."""
    weights, levels = family.working(eta).weights, np.zeros(1)
    if isinstance(family, Cox) and weights is not None:
        # That of the working regression, in which each stratum has a level of its own.
        codes = np.zeros(len(eta), dtype=int) if family.strata is None else family.strata
        totals = np.bincount(codes, weights)
        levels = (1 / np.where(totals > 0, totals, np.inf))[codes]
        sums = np.array([np.bincount(codes, row * weights)[codes] for row in jacobian])
        jacobian = jacobian - levels * sums.reshape(jacobian.shape)
        whiten = orthonormal(cross(jacobian, weights))
        bread = whiten.T @ whiten
    values = np.empty(len(eta))
    for span in row_blocks(len(eta), len(jacobian)):
        np.einsum("ij,ij->j", bread @ jacobian[:, span], jacobian[:, span], out=values[span])
    values += levels
    values = values if weights is None else values * weights
    return np.asarray(values if family.counts is None else values / family.counts)


def estimate(
    errors: ErrorModel,
    family: Family,
    eta: Array,
    jacobian: Array,
    df_resid: float,
    reported: Array | None = None,
) -> Array:
    """The covariance of the coefficients of the rows of ``jacobian``.

    If the combinations ``reported`` all get a positive variance, an indefinite sandwich is left as
    R and statsmodels leave it.
    """
    information, df_resid = family.information(eta, jacobian), df_resid or np.nan
    values = np.linalg.eigvalsh(information)
    if not (len(values) and values[0] <= _ILL_CONDITIONED * values[-1]):
        return _sandwich(errors, family, eta, jacobian, df_resid, reported, information)
    values, vectors = np.linalg.eigh(information)
    # One huge variance would drown the others in rounding, so each direction is taken in its own
    # units. The residuals say nothing of one along which the likelihood is flat.
    effects = vectors.T @ jacobian
    squares = np.einsum("ij,ij->i", effects, effects) + np.finfo(float).tiny
    heaviest = max((values / squares).max(), _LIGHTEST)
    floors = np.maximum(_FLAT * heaviest * squares, _LOST * values[-1])
    kept, units = values > floors, 1 / np.sqrt(np.maximum(values, floors))
    back, effects = (vectors * units)[:, kept], (effects * units[:, None])[kept]
    reported = None if reported is None else reported @ back
    own = _sandwich(errors, family, eta, effects, df_resid, reported, np.eye(len(effects)))
    flat = (vectors * units)[:, ~kept]
    return np.asarray(back @ own @ back.T + family.dispersion(eta, df_resid) * flat @ flat.T)


def _sandwich(
    errors: ErrorModel,
    family: Family,
    eta: Array,
    jacobian: Array,
    df_resid: float,
    reported: Array | None,
    information: Array,
) -> Array:
    bread = inverse(information)
    if not (errors.robust and len(jacobian)):
        return np.asarray(bread * family.dispersion(eta, df_resid))
    # Where each row's score is its own multiple of its column, only the multiples are needed.
    by_row = family.rowwise and not errors.dependent
    scores = family.derivatives(eta[None]).first if by_row else family.row_scores(eta, jacobian)
    if errors.kind in ("HC2", "HC3"):
        scores /= shrinkage(errors, family, eta, jacobian, bread)
    if by_row:
        middle = _row_meat(errors, family, jacobian, df_resid, np.square(scores[0], out=scores[0]))
    else:
        middle = meat(errors, family, scores, df_resid)
    usable = (
        reported is not None and (np.diag(reported @ bread @ middle @ bread @ reported.T) > 0).all()
    )
    middle = sandwich.repaired(
        middle, information, family, eta, jacobian, errors.groups, df_resid, not usable
    )
    if errors.observed:
        second = family.derivatives(eta[None]).second
        bread = inverse(cross(jacobian, None if second is None else second.ravel()))
    return np.asarray(bread @ middle @ bread)


def shrinkage(
    errors: ErrorModel, family: Family, eta: Array, jacobian: Array, bread: Array
) -> Array:
    """What HC2 or HC3 divides each row's score by."""
    room = 1 - leverage(family, eta, jacobian, bread)
    room[room < _NO_ROOM] = 1.0
    room = room if family.rowwise else np.maximum(room, _LEAST_COX_ROOM)
    by_default = errors.kind == "HC3" and not errors.named
    if by_default and isinstance(family, Cox) and family.strata is not None:
        # The jackknife overstates the variance in small strata, so their levels count as in HC2.
        levels = leverage(family, eta, jacobian[:0], bread[:0, :0])
        room /= np.sqrt(np.maximum(1 - levels, _LEAST_COX_ROOM))
    if by_default:
        # Cribari-Neto's HC4 for the few rows with far more leverage than the rest. Its factor
        # over HC3 is capped, or one row beside the wall would swamp every interval.
        mean = np.average(1 - room, weights=family.counts) or 1.0
        extra = np.maximum(room, _LEAST_HC4_ROOM) ** np.clip((1 - room) / (2 * mean) - 1, 0, 1)
        return np.asarray(room * extra)
    return room if errors.kind == "HC3" else np.sqrt(room)


def meat(errors: ErrorModel, family: Family, scores: Array, df_resid: float) -> Array:
    """The robust variance of the total of the rows' ``scores``."""
    counts, nobs = family.counts, family.nobs
    if errors.strata is not None:
        return survey.stratified_meat(scores, errors.groups[0], errors.strata)
    if errors.kind == "cluster":
        correction = (nobs - 1) / df_resid if errors.correction else None
        return sandwich.cluster_meat(scores, errors.groups, correction)
    if errors.kind != "HAC":
        return _row_meat(errors, family, scores, df_resid, np.ones(scores.shape[1]))
    total = sandwich.serial_meat(scores, counts, _KERNELS[errors.kernel](errors.maxlags))
    return total * (nobs / df_resid if errors.correction else 1.0)


def _row_meat(
    errors: ErrorModel, family: Family, columns: Array, df_resid: float, squares: Array
) -> Array:
    total = cross(columns, squares if family.counts is None else squares / family.counts)
    return total * (family.nobs / df_resid if errors.kind == "HC1" else 1.0)
