"""The best parabola, towards which a root with a constant axis can rise without end."""

from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.minima import ranked
from mdstats.optimize.multistart import parabolas
from mdstats.optimize.problem import Problem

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
    # A lopsided curve's trend, the coordinate after the sharpness, is left to its covariate.
    zeros = [0 if structure.bend_range is None else 1]
    best = ranked(parabolas(structure, data, np.random.default_rng(0), zeros, _STEPS), data)[0]
    # A straight axis is the limit of bent ones, whose parameters diverge.
    coefs, (rows, columns) = best.coefs.copy(), data.form.pairs
    coefs[np.flatnonzero((rows == columns) & (rows > 0))] += _SLIGHT_BEND
    reading = problem.to_parameters.read(coefs[None])
    return Parabola(best.loss, reading.params[0], reading.diverging[0])
