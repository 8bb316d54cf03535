"""Means at new rows, with their intervals."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import PredictionResults

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.design import Encoded
from mdstats.errors import DataError, PredictionWarning
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import check_alpha
from mdstats.fit.fitted import Fit
from mdstats.predictor.fitted import Predictor


class Prediction(PredictionResults):
    """statsmodels' predictions, which would give NaN for an ``alpha`` such as 95."""

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Array:
        check_alpha(alpha)
        return np.asarray(super().conf_int(obs, alpha))


def _encode(model: BoundModel, data: Any) -> Encoded:
    if data is None:
        return Encoded(model.design.columns, None, model.design.index)
    return model.encoder.encode(data)


def _in_place(values: Array, encoded: Encoded) -> Array:
    if encoded.complete is None:
        return values
    full = np.full(len(encoded.index), np.nan)
    full[encoded.complete] = values
    return full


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
        warnings.warn(message, PredictionWarning, stacklevel=4)


def means_at(model: BoundModel, predictor: Predictor, data: Any) -> tuple[Array, pd.Index]:
    encoded = _encode(model, data)
    means = predictor.eta(encoded.columns)
    blank_unknown(means, predictor, encoded.columns)
    return _in_place(means, encoded), encoded.index


@one_thread()
def mean_and_variance(fit: Fit, columns: tuple[Array, ...]) -> tuple[Array, Array]:
    """Each row's mean, and the variance of that estimate."""
    means, variances = np.empty((2, columns[-1].shape[1]))
    for span, values, jacobian in fit.predictor.linearised(columns):
        means[span], variances[span] = values, np.einsum("ij,ij->j", fit.cov @ jacobian, jacobian)
    return means, variances


def get_prediction(fit: Fit, data: Any, weights: Any) -> PredictionResults:
    model = fit.model
    encoded = _encode(model, data)
    means, variances = mean_and_variance(fit, encoded.columns)
    blank_unknown(means, fit.predictor, encoded.columns)
    variances[np.isnan(means) | (variances < 0)] = np.nan
    if weights is None and data is None and model.weight_kind == "precision":
        weights = model.weights
    noise = fit.scale
    if weights is not None:
        weights = np.asarray(data[weights] if isinstance(weights, str) else weights, dtype=float)
        if weights.shape not in ((), (len(encoded.index),)) or (weights <= 0).any():
            raise DataError("weights must be positive: one number, or one for each predicted row")
        noise = noise / weights
    df = fit.df_tests
    return Prediction(
        _in_place(means, encoded),
        _in_place(variances, encoded),
        noise,
        df=df,
        dist="norm" if df == np.inf else "t",
        row_labels=encoded.index,
    )
