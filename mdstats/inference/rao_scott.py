"""Differences in deviance where the family's variance cannot be trusted.

Such a difference is then a weighted sum of chi-squares (Rao and Scott). The weights, or design
effects, are the robust variances along the directions tested, relative to the family's own.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from mdstats._typing import Array
from mdstats.families import Family
from mdstats.fit import covariance
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import ErrorModel
from mdstats.fit.fitted import Fit
from mdstats.least_squares import orthonormal

_NO_GAIN = 1e-9  # of the largest design effect
_AT_MEAN = 1e-4  # a saddlepoint so near 0 that its formula loses its digits
_INSIDE = 1 - 1e-12  # of the way to the poles of the cumulant function


def design_based(model: BoundModel, errors: ErrorModel) -> bool:
    """Whether there is no likelihood, only a survey's estimate of the population's."""
    return model.weight_kind == "sampling" or errors.kind == "survey"


def design_effects(
    errors: ErrorModel, family: Family, eta: Array, tested: Array, others: Array, count: int
) -> Array:
    """Of the ``count`` directions of ``tested`` farthest from ``others``, for a dispersion of 1.

    An edge of the model may leave fewer directions. The rest then get the mean effect.
    """
    columns = np.concatenate([tested, others])
    information = family.information(eta, columns)
    own, held = (
        orthonormal(part @ information @ part.T) @ part
        for part in np.split(np.eye(len(columns)), [len(tested)])
    )
    own -= own @ information @ held.T @ held
    own = (orthonormal(own @ information @ own.T, np.ones(len(own))) @ own)[::-1][:count]
    if not len(own):
        return np.full(count, family.dispersion(eta, family.nobs - len(held)))
    # As in a survey's variance, only the mean costs a degree of freedom.
    errors = replace(errors, kind="HC1" if errors.kind == "HC0" else errors.kind, observed=False)
    basis, df = np.concatenate([own, held]) @ columns, family.nobs - 1
    cov = covariance.estimate(errors, family, eta, basis, df)[: len(own), : len(own)]
    effects = np.maximum(np.linalg.eigvalsh(cov), 0.0)
    return np.append(effects, np.full(count - len(own), effects.mean()))


def effective_parameters(fit: Fit) -> float:
    """What the design-based AIC of Lumley and Scott counts. As in R, the level is left out."""
    eta, jacobian = fit.predictor.gradient(fit.model.design.columns)
    count = round(fit.df_model)
    if not count:
        return 0.0
    level = np.ones((fit.solution.rank - count, len(eta)))
    effects = design_effects(fit.errors, fit.model.family, eta, jacobian, level, count)
    return float(effects.sum() / (fit.scale or 1.0))


def tail(statistic: float, effects: Array, df_denom: float) -> float:
    """The chance that the weighted chi-squares, over a mean square, exceed ``statistic``.

    By Kuonen's saddlepoint approximation, and near the mean by Satterthwaite's.
    """
    if statistic <= _NO_GAIN * effects.max() or not effects.any():
        return float(statistic <= _NO_GAIN * effects.max())
    weights = np.append(effects, -statistic / df_denom) / effects.max()
    repeats = np.append(np.ones(len(effects)), df_denom)

    def slope(point: float) -> float:
        return float(repeats @ (weights / (1 - 2 * point * weights)))

    point = optimize.brentq(slope, _INSIDE / (2 * weights[-1]), _INSIDE / 2, maxiter=500)
    if abs(point) < _AT_MEAN:
        df = effects.sum() ** 2 / (effects @ effects)
        return float(special.fdtrc(df, df_denom, statistic / effects.sum()))
    root = np.sign(point) * np.sqrt(repeats @ np.log1p(-2 * point * weights))
    wald = point * np.sqrt(2 * repeats @ (weights / (1 - 2 * point * weights)) ** 2)
    return float(special.ndtr(-root - np.log(wald / root) / root))
