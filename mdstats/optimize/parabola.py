"""The best parabola, towards which a root with a constant axis can rise without end."""

from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.guesses import quadratic_guesses
from mdstats.optimize.minima import descend, ranked
from mdstats.optimize.problem import Problem
from mdstats.optimize.starts import starts_near
from mdstats.predictor.coordinates import free_trend_coordinates

_STEPS = 30
_SLIGHT_BEND = 1e-3  # on the whitened scale


class Parabola(NamedTuple):
    loss: float
    params: Array  # far along the path to it
    diverging: Array


def best_parabola(problem: Problem) -> Parabola | None:
    """``None`` unless every quadratic that bends the root's way is a limit of the model."""
    structure, data = problem.basis.structure, problem.data
    if not (structure.raised and structure.groups[0].constant) or structure.mixed or structure.tied:
        return None
    system, rng = free_trend_coordinates(structure), np.random.default_rng(0)
    guesses = quadratic_guesses(structure, data, 1 if structure.convex else 4, rng)
    theta = system.from_finite(starts_near(structure, system, guesses, rng))
    # The sharpness is 0. So is a lopsided curve's trend, which its covariate carries.
    held = np.arange(theta.shape[1]) < (1 if structure.bend_range is None else 2)
    best = ranked(descend(structure, data, system, theta * ~held, held, iterations=_STEPS), data)[0]
    # A straight axis is the limit of bent ones, whose parameters diverge.
    coefs, (rows, columns) = best.coefs.copy(), data.form.pairs
    coefs[np.flatnonzero((rows == columns) & (rows > 0))] += _SLIGHT_BEND
    reading = problem.to_parameters.read(coefs[None])
    return Parabola(best.loss, reading.params[0], reading.diverging[0])
