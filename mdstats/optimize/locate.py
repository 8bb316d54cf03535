"""The global optimum of any family on any number of rows.

The search itself is always by least squares, on the family's working response, and on a miniature
if the rows are many. The minima that are in contention are finished under the family's own loss on
all rows. If the working response at the best of them tells another story, the search is made again.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.random import Generator

from mdstats.least_squares import regress
from mdstats.optimize import hyperbolas, miniature
from mdstats.optimize.bounds import within_bounds
from mdstats.optimize.creeping import STEPS, followed
from mdstats.optimize.guesses import quadratic_guesses
from mdstats.optimize.minima import (
    Minimum,
    Search,
    aic_point,
    carried_on,
    descend,
    distinct,
    improves,
)
from mdstats.optimize.multistart import search_model
from mdstats.optimize.newton import CLEAR_OF_WALL
from mdstats.optimize.problem import Problem, linearised_at
from mdstats.optimize.relaxation import certified, relax
from mdstats.optimize.search import has_relaxation, search
from mdstats.optimize.signs import aligned, with_groups_flipped
from mdstats.optimize.valleys import Valleys
from mdstats.optimize.vees import crossed
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.coordinates import finite_coordinates
from mdstats.predictor.structure import Structure

_MOST_CONTENDERS, _MOST_LINEARISATIONS = 4, 3
# How far behind a minimum may be and still win: in AIC points, and as a share of a sample's loss.
_CONTENTION_AIC, _SAMPLE_CONTENTION = 4.0, 0.02
_SAME_WEIGHTS = 0.15
_MOST_CROSSED_ROWS = 200_000
_VEE_AIC = 30.0  # a V that is further behind than this would have shown on the miniature
_FINISHING_STEPS = 60
_MUCH_SMALLER = 5  # times fewer rows, on which it pays to follow every contender to its end


def locate(problem: Problem) -> Search:
    return within_bounds(problem, _located)


def _located(problem: Problem) -> Search:
    structure, data = problem.basis.structure, problem.data
    if not structure.groups:
        start = regress(data.covariates, data.outcome, data.weights)
        ends = descend(structure, data, finite_coordinates(structure), start[None])
        return Search(ends, True, 1, 1)
    rng = np.random.default_rng(0)
    found = _search_through(problem, data, rng)
    for _ in range(_MOST_LINEARISATIONS - 1):
        if data.exact is None or not data.separating_loss < found.best.loss < np.inf:
            break
        before, data = data, linearised_at(data, found.best.coefs)
        cheap = structure.widths == (1,) and data.n_rows <= _MOST_CROSSED_ROWS
        if not cheap and _same_story(before, data):
            break
        again = _search_through(problem, data, rng, found.minima)
        if not improves(again.best, found.best, data):
            break
        found = again
    minima = found.minima
    sampled = structure.raised and structure.widths != (1,) and data.n_rows > miniature.FEWEST_ROWS
    doubtful = sampled or minima[0].lowest < CLEAR_OF_WALL
    searched = (
        data.exact is None and data.n_rows <= miniature.FEWEST_ROWS and structure.widths != (1,)
    )
    if doubtful and not searched and not found.proved and data.n_rows <= _MOST_CROSSED_ROWS:
        minima = distinct(minima + _vees_on_all_rows(data, minima[0], rng), data)
    best = followed(data, aligned(data, minima[0], problem.sign_groups, rng))
    return replace(found, minima=[best, *minima[1:]])


def _search_through(
    problem: Problem, data: WhitenedData, rng: Generator, known: list[Minimum] | None = None
) -> Search:
    structure = problem.basis.structure
    squares = data if data.exact is None else replace(data, exact=None)
    small, margin = miniature.binned(squares), 0.0
    if small is None and (small := miniature.sampled(squares)) is not None:
        anchor = _anchor(structure, small, rng)
        small, margin = miniature.matched(small, squares, anchor), _SAMPLE_CONTENTION
    small = small or squares
    visited = Valleys(small, known or [])
    found = search(structure, small, visited)
    if known and not found.minima:
        return replace(found, minima=known)
    minima = with_groups_flipped(structure, small, found.minima, problem.sign_groups, rng)
    minima = distinct(minima, small)
    if small is data:
        return replace(found, minima=minima)
    ends = list(known or [])
    for start in islice(_contenders(small, minima, visited, margin), _MOST_CONTENDERS):
        if _MUCH_SMALLER * small.n_rows < data.n_rows:
            start = followed(small, start)
        ends += _finished(data, start, min((end.loss for end in ends), default=np.inf), rng)
        if ends[-1].loss < data.separating_loss:
            break
    ends = distinct(ends, data)
    return replace(found, minima=ends, proved=certified(structure, data, ends[0]))


def _contenders(
    small: WhitenedData, minima: list[Minimum], visited: Valleys, margin: float
) -> Iterator[Minimum]:
    """Those that are near enough the best, and not on their way to one that is finished."""
    least = min(minima[0].loss, visited.least)
    for each in minima:
        if each.loss <= least * (1 + margin) + _CONTENTION_AIC * aic_point(least, small):
            eta = small.eta(each.coefs)
            if not visited.hold(eta):
                visited.add(eta)
                yield each


def _anchor(structure: Structure, sample: WhitenedData, rng: Generator) -> np.ndarray:
    if has_relaxation(structure):
        return relax(structure, sample, rng, briefly=True)[0].coefs[None]
    guess = quadratic_guesses(structure, sample, 1, rng)
    return np.insert(guess, [structure.form.n_inside] * structure.raised, 1.0, axis=1)


def _finished(data: WhitenedData, start: Minimum, best: float, rng: Generator) -> list[Minimum]:
    steps = STEPS if start.cancelling else _FINISHING_STEPS
    end = replace(carried_on(data, start, best=best, iterations=steps), cancelling=start.cancelling)
    return [end] if end.in_model else search_model(start.structure, data, [end], rng)


def _same_story(before: WhitenedData, after: WhitenedData) -> bool:
    """Whether the rows that shape the curve weigh much as they did in the first search."""
    assert before.weights is not None and after.weights is not None
    inside = before.columns[: before.form.loadings.shape[1]]
    leverage = np.einsum("ij,ij->j", inside, inside)
    change = np.abs(after.weights - before.weights) @ leverage
    return bool(change < _SAME_WEIGHTS * (after.weights @ leverage))


def _vees_on_all_rows(data: WhitenedData, best: Minimum, rng: Generator) -> list[Minimum]:
    """Which gap between rows is best for a V depends on rows that a miniature lacks."""
    structure, within = best.structure, -1e-3 if data.exact is None else 0.1
    if hyperbolas.applies(structure):
        return hyperbolas.better_vees(data, best, within)
    return crossed(structure, data, best, rng, within, _VEE_AIC)
