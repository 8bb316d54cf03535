"""The model with a constant axis of each kind added, whose optimum can often be proved."""

import numpy as np
from numpy.random import Generator

from mdstats.predictor import coordinates
from mdstats.optimize.minima import (
    Minimum,
    descend,
    fresh_starts,
    in_rounds,
    ranked,
    round_size,
    tolerance,
)
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.optimize.starts import quadratic_guesses
from mdstats.predictor.structure import Structure


def relax(structure: Structure, data: WhitenedData, rng: Generator) -> list[Minimum]:
    system = coordinates.relaxed_coordinates(structure)

    def run(count: int, first: int, best: float) -> list[Minimum]:
        guesses = quadratic_guesses(structure, data, count, rng)
        theta = fresh_starts(structure, data, system, guesses, rng, first)
        return descend(structure, data, system, theta, best=best)

    found = run(1, 0, np.inf) if structure.convex else []
    if not found or not _plainly_convex(data, found[0]):
        count = round_size(structure)
        found += in_rounds(lambda number, best: run(count, number * count, best), data)
    return ranked(found, data)


def _plainly_convex(data: WhitenedData, minimum: Minimum) -> bool:
    """Whether neither negative outcomes nor covariates are likely to have made other minima."""
    covariates, rest = data.covariates, data.outcome
    if len(covariates):
        rest = rest - minimum.coefs[data.form.n_inside :] @ covariates
        inside = data.columns[: data.form.first_covariate]
        if np.square(covariates @ inside.T / data.n_rows).sum(axis=0).max() > 0.8:
            return False
    return minimum.converged and (rest.min() >= 0 or minimum.lowest > 0.1)


def certified(structure: Structure, data: WhitenedData, relaxed: Minimum) -> bool:
    """A stationary point of a convex problem is global if no added square lowers the loss."""
    form = data.form
    if not (structure.convex and relaxed.converged and len(relaxed.coefs) == form.n_inside):
        return False
    if data.outcome.min() < 0 or (structure.mixed and not relaxed.system.linear):
        return False
    dual = form.matrix(relaxed.pull / form.multiplicity)
    least = 0.0
    for group in structure.groups:
        sets = [group.scores] if group.corr is None else [(score,) for score in group.scores]
        for scores in sets:
            index = np.array(scores if structure.mixed else (0, *scores), dtype=int)
            if len(index):
                least = min(least, np.linalg.eigvalsh(group.sign * dual[index][:, index])[0])
    return bool(least * least / data.n_rows <= tolerance(relaxed.loss, data))
