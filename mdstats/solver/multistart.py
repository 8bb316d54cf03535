"""Rounds of starts in the model's own charts, when its relaxation does not settle the matter."""

from itertools import product

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.solver import charts
from mdstats.solver.candidates import (
    MOST_ROUNDS,
    Candidate,
    descend,
    fresh_starts,
    in_rounds,
    nudged_inside,
    ranked,
    round_size,
    tolerance,
)
from mdstats.solver.charts import Chart
from mdstats.solver.data import Data
from mdstats.solver.starts import chart_starts, quadratic_guesses
from mdstats.solver.structure import Structure


def search_model(
    structure: Structure, data: Data, relaxed: list[Candidate], rng: Generator
) -> list[Candidate]:
    bounded = bool(relaxed) and structure.convex and relaxed[0].converged
    enough = relaxed[0].loss + tolerance(relaxed[0].loss, data) if bounded else -np.inf
    own = _model_charts(structure)
    planned = sum(len(rows.levels) for rows in own[0].rows) * min(structure.sign_patterns, 4)
    count = max(round_size(structure) // len(own), min(planned + 2, 100 // len(own)), 4)

    def run(number: int, best: float) -> list[Candidate]:
        found: list[Candidate] = []
        for chart in own:
            sources = _sources(structure, data, relaxed, count, rng)
            theta = fresh_starts(structure, data, chart, sources, rng, number * count)
            ends = descend(structure, data, chart, theta, best=best, enough=enough)
            found += ends + _on_face(structure, data, ranked(ends, data)[0])
            best = min(best, *(candidate.loss for candidate in found))
        return found

    if bounded and relaxed[0].settled.inside:
        theta = own[0].from_finite(chart_starts(structure, own[0], relaxed[0].coefs[None], rng))
        theta = nudged_inside(structure, data, own[0], theta[0])
        found = descend(structure, data, own[0], theta, iterations=20)
        if found[0].converged and found[0].loss <= enough:
            return found
    # Starts for a lone real axis disagree mostly by landing in gaps, which have their own search.
    rounds = 2 if structure.can_cross else MOST_ROUNDS
    return in_rounds(run, data, enough, rounds)


def with_signs_flipped(
    structure: Structure, data: Data, found: list[Candidate], rng: Generator
) -> list[Candidate]:
    """Under fixed correlations, negate one axis's slope at a time for as long as that helps."""
    if structure.sign_patterns == 1:
        return found
    own, form = _model_charts(structure), structure.form
    linked = [s for g in structure.groups if not g.orthogonal and g.corr for s in g.scores]
    takers = max(sum(len(rows.levels) for rows in own[0].rows), 1)
    for _ in linked:
        best = ranked(found, data)[0]
        starts = []
        chart = best.chart if best.chart in own else own[0]
        for score in linked:
            source = best.coefs.copy()
            crossing = (form.pairs[0] != 0) & ((form.pairs == score).sum(axis=0) == 1)
            source[np.flatnonzero(crossing)] *= -1
            starts.append(fresh_starts(structure, data, chart, np.tile(source, (takers, 1)), rng))
        ends = descend(structure, data, chart, np.concatenate(starts), best=best.loss)
        found = found + ends + _on_face(structure, data, ranked(ends, data)[0])
        if ranked(found, data)[0].loss >= best.loss - tolerance(best.loss, data):
            break
    return found


def _model_charts(structure: Structure) -> list[Chart]:
    pivots = list(product(*map(charts.pivot_choices, structure.groups))) if structure.mixed else []
    paired = [charts.paired_chart(structure, pair) for pair in pivots]
    return paired or [charts.finite_chart(structure)]


def _sources(
    structure: Structure, data: Data, relaxed: list[Candidate], count: int, rng: Generator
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


def _on_face(structure: Structure, data: Data, near: Candidate) -> list[Candidate]:
    """Finish a limit in which more intercepts may diverge than the two that its chart pairs."""
    chart = near.chart
    levels = sum(len(rows.levels) for rows in chart.rows)
    if not chart.pivots or levels < 3 or structure.tied or near.loss == np.inf:
        return []
    if near.converged and abs(near.theta[0]) > 1e-3:
        return []
    face = charts.relaxed_chart(structure)
    theta = np.concatenate([np.zeros(face.size), near.theta[chart.size :]])
    theta[: len(face.linear)] = near.coefs[list(face.linear)]
    held = np.zeros(len(theta), dtype=bool)
    for old, new in zip(chart.rows, face.rows, strict=True):
        if len(old.slopes) != len(new.slopes):
            return []
        held[new.slopes] = np.isin(old.slopes, chart.scaled)
        theta[new.slopes] = near.theta[old.slopes] * ~held[new.slopes]
    found = descend(structure, data, face, nudged_inside(structure, data, face, theta), held)
    return [end for end in found if end.in_model]


def without_imaginary(structure: Structure, data: Data, rng: Generator) -> list[Candidate]:
    """At a row where the real axes must be 0, any imaginary slope would make ``f`` negative."""
    chart = charts.finite_chart(structure)
    guesses = quadratic_guesses(structure, data, round_size(structure), rng)
    theta = chart_starts(structure, chart, guesses, rng)
    imaginary = chart.imaginary_mask(theta.shape[1])
    return descend(structure, data, chart, theta * ~imaginary, imaginary)
