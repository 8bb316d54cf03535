"""The V nearest to a rounded fit, and how likely it is beside that fit.

It takes two regressions on the likelihood's quadratic expansion at the fit, and no search.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.families.base import Family
from mdstats.fit import covariance
from mdstats.fit.covariance import ErrorModel
from mdstats.least_squares import ridge_solve
from mdstats.optimize import pointed, with_all_directions
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.hedged import Rival

_LEAST_WEIGHT = 1e-3
_MANY_ROWS, _TRIAL_ROWS = 100_000, 10_000  # what a small share rules out, all the rows do


class _Rows(NamedTuple):
    """With the fit's values there."""

    family: Family
    columns: Sequence[Array]
    eta: Array

    def step(self, start: Array, directions: Array) -> Array:
        """Along ``directions`` from the values ``start``, to the least loss."""
        gram = self.family.information(self.eta, np.vstack([directions, self.eta - start]))
        scores = self.family.row_scores(self.eta, directions).sum(axis=1)
        return ridge_solve(gram[:-1, :-1], gram[:-1, -1] + scores)

    def weight(self, values: Array, errors: ErrorModel) -> float:
        """Akaike's, of ``values`` beside the fit's, with the deviance scaled to the errors."""
        family, change = self.family, (values - self.eta)[None]
        information = family.information(self.eta, change)[0, 0]
        rise = information - 2 * family.row_scores(self.eta, change).sum()
        if not rise > 0:
            return 0.5
        variance = covariance.estimate(errors, family, self.eta, change, family.nobs - 1)[0, 0]
        return float(special.expit(-rise / (2 * information * variance))) if variance > 0 else 0.0


@one_thread()
def find_rival(
    own: Predictor, family: Family, columns: Sequence[Array], errors: ErrorModel, df_resid: float
) -> Rival | None:
    """``None`` if the fit has no rounded turn among the rows, or the data rule the V out."""
    if (found := pointed(own)) is None:
        return None
    if (n_rows := len(family.outcome)) >= _MANY_ROWS:
        chosen = np.random.default_rng(0).integers(n_rows, size=_TRIAL_ROWS)
        some = [block[:, chosen] for block in columns]
        trial = _Rows(family.take(chosen), some, own.eta(some))
        near = _nearest(trial, *found)
        if near and trial.weight(near[-1], ErrorModel("HC0")) < _LEAST_WEIGHT**2:
            return None
    rows = _Rows(family, columns, own.eta(columns))
    if (near := _nearest(rows, *found)) is None:
        return None
    vee, step, jacobian, values = near
    if not (weight := rows.weight(values, errors)) > _LEAST_WEIGHT:
        return None
    cov = covariance.estimate(errors, family, rows.eta, jacobian, df_resid)
    return Rival(vee.coefs, vee.free, vee.lift, step, cov, weight) if cov.trace() > 0 else None


def _nearest(
    rows: _Rows, vee: Predictor, rounds_off: Array
) -> tuple[Predictor, Array, Array, Array] | None:
    """The best V with that vertex, the step that moves it, its Jacobian, and its values then."""
    form, columns = vee.form, rows.columns
    covariates = vee.scale * vee.basis.whitened(columns)[form.first_covariate :]
    level = np.full(len(rows.eta), vee.offset)
    slope, *rest = rows.step(level, np.vstack([vee.eta(columns) - level, covariates]))
    if not slope > 0:
        return None
    coefs = vee.coefs.copy()
    coefs[: form.n_pairs] *= slope * slope
    coefs[form.n_curve :] = rest
    vee = with_all_directions(replace(vee, coefs=coefs), columns)
    if not vee.lift:  # the vertex is far from the rows
        return None
    values, jacobian = vee.gradient(columns)
    still_pointed = linalg.null_space((rounds_off @ vee.free)[None])
    step = still_pointed @ rows.step(values, still_pointed.T @ jacobian)
    return vee, step, jacobian, values + step @ jacobian
