"""Minima that differ in signs: of slopes under a fixed correlation, and of groups on one axis."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.optimize.minima import Minimum, descend, improves, ranked
from mdstats.optimize.multistart import model_systems, on_face
from mdstats.optimize.starts import fresh_starts
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.sign_groups import SignGroups
from mdstats.predictor.structure import Structure

_MOST_FLIPPED = 12  # groups tried in one batch


def with_slopes_flipped(
    structure: Structure, data: WhitenedData, found: list[Minimum], rng: Generator
) -> list[Minimum]:
    """Under fixed correlations, negate one axis's slope at a time for as long as that helps."""
    if structure.sign_patterns == 1:
        return found
    pairs = structure.form.pairs
    linked = [s for g in structure.groups if not g.orthogonal and g.corr for s in g.scores]
    takers = max(sum(len(rows.levels) for rows in model_systems(structure)[0].rows), 1)

    def flipped(source: Array) -> list[Array]:
        copies = np.tile(source, (len(linked), takers, 1))
        for copy, score in zip(copies, linked, strict=True):
            copy[:, np.flatnonzero((pairs[0] != 0) & ((pairs == score).sum(axis=0) == 1))] *= -1
        return list(copies)

    return _while_it_helps(structure, data, found, flipped, len(linked), rng)


def with_groups_flipped(
    structure: Structure,
    data: WhitenedData,
    found: list[Minimum],
    groups: list[SignGroups],
    rng: Generator,
) -> list[Minimum]:
    """Where the axis is correlated with another, each group's sign has a minimum of its own."""
    linked = [each for each in groups if not each.symmetric(structure)]

    def flipped(source: Array) -> list[Array]:
        flips = [(each, 1 - 2 * one) for each in linked for one in np.eye(len(each.bases))]
        chosen = rng.permutation(len(flips))[:_MOST_FLIPPED]
        return [flips[i][0].negated(structure, source, flips[i][1])[None] for i in chosen]

    rounds = sum(len(each.bases) for each in linked)
    return _while_it_helps(structure, data, found, flipped, min(rounds, _MOST_FLIPPED), rng)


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


def _while_it_helps(
    structure: Structure,
    data: WhitenedData,
    found: list[Minimum],
    changed: Callable[[Array], list[Array]],
    rounds: int,
    rng: Generator,
) -> list[Minimum]:
    for _ in range(rounds):
        best, own = ranked(found, data)[0], model_systems(structure)
        system = best.system if best.system in own else own[0]
        theta = [fresh_starts(structure, data, system, each, rng) for each in changed(best.plain)]
        ends = descend(structure, data, system, np.concatenate(theta), best=best.loss)
        found = found + ends + on_face(structure, data, ranked(ends, data)[0])
        if not improves(ranked(found, data)[0], best, data):
            break
    return found
