"""The search for the global optimum of least squares, on rows that are few enough.

1. Solve the relaxed model, which has a constant axis of each kind. With one-variable axes that are
   orthogonal or have estimated correlations, its ``P`` range over a convex set, and the loss is
   convex in ``P`` for an outcome that is not negative. One start finds the optimum, and the
   gradient certifies it. An outer intercept takes one start at each of three heights of the root.
2. If the model itself or one of its limits reaches that ``P``, it is the answer.
3. Otherwise the relaxed loss is a lower bound. Search the model's own coordinates from starts that
   share out the spare constant in different ways, in rounds, until several starts agree.
4. If a lone real axis can pass through 0 inside the data, try the gaps between rows too.

``docs/algorithm.md`` tells the whole method.
"""

import numpy as np
from numpy.random import Generator

from mdstats.optimize import arches, hyperbolas
from mdstats.optimize.minima import Minimum, Search, distinct, improves, ranked, summed_up
from mdstats.optimize.multistart import search_model, without_imaginary
from mdstats.optimize.relaxation import certified, relax
from mdstats.optimize.valleys import Valleys
from mdstats.optimize.vees import crossed
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.structure import Structure

_VEE_AIC = 8.0  # a V this much worse than the best may still lead to a better U


def search(structure: Structure, data: WhitenedData, visited: Valleys) -> Search:
    """If some valleys were ``visited``, there are fewer starts, and a scan may find nothing."""
    if hyperbolas.applies(structure):
        return summed_up(hyperbolas.search_hyperbolas(structure, data, visited), data)
    if arches.applies(structure):
        return summed_up(arches.search_arches(structure, data, visited), data)
    rng = np.random.default_rng(0)
    found, proved, settled = _smooth_minima(structure, data, rng, visited.least < np.inf)
    if not settled:
        found += crossed(structure, data, ranked(found, data)[0], rng, _VEE_AIC)
    return summed_up(found, data, proved)


def has_relaxation(structure: Structure) -> bool:
    """Whether the relaxed model could settle anything, or give better starts than guesses do."""
    real = structure.groups[0]
    if structure.tied or structure.mixed:
        return not structure.tied
    if structure.can_cross and not real.constant:  # one axis alone is a line or a V
        return structure.convex
    return real.corr is None or not structure.raised


def _smooth_minima(
    structure: Structure, data: WhitenedData, rng: Generator, briefly: bool
) -> tuple[list[Minimum], bool, bool]:
    """The ends of the starts, whether the best is proved, and whether it needs no more search."""
    if not has_relaxation(structure):
        found = search_model(structure, data, [], rng, briefly)
        if ranked(found, data)[0].loss == np.inf:
            found = without_imaginary(structure, data, rng)
        return found, False, structure.tied
    relaxed = relax(structure, data, rng, briefly)
    bound = relaxed[0]
    proved = certified(structure, data, bound)
    found = [end for end in relaxed if end.in_model]
    if bound.in_model and bound.converged:
        return found, proved, proved or len(relaxed) == 1
    found += search_model(structure, data, distinct(relaxed, data), rng, briefly)
    reached = structure.convex and not improves(bound, ranked(found, data)[0], data)
    return found, proved and reached, reached and not structure.raised
