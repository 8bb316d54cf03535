"""Rounds of starts in the model's own charts, when its relaxation does not settle the matter."""

from itertools import product

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.predictor import coordinates
from mdstats.optimize.minima import (
    MOST_ROUNDS,
    Minimum,
    descend,
    fresh_starts,
    in_rounds,
    nudged_inside,
    ranked,
    round_size,
    tolerance,
)
from mdstats.predictor.coordinates import Coordinates
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.optimize.starts import starts_near, quadratic_guesses
from mdstats.predictor.structure import Structure


def search_model(
    structure: Structure, data: WhitenedData, relaxed: list[Minimum], rng: Generator
) -> list[Minimum]:
    bounded = bool(relaxed) and structure.convex and relaxed[0].converged
    enough = relaxed[0].loss + tolerance(relaxed[0].loss, data) if bounded else -np.inf
    own = _model_systems(structure)
    planned = sum(len(rows.levels) for rows in own[0].rows) * min(structure.sign_patterns, 4)
    count = max(round_size(structure) // len(own), min(planned + 2, 100 // len(own)), 4)

    def run(number: int, best: float) -> list[Minimum]:
        found: list[Minimum] = []
        for system in own:
            sources = _sources(structure, data, relaxed, count, rng)
            theta = fresh_starts(structure, data, system, sources, rng, number * count)
            ends = descend(structure, data, system, theta, best=best, enough=enough)
            found += ends + _on_face(structure, data, ranked(ends, data)[0])
            best = min(best, *(minimum.loss for minimum in found))
        return found

    if bounded and relaxed[0].settled.inside:
        theta = own[0].from_finite(starts_near(structure, own[0], relaxed[0].coefs[None], rng))
        theta = nudged_inside(structure, data, own[0], theta[0])
        found = descend(structure, data, own[0], theta, iterations=20)
        if found[0].converged and found[0].loss <= enough:
            return found
    # Starts for a lone real axis disagree mostly by landing in gaps, which have their own search.
    rounds = 2 if structure.can_cross else MOST_ROUNDS
    return in_rounds(run, data, enough, rounds)


def with_signs_flipped(
    structure: Structure, data: WhitenedData, found: list[Minimum], rng: Generator
) -> list[Minimum]:
    """Under fixed correlations, negate one axis's slope at a time for as long as that helps."""
    if structure.sign_patterns == 1:
        return found
    own, form = _model_systems(structure), structure.form
    linked = [s for g in structure.groups if not g.orthogonal and g.corr for s in g.scores]
    takers = max(sum(len(rows.levels) for rows in own[0].rows), 1)
    for _ in linked:
        best = ranked(found, data)[0]
        starts = []
        system = best.system if best.system in own else own[0]
        for score in linked:
            source = best.coefs.copy()
            crossing = (form.pairs[0] != 0) & ((form.pairs == score).sum(axis=0) == 1)
            source[np.flatnonzero(crossing)] *= -1
            starts.append(fresh_starts(structure, data, system, np.tile(source, (takers, 1)), rng))
        ends = descend(structure, data, system, np.concatenate(starts), best=best.loss)
        found = found + ends + _on_face(structure, data, ranked(ends, data)[0])
        if ranked(found, data)[0].loss >= best.loss - tolerance(best.loss, data):
            break
    return found


def _model_systems(structure: Structure) -> list[Coordinates]:
    pivots = (
        list(product(*map(coordinates.pivot_choices, structure.groups))) if structure.mixed else []
    )
    paired = [coordinates.paired_coordinates(structure, pair) for pair in pivots]
    return paired or [coordinates.finite_coordinates(structure)]


def _sources(
    structure: Structure, data: WhitenedData, relaxed: list[Minimum], count: int, rng: Generator
) -> Array:
    """What each start is made from: the relaxed minima, and fresh guesses if those may mislead."""
    if relaxed and structure.convex and len(relaxed) == 1:
        return np.repeat(relaxed[0].coefs[None], count, axis=0)
    sources = rng.permutation(quadratic_guesses(structure, data, count, rng))
    if relaxed:
        order = [0, 0, 1, 0, 2, 1]
        for index in range(count * 2 // 3):
            sources[index] = relaxed[order[index % len(order)] % len(relaxed)].coefs
    return sources


def _on_face(structure: Structure, data: WhitenedData, near: Minimum) -> list[Minimum]:
    """Finish a limit in which more intercepts may diverge than the two that its chart pairs."""
    system = near.system
    levels = sum(len(rows.levels) for rows in system.rows)
    if not system.pivots or levels < 3 or structure.tied or near.loss == np.inf:
        return []
    if near.converged and abs(near.theta[0]) > 1e-3:
        return []
    face = coordinates.relaxed_coordinates(structure)
    theta = np.concatenate([np.zeros(face.size), near.theta[system.size :]])
    theta[: len(face.linear)] = near.coefs[list(face.linear)]
    held = np.zeros(len(theta), dtype=bool)
    for old, new in zip(system.rows, face.rows, strict=True):
        if len(old.slopes) != len(new.slopes):
            return []
        held[new.slopes] = np.isin(old.slopes, system.scaled)
        theta[new.slopes] = near.theta[old.slopes] * ~held[new.slopes]
    found = descend(structure, data, face, nudged_inside(structure, data, face, theta), held)
    return [end for end in found if end.in_model]


def without_imaginary(structure: Structure, data: WhitenedData, rng: Generator) -> list[Minimum]:
    """At a row where the real axes must be 0, any imaginary slope would make ``f`` negative."""
    system = coordinates.finite_coordinates(structure)
    guesses = quadratic_guesses(structure, data, round_size(structure), rng)
    theta = starts_near(structure, system, guesses, rng)
    imaginary = system.imaginary_mask(theta.shape[1])
    return descend(structure, data, system, theta * ~imaginary, imaginary)
