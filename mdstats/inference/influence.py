"""What leaving out one observation would change, from the model's tangent plane at the fit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.families import fixed_dispersion
from mdstats.fit.covariance import inverse
from mdstats.fit.fitted import Fit
from mdstats.least_squares import cross

_ALONE = 1e-10  # a leverage this close to 1 leaves the row no residual to judge


@dataclass(frozen=True, repr=False)
class Influence:
    """How much each row pulls on the fit, under statsmodels' names.

    A row with a frequency weight counts as one of its observations. A row with a leverage of 1
    fixes a parameter alone, and has NaN for the measures that leave it out.

    Attributes
    ----------
    hat_matrix_diag : ndarray
        Leverage. For a Cox model, that of a regression weighted by the expected events.
    resid : ndarray
        Pearson residuals, or a Cox model's deviance residuals.
    resid_studentized_internal, resid_studentized : ndarray
        Those over their standard errors.
    resid_studentized_external : ndarray
        With the row left out of the fit, as R's ``rstudent``.
    cooks_distance : tuple of ndarray
        The distances, and their tail areas in the F distribution.
    dffits : tuple
        The change in the row's own fit, in standard errors, and the usual threshold.
    dfbeta, dfbetas : ndarray
        (rows, parameters): each estimate less that without the row, as it is and in standard
        errors. NaN for a parameter that ``param_status`` marks.
    """

    hat_matrix_diag: Array
    resid: Array
    resid_studentized_internal: Array
    resid_studentized_external: Array
    cooks_distance: tuple[Array, Array]
    dffits: tuple[Array, float]
    dfbeta: Array
    dfbetas: Array
    index: pd.Index
    names: list[str]

    @property
    def resid_studentized(self) -> Array:
        return self.resid_studentized_internal

    def summary_frame(self) -> pd.DataFrame:
        """One row per fitted row. If some have NaN, a ``note`` column says why."""
        columns = {
            "cooks_d": self.cooks_distance[0],
            "standard_resid": self.resid_studentized_internal,
            "hat_diag": self.hat_matrix_diag,
            "student_resid": self.resid_studentized_external,
            "dffits": self.dffits[0],
        }
        changes = zip(self.names, self.dfbetas.T, strict=True)
        columns |= {f"dfb_{name}": values for name, values in changes if np.isfinite(values).any()}
        frame = pd.DataFrame(columns, index=self.index)
        if not (blank := frame.isna().any(axis=1)).any():
            return frame
        alone = self.hat_matrix_diag >= 1 - _ALONE
        reasons = np.where(alone, "fixes a parameter alone", "no noise is left without it")
        return frame.assign(note=np.where(blank, reasons, ""))

    def __repr__(self) -> str:
        return repr(self.summary_frame())


def weighted_residuals(fit: Fit) -> Array:
    """Residuals scaled to a common variance: Pearson's, or a Cox model's deviance residuals."""
    family = fit.model.family
    return family.residuals(fit.eta, "pearson" if family.rowwise else "deviance")


def _leverage(fit: Fit, jacobian: Array) -> Array:
    weights = fit.model.family.working(fit.eta).weights
    if fit.model.specification.free_level:
        jacobian = jacobian - np.average(jacobian, axis=1, weights=weights)[:, None]
    values = np.einsum("ij,ij->j", inverse(cross(jacobian, weights)) @ jacobian, jacobian)
    values = values if weights is None else values * weights
    return values.clip(0.0)


def _spread_without(fit: Fit, squares: Array) -> Array:
    """The root of the dispersion once each row's part, ``squares``, is out of the deviance."""
    if fixed_dispersion(fit.model.family_kind):
        return np.ones_like(squares)
    if fit.model.weight_kind == "sampling":
        squares = squares * fit.model.family.weights
    left = fit.solution.deviance - squares
    usable = (left > 0) & (fit.df_resid > 1) & (not fit.exact)
    return np.asarray(np.sqrt(np.where(usable, left, np.nan) / (fit.df_resid - 1)))


@one_thread()
def influence(fit: Fit) -> Influence:
    model, family, eta = fit.model, fit.model.family, fit.eta
    jacobian = fit.predictor.gradient(model.design.columns)[1]
    counts, size = 1.0 if family.counts is None else family.counts, len(jacobian) or np.nan
    leverage = _leverage(fit, jacobian) / counts
    room = np.where(leverage < 1 - _ALONE, 1 - leverage, np.nan)
    # Cox's scores already allow for the row's place in the risk sets, as in R's dfbeta.
    scores = family.row_scores(eta, jacobian) / counts / (room if family.rowwise else 1.0)
    bread, sensitivity = inverse(family.information(eta, jacobian)), fit.solution.sensitivity
    steps, scale = bread @ scores, fit.scale or np.nan
    distance = np.einsum("ij,ij->j", steps, scores) / (size * scale)
    if model.layout.axes and fit.solution.curvature is not None:
        steps = inverse(fit.solution.curvature) @ scores  # with the bend of the root itself
    pearson, deviance = weighted_residuals(fit), family.residuals(eta, "deviance")
    spread = _spread_without(fit, deviance**2 / room)
    external = np.copysign(np.sqrt(deviance**2 + leverage * pearson**2 / room), deviance) / spread
    dfbeta = np.where(fit.regular, (sensitivity @ steps).T, np.nan)
    units = np.sqrt(np.einsum("ij,ij->i", sensitivity @ bread, sensitivity))
    return Influence(
        leverage,
        pearson,
        pearson / np.sqrt(scale * room),
        external,
        (distance, special.fdtrc(size, fit.df_resid, distance)),
        (external * np.sqrt(leverage / room), float(2 * np.sqrt(size / model.totals.nobs))),
        dfbeta,
        dfbeta / np.outer(spread, np.where(units > 0, units, np.nan)),
        model.design.index,
        model.names,
    )
