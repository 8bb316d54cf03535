"""The search with an intercept outside the root.

The intercept and the root's height trade off along a long, curved valley, whose far end is a
limit: as the root rises and the intercept falls, the curve becomes a parabola. With the height
fixed the problem is the ordinary one, so a ladder of heights is solved in turn, and the best
rungs are freed. Each rung rescales the outcome so that its root is about 1.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from mdstats._typing import Array
from mdstats.optimize.minima import Minimum, Search, tolerance
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.optimize.newton import NEAR_WALL
from mdstats.optimize.subsample import search_through
from mdstats.optimize.search import persevere, refine
from mdstats.predictor.structure import Structure

# In standard deviations of the signal. The last is within 1e-6 of the parabola.
_HEIGHTS = (0.7, 1.4, 2.8, 4.2, 6.0, 15.0, 60.0, 1e3, 1e6)
_NEWTON_REACHES = 15.0
_CLOSE_AIC = 10.0


class Scaled(NamedTuple):
    """A search's outcome, on data whose outcome is ``(y - offset) / scale``."""

    outcome: Search
    data: WhitenedData
    offset: float
    scale: float
    endless: bool = False  # the outer intercept diverges

    @property
    def best(self) -> Minimum:
        return self.outcome.minima[0]

    @property
    def loss(self) -> float:
        return self.best.loss * self.scale**2

    def full_coefs(self, coefs: Array) -> Array:
        """Give an outer intercept that was held in the offset its place among the coefficients."""
        return np.insert(coefs, self.data.form.n_inside, 0.0, axis=0) if self.endless else coefs


def search_with_intercept(structure: Structure, data: WhitenedData, sample: WhitenedData) -> Scaled:
    """``data.outcome`` has mean 0."""
    inner = structure.without_outer_intercept()
    signal = _signal(sample)

    def raised(part: WhitenedData, height: float) -> WhitenedData:
        return replace(part, form=inner.form, outcome=part.outcome / (height * signal) + 1.0)

    def at(height: float) -> Scaled:
        own = raised(data, height)
        found = search_through(inner, own, own if sample is data else raised(sample, height))
        return Scaled(found, own, -height * signal, height * signal)

    def freed(rung: Scaled) -> Scaled:
        own = replace(rung.data, form=structure.form)
        # Progress is slow along the wall, but elsewhere slowness means drifting up the valley.
        close = data.n_rows * np.log(rung.loss / min(losses) if min(losses) else 1) < _CLOSE_AIC
        patient = close and rung.best.lowest < NEAR_WALL
        end = refine(structure, own, rung.best, iterations=400 if patient else 50)
        found = replace(rung.outcome, minima=[end], proved=False)
        return rung._replace(outcome=found, data=own)

    rungs = [at(height) for height in _HEIGHTS]
    losses = [rung.loss for rung in rungs]
    margin = tolerance(min(losses), data)
    ends = [freed(rung) for rung in rungs if rung.scale <= _NEWTON_REACHES * signal]
    place = int(np.argmin(losses[:-1]))
    unsettled = _HEIGHTS[place] > _NEWTON_REACHES or not ends[place].best.converged
    if place and unsettled and losses[place] < losses[-1] - 1e-3 * margin:
        bounds = 1 / _HEIGHTS[place + 1], 1 / _HEIGHTS[place - 1]
        options = {"xatol": 1e-4 * bounds[1]}
        inverse = minimize_scalar(lambda x: at(1 / x).loss, bounds=bounds, options=options).x
        ends.append(freed(at(1 / inverse)))
    best = min(ends, key=lambda end: end.loss - margin * end.best.converged)
    if losses[-1] < best.loss - (1e-3 * margin if best.best.converged else -margin):
        limit = rungs[-1]
        return limit._replace(outcome=replace(limit.outcome, proved=False), endless=True)
    return best._replace(outcome=persevere(best.data, best.outcome))


def _signal(data: WhitenedData) -> float:
    """The spread of what the axes' columns and their squares explain."""
    inside = data.columns[: data.form.first_covariate]
    design = np.concatenate([inside, inside * inside, data.covariates])
    root = np.ones(data.n_rows) if data.weights is None else np.sqrt(data.weights)
    solution = np.linalg.lstsq((design * root).T, data.outcome * root, rcond=1e-10)[0]
    explained = solution[: 2 * len(inside)] @ design[: 2 * len(inside)]
    return max(float(np.sqrt(np.cov(explained, aweights=data.weights))), 0.02)
