"""Profile likelihoods of single parameters."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from mdstats.blocks import one_thread
from mdstats.fit.covariance import critical_value, inverse
from mdstats.fit.fitted import Fit
from mdstats.inference.inversion import WarmStarts, confidence_limit
from mdstats.optimize.restricted import ChartProfile, NaturalProfile, natural_profile

_LONG = 30.0


def variance_ratio(fit: Fit, gradient: np.ndarray) -> float:
    """Of the fit's covariance type to the likelihood's own, for an estimate with this gradient."""
    if not fit.errors.robust:
        return 1.0
    plain = fit.scale * gradient @ inverse(fit.solution.curvature) @ gradient
    return float(gradient @ fit.cov @ gradient / plain) if plain > 0 else 1.0


def signed_root(fit: Fit, ssr: float, ratio: float) -> float:
    """The t value of a restricted fit, as R's ``profile.nls`` has it."""
    return float(np.sqrt(np.maximum(ssr - fit.solution.deviance, 0.0) / (fit.scale * ratio)))


def _profile(
    fit: Fit, position: int, accepted: float = 0.0
) -> tuple[Callable[[float], float], float]:
    """The t value as a function of the change in a parameter, and a standard error to step by.

    A value under ``accepted`` may be overstated, which saves time where only a limit is wanted.
    """
    model, solution = fit.model, fit.solution
    problem, ratio = model.problem, variance_ratio(fit, solution.sensitivity[position])
    profile: ChartProfile | NaturalProfile
    # The paper's own parameters follow a slope through 0, but cannot hold a limit.
    if solution.edges.status == "limit" or position >= model.specification.spans[-1].start:
        scale = fit.optimum.scale
        profile = ChartProfile(problem, fit.optimum, position)
    else:
        scale, profile = 1.0, natural_profile(model.in_paper_terms, solution.params, position)

    def stride(change: float) -> float:
        return float(0.4 * abs(solution.params[position] + change) + 0.2 * solution.units[position])

    unit = problem.ssr_unit * scale**2
    low = (solution.deviance + accepted**2 * fit.scale * ratio) / unit
    starts = WarmStarts(profile.start, partial(profile.least_loss, low=low), stride)
    return lambda change: signed_root(fit, unit * starts.loss(change), ratio), fit.bse[position]


def _room(fit: Fit, position: int) -> tuple[float, float]:
    """How far down and up a parameter can go."""
    specification, value = fit.model.specification, fit.solution.params[position]
    if position in range(specification.spans[-2].start, specification.spans[-2].stop):
        return 1 + value, 1 - value
    if any(position in group for group in specification.constant_positions.values()):
        return value, np.inf
    return np.inf, np.inf


@one_thread()
def profile_intervals(fit: Fit, alpha: float) -> np.ndarray:
    critical = critical_value(alpha, fit.df_tests)
    params = fit.solution.params
    intervals = np.where(fit.regular, params, np.nan)[:, None].repeat(2, axis=1)
    for position in np.flatnonzero((fit.bse > 0) & (not fit.exact)).tolist():
        statistic, step = _profile(fit, position, 0.95 * critical)
        intervals[position] += [
            _limit(fit, position, statistic, side * step, critical) for side in (-1, 1)
        ]
        # Negating an axis changes nothing, so a slope that can reach 0 has a symmetric interval.
        inner = int(params[position] < 0)
        on_axis = position < fit.model.specification.spans[-2].start
        if (
            on_axis
            and np.isnan(intervals[position, inner])
            and statistic(-0.95 * params[position]) < critical
        ):
            intervals[position, inner] = -intervals[position, 1 - inner]
    return intervals


def _limit(
    fit: Fit, position: int, statistic: Callable[[float], float], step: float, critical: float
) -> float:
    value, far = fit.solution.params[position], np.inf
    if position < fit.model.specification.spans[-2].start:
        # An axis this long is within a thousandth of its limit, so the profile rises no further.
        far = max(_LONG * fit.solution.units[position], 1.5 * abs(value)) - np.sign(step) * value
    return confidence_limit(statistic, step, critical, _room(fit, position)[int(step > 0)], far)


@one_thread()
def profile_curve(fit: Fit, name: str, alpha: float = 0.05, points: int = 12) -> pd.DataFrame:
    """The signed t value at values around a parameter's estimate, out past its interval."""
    if name not in fit.model.names:
        raise ValueError(f"{name!r} is not a parameter; the model has {', '.join(fit.model.names)}")
    position = fit.model.names.index(name)
    if not fit.bse[position] > 0 or fit.exact:
        raise ValueError(f"{name} has no standard error, so it has no profile; choose another")
    statistic, step = _profile(fit, position)
    critical, found = critical_value(alpha / 5, fit.df_tests), {0.0: 0.0}
    for sign in (-1, 1):
        reach = np.fmin(abs(_limit(fit, position, statistic, sign * step, critical)), 12 * step)
        for change in sign * np.linspace(0, reach, points + 1)[1:]:
            found[change] = sign * statistic(change)
    changes = np.array(sorted(found))
    values = fit.solution.params[position] + changes
    return pd.DataFrame({name: values, "t": [found[change] for change in changes]})
