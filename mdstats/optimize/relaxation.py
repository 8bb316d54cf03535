"""The model with a constant axis of each kind added, whose optimum can often be proved."""

import numpy as np
from numpy.random import Generator

from mdstats.optimize.guesses import HEIGHTS, quadratic_guesses
from mdstats.optimize.minima import Minimum, descend, ranked, tolerance
from mdstats.optimize.multistart import in_rounds, most_steps, round_size
from mdstats.optimize.starts import fresh_starts
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor import coordinates
from mdstats.predictor.structure import Structure

_WELL_CLEAR = 0.1  # of the wall, for the least radicand
_IMITATED = 0.8  # the share of an axis's column that the covariates explain


def relax(
    structure: Structure, data: WhitenedData, rng: Generator, briefly: bool = False
) -> list[Minimum]:
    """Best first. If ``briefly``, from the first batch of starts alone."""
    system = coordinates.relaxed_coordinates(structure)

    def run(count: int, first: int, best: float, varied: bool = True) -> list[Minimum]:
        guesses = quadratic_guesses(structure, data, count, rng, varied)
        theta = fresh_starts(structure, data, system, guesses, rng, first, varied)
        return descend(structure, data, system, theta, best=best, iterations=most_steps(structure))

    # At any one height of the root the problem is as convex as without an outer intercept.
    found = (
        run(len(HEIGHTS) if structure.raised else 1, 0, np.inf, False) if structure.convex else []
    )
    if briefly:
        return ranked(found or run(round_size(structure, data), 0, np.inf), data)
    if not found or not _plainly_convex(structure, data, ranked(found, data)[0]):
        found += in_rounds(run, data, round_size(structure, data))
    return ranked(found, data)


def _plainly_convex(structure: Structure, data: WhitenedData, minimum: Minimum) -> bool:
    """Whether neither negative outcomes nor covariates are likely to have made other minima."""
    form = data.form
    covariates, rest = data.covariates, data.outcome
    if len(covariates):
        rest = rest - minimum.plain[form.n_inside :] @ covariates
        inside, others = (
            data.columns[: form.first_covariate],
            covariates[structure.outer_intercept :],
        )
        weighted = others if data.weights is None else others * data.weights
        if np.square(weighted @ inside.T / data.n_rows).sum(axis=0).max(initial=0.0) > _IMITATED:
            return False
    clear = minimum.lowest > _WELL_CLEAR or (form.sign * rest).min() >= 0
    return minimum.converged and clear


def certified(structure: Structure, data: WhitenedData, relaxed: Minimum) -> bool:
    """A stationary point of a convex problem is global if no added square lowers the loss."""
    form = data.form
    if not (structure.convex and relaxed.converged and len(relaxed.coefs) == form.n_inside):
        return False
    if data.exact is not None or data.outcome.min() < 0:
        return False
    if structure.mixed and not relaxed.system.linear:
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
