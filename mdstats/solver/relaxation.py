"""The model with a constant axis of each kind added, whose optimum can often be proved."""

import numpy as np
from numpy.random import Generator

from mdstats.solver import charts
from mdstats.solver.candidates import (
    Candidate,
    descend,
    fresh_starts,
    in_rounds,
    ranked,
    round_size,
    tolerance,
)
from mdstats.solver.data import Data
from mdstats.solver.starts import quadratic_guesses
from mdstats.solver.structure import Structure


def relax(structure: Structure, data: Data, rng: Generator) -> list[Candidate]:
    chart = charts.relaxed_chart(structure)

    def run(count: int, first: int, best: float) -> list[Candidate]:
        guesses = quadratic_guesses(structure, data, count, rng)
        theta = fresh_starts(structure, data, chart, guesses, rng, first)
        return descend(structure, data, chart, theta, best=best)

    found = run(1, 0, np.inf) if structure.convex else []
    if not found or not _plainly_convex(data, found[0]):
        count = round_size(structure)
        found += in_rounds(lambda number, best: run(count, number * count, best), data)
    return ranked(found, data)


def _plainly_convex(data: Data, candidate: Candidate) -> bool:
    """Whether neither negative outcomes nor covariates are likely to have made other minima."""
    covariates, rest = data.covariates, data.outcome
    if len(covariates):
        rest = rest - candidate.coefs[data.form.n_inside :] @ covariates
        inside = data.columns[: data.form.first_covariate]
        if np.square(covariates @ inside.T / data.n_rows).sum(axis=0).max() > 0.8:
            return False
    return candidate.converged and (rest.min() >= 0 or candidate.lowest > 0.1)


def certified(structure: Structure, data: Data, relaxed: Candidate) -> bool:
    """A stationary point of a convex problem is global if no added square lowers the loss."""
    form = data.form
    if not (structure.convex and relaxed.converged and len(relaxed.coefs) == form.n_inside):
        return False
    if data.outcome.min() < 0 or (structure.mixed and not relaxed.chart.linear):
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
