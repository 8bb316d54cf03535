"""Means at new rows, with their intervals."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import PredictionResults

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.design import Encoded
from mdstats.design.cleaning import read_numbers
from mdstats.design.rows import Rows
from mdstats.design.table import as_table
from mdstats.errors import DataError, PredictionWarning, warn
from mdstats.families.base import FamilyKind
from mdstats.families.links import link_of
from mdstats.fit import covariance
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.inference.uncertainty import Margins, Profiled, Uncertainty, profile, uncertainty
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.hedged import Hedged

_MEAN_COLUMNS = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
_Margins = Callable[[float], Margins | Array]


class Prediction(PredictionResults):
    """statsmodels' predictions, which would give NaN for an ``alpha`` such as 95."""

    errors: str
    _margins: _Margins

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Array:
        return np.column_stack(self._limits(obs, alpha))

    def _limits(self, obs: bool, alpha: float) -> tuple[Array, Array]:
        margins = Uncertainty(self.se_obs).margins if obs else self._margins
        below, above = margins(covariance.critical_value(alpha, self.df))
        return self.predicted - below, self.predicted + above

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """statsmodels' table, without its copies, which take half the time."""
        limits = *self._limits(False, alpha), *self._limits(True, alpha)
        values = self.predicted.copy(), self.se_mean, *limits
        names = [*_MEAN_COLUMNS, "obs_ci_lower", "obs_ci_upper"]
        table = pd.DataFrame(dict(zip(names, values, strict=True)), self.row_labels, copy=False)
        table.attrs["errors"] = self.errors
        return table

    def __repr__(self) -> str:
        return _printed(self)


class LinkPrediction:
    """Predictions whose intervals are made on the link's scale, so that they stay in range.

    Attributes
    ----------
    predicted_mean, se_mean : ndarray
    errors : str
        Which standard errors they use.
    """

    def __init__(
        self, fit: Fit, eta: Array, errors: Array, margins: _Margins, index: pd.Index, linear: bool
    ) -> None:
        self._kind, self._linear = fit.model.family_kind, linear
        self._eta, self._margins = eta, margins
        self.df, self.row_labels, link = fit.df_tests, index, fit.model.link
        self.predicted = self.predicted_mean = eta if linear else link.mean(eta)
        self.se = self.se_mean = errors * (1.0 if linear else np.abs(link.slope(eta)))
        self.errors = covariance.describe(fit.errors)

    def conf_int(self, alpha: float = 0.05) -> Array:
        """The lower and upper limits, in two columns."""
        below, above = self._margins(covariance.critical_value(alpha, self.df))
        ends = self._eta - below, self._eta + above
        return np.column_stack(ends if self._linear else mean_limits(self._kind, self._eta, *ends))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The predictions as a table."""
        names = ["predicted", "se", "ci_lower", "ci_upper"] if self._linear else _MEAN_COLUMNS
        values = np.column_stack([self.predicted, self.se, self.conf_int(alpha)])
        table = pd.DataFrame(values, self.row_labels, names)
        table.attrs["errors"] = self.errors
        return table

    def __repr__(self) -> str:
        return _printed(self)


def _printed(prediction: Prediction | LinkPrediction) -> str:
    return f"{prediction.summary_frame()}\nStandard errors: {prediction.errors}"


def mean_limits(kind: FamilyKind, eta: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The means at the limits of ``eta``, kept to those that the outcome can have."""
    link, name = link_of(kind), kind.name
    if link.is_identity and name == "gaussian":
        return low, high
    least, most = np.sort(link.of_mean(np.array([0.0, 1.0 if name == "binomial" else np.inf])))
    first = link.mean(np.maximum(low, np.minimum(least, eta)))
    second = link.mean(np.minimum(high, np.maximum(most, eta)))
    return np.minimum(first, second), np.maximum(first, second)


def encode(model: BoundModel, data: Any) -> Encoded:
    if data is None:
        return Encoded(model.design.columns, None, model.design.index)
    return model.encoder.encode(data)


def _in_place(values: Array, complete: Array | None) -> Array:
    if complete is None:
        return values
    full = np.full((*values.shape[:-1], len(complete)), np.nan)
    full[..., complete] = values
    return full


def beside(model: BoundModel, data: Any, index: pd.Index, given: Any, role: str) -> Any:
    """One value for each predicted row, from a column name, a Series by its index, or an array."""
    if not isinstance(given, str) and not np.ndim(given):
        return np.full(len(index), given)
    if data is None:
        return model.design.align(given, role)
    if isinstance(given, str):
        data = pd.DataFrame(data) if isinstance(data, list | tuple) else data
        is_bare = isinstance(data, np.ndarray) and not data.dtype.names
        if (
            is_bare
            or given not in (table := as_table(data, [*model.encoder.variables, given])).names
        ):
            raise DataError(
                f"the new data lack the {role} column {given!r}; add it, or pass {role}="
            )
        return Rows(table).align(given, role)
    labelled = isinstance(data, pd.DataFrame)
    return Rows(as_table(pd.DataFrame(index=index), ())).align(
        given if labelled else np.asarray(given), role
    )


def _add_offset(eta: Array, model: BoundModel, data: Any, index: pd.Index, **given: Any) -> None:
    for role, value in given.items():
        if value is not None and role == "exposure" and model.family_kind.link != "log":
            raise DataError("an exposure needs a log link; use offset=")
        if value is None and role not in model.extra_names:
            continue
        if value is None and data is None:
            values = model.design.extras[role]
        elif (value := model.extra_names[role] if value is None else value) is None:
            raise DataError(
                f"the model was fitted with an {role}, so new rows need one too; pass {role}=, "
                f"or {role}={int(role == 'exposure')} to leave it out"
            )
        else:
            values = read_numbers(beside(model, data, index, value, role), role)
        if role == "exposure" and (values <= 0).any():
            raise DataError("an exposure must be positive; correct or drop those rows")
        eta += np.log(values) if role == "exposure" else values


def blank_unknown(means: Array, predictor: Predictor, columns: tuple[Array, ...]) -> None:
    """Put NaN where the fit says nothing, and give one warning that counts all such rows."""
    outside = np.isnan(means)
    undetermined = predictor.undetermined(columns) & ~outside
    reasons = {
        "lie outside the model's domain (f < 0)": np.count_nonzero(outside),
        "have a combination of values that the fitted data cannot determine": undetermined.sum(),
    }
    found = [f"{count:,} of {len(means):,} rows {why}" for why, count in reasons.items() if count]
    if found:
        means[undetermined] = np.nan
        message = f"{' and '.join(found)}, so their predictions are NaN"
        warn(message, PredictionWarning)


def _is_linear(which: str) -> bool:
    if which not in ("mean", "linear"):
        raise ValueError(f'which is {which!r}; use "mean", or "linear" for the link\'s scale')
    return which == "linear"


def means_at(
    model: BoundModel,
    predictor: Predictor,
    data: Any,
    which: str = "mean",
    offset: Any = None,
    exposure: Any = None,
) -> tuple[Array, pd.Index]:
    linear, encoded = _is_linear(which) or model.link.is_identity, encode(model, data)
    eta = predictor.eta(encoded.columns)
    blank_unknown(eta, predictor, encoded.columns)
    eta = _in_place(eta, encoded.complete)
    _add_offset(eta, model, data, encoded.index, offset=offset, exposure=exposure)
    return eta if linear else model.link.mean(eta), encoded.index


@one_thread()
def _profiled_margins(
    predictor: Hedged, cov: Array, encoded: Encoded, known: dict[float, Array], critical: float
) -> Array:
    """Other levels are worked out again, as the rows' profiles are too large to keep."""
    if critical in known:
        return known[critical]
    blocks = (jacobian for _, _, jacobian in predictor.linearised(encoded.columns))
    sides = np.hstack([profile(predictor.lookalikes, cov, b).margins(critical) for b in blocks])
    return _in_place(sides, encoded.complete)


@one_thread()
def _predicted(fit: Fit, encoded: Encoded) -> tuple[Array, Array, _Margins]:
    """The predictor, its errors, and its margins at any critical value."""
    predictor, critical = fit.predictor, covariance.critical_value(0.05, fit.df_tests)
    parts = np.empty((4 if isinstance(predictor, Hedged) else 2, encoded.columns[-1].shape[1]))
    for span, values, jacobian in predictor.linearised(encoded.columns):
        found = uncertainty(fit, jacobian)
        parts[0, span], parts[1, span] = values, found.errors
        if isinstance(found, Profiled):
            parts[2:, span] = found.usual
    blank_unknown(parts[0], predictor, encoded.columns)
    parts = _in_place(parts, encoded.complete)
    if not isinstance(predictor, Hedged):
        return parts[0], parts[1], Uncertainty(parts[1]).margins
    known = {critical: parts[2:]}
    return parts[0], parts[1], partial(_profiled_margins, predictor, fit.cov, encoded, known)


def get_prediction(
    fit: Fit, data: Any, weights: Any, which: str, offset: Any, exposure: Any
) -> Prediction | LinkPrediction:
    model, wide, linear = fit.model, fit.for_effects, _is_linear(which)
    encoded = encode(model, data)
    eta, errors, margins = _predicted(wide, encoded)
    _add_offset(eta, model, data, encoded.index, offset=offset, exposure=exposure)
    errors[np.isnan(eta)] = np.nan
    covariance.warn_if_missing(eta, errors)
    if not model.least_squares:
        if weights is not None:
            raise ValueError("weights are for a least-squares fit's new outcomes; leave them out")
        return LinkPrediction(wide, eta, errors, margins, encoded.index, linear)
    noise: float | Array = fit.scale
    if weights is not None:
        weights = read_numbers(beside(model, data, encoded.index, weights, "weights"), "weights")
        if (weights <= 0).any():
            raise DataError("weights must be positive: one number, or one for each predicted row")
        noise = noise / weights
    elif data is None and model.weight_kind == "precision":
        noise = noise / np.asarray(model.weights)
    df = wide.df_tests
    dist = "norm" if df == np.inf else "t"
    result = Prediction(eta, errors**2, noise, df=df, dist=dist, row_labels=encoded.index)
    result.errors, result._margins = covariance.describe(wide.errors), margins
    return result
