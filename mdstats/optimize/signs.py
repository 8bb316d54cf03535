"""Minima that differ only in the signs of the groups on one axis."""

import numpy as np
from numpy.random import Generator

from mdstats.optimize.minima import Minimum, descend, improves, ranked
from mdstats.optimize.multistart import model_systems, most_steps
from mdstats.optimize.starts import fresh_starts
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.sign_groups import SignGroups
from mdstats.predictor.structure import Structure

_MOST_FLIPPED = 12  # groups tried in one batch


def with_groups_flipped(
    structure: Structure,
    data: WhitenedData,
    found: list[Minimum],
    groups: list[SignGroups],
    rng: Generator,
) -> list[Minimum]:
    """Where the axis is correlated with another, each group's sign has a minimum of its own."""
    linked = [each for each in groups if not each.symmetric(structure)]

    steps = most_steps(structure)
    flips = [(each, 1 - 2 * one) for each in linked for one in np.eye(len(each.bases))]
    for _ in flips[:_MOST_FLIPPED]:
        best, own = ranked(found, data)[0], model_systems(structure)
        system = best.system if best.system in own else own[0]
        chosen = [flips[place] for place in rng.permutation(len(flips))[:_MOST_FLIPPED]]
        sources = np.array([each.negated(structure, best.plain, signs) for each, signs in chosen])
        theta = fresh_starts(structure, data, system, sources, rng, varied=False)
        found = found + descend(structure, data, system, theta, best=best.loss, iterations=steps)
        if not improves(ranked(found, data)[0], best, data):
            break
    return found


def aligned(data: WhitenedData, best: Minimum, groups: list[SignGroups], rng: Generator) -> Minimum:
    """The same fit with the groups of each axis pointing one way, where their signs are free."""
    structure, source = best.structure, best.plain
    for each in groups:
        if each.symmetric(structure) and (signs := each.alignment(structure, source)).min() < 0:
            source = each.negated(structure, source, signs)
    if np.array_equal(source, best.plain):
        return best
    ends = []
    for system in dict.fromkeys([best.system, *model_systems(structure)]):
        theta = fresh_starts(structure, data, system, source[None], rng, gently=True)
        ends += [end for end in descend(structure, data, system, theta) if end.in_model]
        if ends and not improves(best, ranked(ends, data)[0], data):
            return ranked(ends, data)[0]
    return best
