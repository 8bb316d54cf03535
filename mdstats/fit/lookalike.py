"""The curve that a fit is hard to tell from, and how likely it is beside the fit.

A rounded fit's lookalike is the nearest V, and a V's is rounded by one standard error. Both come
from regressions on the likelihood's quadratic expansion at the fit, with no search.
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
from mdstats.least_squares import RIDGE, ridge_solve
from mdstats.optimize import quantiles, with_directions
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.hedged import Lookalike
from mdstats.predictor.turn import Apex, find_apex

_LEAST_WEIGHT = 1e-3
_MANY_ROWS, _TRIAL_ROWS = 100_000, 10_000  # what a small share rules out, all the rows do
_PLACES = np.linspace(0.05, 0.95, 19)  # shares of the rows, at which a V's vertex is tried
_TOO_FAR = 2.0  # squared standard errors from the fit


class _Rows(NamedTuple):
    """With the fit's values there."""

    family: Family
    columns: Sequence[Array]
    eta: Array
    errors: ErrorModel

    def moments(self, start: Array | float, directions: Array) -> tuple[Array, Array]:
        """The normal equations of the step along ``directions`` from the values ``start``."""
        gram = self.family.information(self.eta, np.vstack([directions, self.eta - start]))
        scores = self.family.row_scores(self.eta, directions).sum(axis=1)
        return gram[:-1, :-1], gram[:-1, -1] + scores


class _Candidate(NamedTuple):
    predictor: Predictor
    step: Array
    jacobian: Array
    distance: float  # from the fit, in squared standard errors
    weight: float  # Akaike's


@one_thread()
def find_lookalike(
    own: Predictor,
    cov: Array,
    family: Family,
    columns: Sequence[Array],
    errors: ErrorModel,
    df_resid: float,
) -> Lookalike | None:
    """``None`` if the fit has no turn among the rows, or the data rule its lookalike out."""
    turn, many = find_apex(own), len(family.outcome) >= _MANY_ROWS
    if turn is None or own.unidentified.size or not (turn.rounding or own.lift):
        return None
    pointed = turn._replace(rounding=0.0)
    if turn.rounding and many and _is_ruled_out(pointed, family, columns):
        return None
    rows = _Rows(family, columns, own.eta(columns), errors)
    if not turn.rounding:
        best = _rounded(rows, turn, cov)
    elif many or not own.basis.structure.can_cross:
        best = _nearest(rows, pointed)
    else:
        best = _nearest(rows, _with_best_vertex(rows, pointed))
    if best is None or not best.weight > _LEAST_WEIGHT:
        return None
    other, cov = (
        best.predictor,
        covariance.estimate(errors, family, rows.eta, best.jacobian, df_resid),
    )
    lookalike = Lookalike(other.coefs, other.free, other.lift, best.step, cov, best.weight)
    return lookalike if cov.trace() > 0 else None


def _is_ruled_out(turn: Apex, family: Family, columns: Sequence[Array]) -> bool:
    chosen = np.random.default_rng(0).integers(len(family.outcome), size=_TRIAL_ROWS)
    some = [block[:, chosen] for block in columns]
    trial = _nearest(
        _Rows(family.take(chosen), some, turn.source.eta(some), ErrorModel("HC0")), turn
    )
    return trial is not None and trial.weight < _LEAST_WEIGHT**2


def _rounded(rows: _Rows, turn: Apex, cov: Array) -> _Candidate | None:
    gradient = turn.rounding_gradient(turn.source)
    if not (variance := gradient @ cov @ gradient) > 0:
        return None
    best = _nearest(rows, turn._replace(rounding=np.sqrt(variance)))
    if best and best.distance > _TOO_FAR:
        # Rows that are tied at the vertex rise with the square root of the rounding.
        return _nearest(rows, turn._replace(rounding=np.sqrt(variance) / best.distance))
    return best


def _with_best_vertex(rows: _Rows, turn: Apex) -> Apex:
    """A V fits best some way from a rounded turn if the rows are skewed or the curve lopsided."""
    own, form = turn.source, turn.source.form
    whitened = own.basis.whitened(rows.columns)
    score = form.loading_matrix(own.coefs[None])[0, 1] @ whitened[: form.loadings.shape[1]]
    # From both ends, so that negating the column changes nothing.
    low, high = (way * quantiles(way * score, _PLACES, rows.family.counts) for way in (1, -1))
    places = np.append(turn.vertex, (low + high[::-1]) / 2)
    covariates, vees = whitened[form.first_covariate :], form.sign * np.abs(score - places[:, None])
    (gram, moments), count = (
        rows.moments(own.offset, np.vstack([covariates, vees])),
        len(covariates),
    )
    shares = ridge_solve(gram[:count, :count], gram[count:, :count])
    squares = gram.diagonal()[count:] - (shares * gram[count:, :count]).sum(axis=1)
    gains = moments[count:] - shares @ moments[:count]
    gains /= np.sqrt(np.maximum(squares, RIDGE * gram.diagonal().max()))
    return turn._replace(vertex=places[[gains.argmax()]])


def _nearest(rows: _Rows, turn: Apex) -> _Candidate | None:
    """The best curve with that turn, and then the step that moves it but leaves it as round."""
    (family, columns, eta, errors), other, form = rows, turn.predictor(), turn.source.form
    covariates = other.scale * other.basis.whitened(columns)[form.first_covariate :]
    shape = np.vstack([other.eta(columns) - other.offset, covariates])
    slope, *rest = ridge_solve(*rows.moments(other.offset, shape))
    if not slope > 0:
        return None
    coefs = other.coefs.copy()
    coefs[: form.n_pairs] *= slope * slope
    coefs[form.n_curve :] = rest
    # In a plain root the other coefficients can do all that the sharpness does.
    moves = np.delete(np.eye(len(coefs)), slice(form.n_inside, form.n_curve), axis=1)
    other = with_directions(replace(other, coefs=coefs), columns, family.counts, moves)
    if not (other.lift or turn.rounding):  # the vertex is far from the rows
        return None
    values, jacobian = other.gradient(columns)
    as_round = linalg.null_space(turn.rounding_gradient(other)[None])
    step = as_round @ ridge_solve(*rows.moments(values, as_round.T @ jacobian))
    change = (values + step @ jacobian - eta)[None]
    variance = covariance.estimate(errors, family, eta, change, family.nobs - 1)[0, 0]
    if not 0 < variance < np.inf:
        return None
    dispersion = variance * family.information(eta, change)[0, 0]
    rise = max(family.deviance(eta + change[0]) - family.deviance(eta), 0.0) / dispersion
    return _Candidate(other, step, jacobian, 1 / variance, float(special.expit(-rise / 2)))
