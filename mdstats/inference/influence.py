"""Leverage and Cook's distance, from the model's tangent plane at the fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit import covariance
from mdstats.fit.fitted import Fit


@dataclass(frozen=True, repr=False)
class Influence:
    """How much each row pulls on the fit, under statsmodels' names.

    Attributes
    ----------
    hat_matrix_diag : ndarray
        Leverage.
    resid_studentized_internal : ndarray
        Residuals over their standard errors.
    cooks_distance : tuple of ndarray
        The distances, and their tail areas in the F distribution.
    """

    hat_matrix_diag: Array
    resid_studentized_internal: Array
    cooks_distance: tuple[Array, Array]
    index: pd.Index

    def summary_frame(self) -> pd.DataFrame:
        """One row per fitted row."""
        columns = {
            "cooks_d": self.cooks_distance[0],
            "standard_resid": self.resid_studentized_internal,
            "hat_diag": self.hat_matrix_diag,
        }
        return pd.DataFrame(columns, index=self.index)

    def __repr__(self) -> str:
        return repr(self.summary_frame())


def weighted_residuals(fit: Fit) -> Array:
    """Residuals scaled to a common variance, which only precision weights change."""
    weights = fit.model.weights
    if weights is None or fit.model.weight_kind != "precision":
        return fit.residuals
    return np.asarray(fit.residuals * np.sqrt(weights))


@one_thread()
def influence(fit: Fit) -> Influence:
    model = fit.model
    jacobian = fit.predictor.gradient(model.design.columns)[1]
    leverage = covariance.leverage(
        model.family,
        fit.eta,
        jacobian,
        covariance.inverse(model.family.information(fit.eta, jacobian)),
    )
    room = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
    studentized = weighted_residuals(fit) / np.sqrt((fit.scale or np.nan) * room)
    distance = studentized**2 * leverage / (room * len(jacobian))
    tail = special.fdtrc(len(jacobian), fit.df_resid, distance)
    return Influence(leverage, studentized, (distance, tail), model.design.index)
