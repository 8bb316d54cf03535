"""Profile likelihoods of single parameters."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from mdstats.blocks import one_thread
from mdstats.covariance import critical_value, inverse
from mdstats.fitted import Fit
from mdstats.inference.limits import WarmStarts, confidence_limit
from mdstats.solver.constrained import ChartProfile, NaturalProfile, natural_profile


def variance_ratio(fit: Fit, gradient: np.ndarray) -> float:
    """Of the fit's covariance type to the likelihood's own, for an estimate with this gradient."""
    if not fit.errors.robust:
        return 1.0
    plain = fit.scale * gradient @ inverse(fit.solution.curvature) @ gradient
    return float(gradient @ fit.cov @ gradient / plain) if plain > 0 else 1.0


def signed_root(fit: Fit, ssr: float, ratio: float) -> float:
    """The t value of a restricted fit, as R's ``profile.nls`` has it."""
    return float(np.sqrt(np.maximum(ssr - fit.solution.ssr, 0.0) / (fit.scale * ratio)))


def _profile(fit: Fit, position: int) -> tuple[Callable[[float], float], float]:
    """The t value as a function of the change in a parameter, and a standard error to step by."""
    study, solution = fit.study, fit.solution
    problem, ratio = study.problem, variance_ratio(fit, solution.sensitivity[position])
    profile: ChartProfile | NaturalProfile
    # The paper's own parameters follow a slope through 0, but cannot hold a limit.
    if solution.edges.status == "limit" or position >= study.specification.spans[-1].start:
        scale = fit.optimum.scale
        profile = ChartProfile(problem, fit.optimum, position)
    else:
        scale, profile = 1.0, natural_profile(study.natural, solution.params, position)
    starts, unit = WarmStarts(profile.start, profile.least_loss), problem.ssr_unit * scale**2
    return lambda change: signed_root(fit, unit * starts.loss(change), ratio), fit.bse[position]


def _room(fit: Fit, position: int) -> tuple[float, float]:
    """How far down and up a parameter can go."""
    specification, value = fit.study.specification, fit.solution.params[position]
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
        statistic, step = _profile(fit, position)
        down, up = _room(fit, position)
        intervals[position, 0] += confidence_limit(statistic, -step, critical, down)
        intervals[position, 1] += confidence_limit(statistic, step, critical, up)
    return intervals


@one_thread()
def profile_curve(fit: Fit, name: str, alpha: float = 0.05, points: int = 12) -> pd.DataFrame:
    """The signed t value at values around a parameter's estimate, out past its interval."""
    if name not in fit.study.names:
        raise ValueError(f"{name!r} is not a parameter; the model has {', '.join(fit.study.names)}")
    position = fit.study.names.index(name)
    if not fit.bse[position] > 0 or fit.exact:
        raise ValueError(f"{name} has no standard error, so it has no profile; choose another")
    statistic, step = _profile(fit, position)
    critical, found = critical_value(alpha / 5, fit.df_tests), {0.0: 0.0}
    for sign, room in zip((-1, 1), _room(fit, position), strict=True):
        reach = min(abs(confidence_limit(statistic, sign * step, critical, room)), 12 * step)
        for change in sign * np.linspace(0, reach, points + 1)[1:]:
            found[change] = sign * statistic(change)
    changes = np.array(sorted(found))
    values = fit.solution.params[position] + changes
    return pd.DataFrame({name: values, "t": [found[change] for change in changes]})
