"""The search for the global optimum, for an outcome that needs no outer intercept.

1. Solve the relaxed model, which has a constant axis of each kind. With one-variable axes that are
   orthogonal or have estimated correlations, its ``P`` range over a convex set, and the loss is
   convex in ``P`` for an outcome that is not negative. One start finds the optimum, and the
   gradient certifies it.
2. If the model itself or one of its limits reaches that ``P``, it is the answer.
3. Otherwise the relaxed loss is a lower bound. Search the model's own charts from starts that
   share out the spare constant in different ways, in rounds, until several starts agree.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.solver import charts
from mdstats.solver.charts import Chart
from mdstats.solver.closure import NO_SPARE, Settled, settle
from mdstats.solver.crossings import can_cross, crossing_starts
from mdstats.solver.data import Data
from mdstats.solver.newton import minimise
from mdstats.solver.objective import Objective, ScoreObjective
from mdstats.solver.starts import chart_starts, made_feasible, quadratic_guesses
from mdstats.solver.structure import Structure

_MOST_ROUNDS = 4
_SAME_AIC = 1e-3
_VEE_MARGIN = 1.5  # how much worse a plain V may be before the imaginary axes are added


@dataclass(frozen=True, eq=False)
class Candidate:
    """Where one start ended."""

    structure: Structure
    chart: Chart
    theta: Array
    coefs: Array
    held: Array | None
    loss: float
    converged: bool
    lowest: float
    hessian: Array
    pull: Array

    @cached_property
    def settled(self) -> Settled:
        return settle(self.structure, self.structure.form.matrix(self.coefs))

    @property
    def in_model(self) -> bool:
        """Whether the chart is the model's own, or agrees with it around this point."""
        if self.chart is not charts.relaxed_chart(self.structure):
            return True
        if not self.structure.mixed:
            return self.structure.groups[0].constant
        settled = self.settled
        return settled.inside and (abs(settled.spare) > NO_SPARE or settled.diverging.any())


@dataclass(frozen=True, eq=False)
class Outcome:
    candidates: list[Candidate]  # distinct minima, best first
    proved: bool
    n_starts: int
    n_agreeing: int


def descend(
    structure: Structure,
    data: Data,
    chart: Chart,
    theta: Array,
    held: Array | None = None,
    *,
    best: float = np.inf,
    enough: float = -np.inf,
    iterations: int = 200,
) -> list[Candidate]:
    objective = ScoreObjective(data, chart.polynomial, structure.mixed)
    found = minimise(
        objective, theta, held=held, rivals=True, best=best, enough=enough, iterations=iterations
    )
    coefs = objective.coefficients(found.theta)
    return [
        Candidate(
            structure,
            chart,
            found.theta[i],
            coefs[i],
            held,
            float(found.loss[i]),
            bool(found.converged[i]),
            float(found.lowest[i]),
            found.hessian[i],
            found.pull[i],
        )
        for i in range(len(theta))
    ]


def _fresh_starts(
    structure: Structure, data: Data, chart: Chart, sources: Array, rng: Generator, first: int = 0
) -> Array:
    """Most starts are flattened to keep ``f`` positive; some shrink the imaginary axes instead."""
    theta = chart_starts(structure, chart, sources, rng, first)
    shrinking = np.repeat(chart.slope_mask(theta.shape[1])[None], len(theta), axis=0)
    if structure.mixed and not chart.linear and not can_cross(structure):
        shrinking[2::3] = chart.imaginary_mask(theta.shape[1])
    objective = Objective(data, chart.polynomial, structure.mixed)
    return made_feasible(objective, theta, shrinking, convert=chart.from_finite)


def nudged_inside(
    structure: Structure, data: Data, chart: Chart, theta: Array, margin: float = 0.0
) -> Array:
    objective = Objective(data, chart.polynomial, structure.mixed)
    return made_feasible(objective, theta[None], chart.slope_mask(len(theta)), 1e-4, margin)


def search(structure: Structure, data: Data) -> Outcome:
    rng = np.random.default_rng(0)
    if structure.tied:
        found = _constrained(structure, data, [], rng)
        if ranked(found, data)[0].loss == np.inf:
            found = _without_imaginary(structure, data, rng)
        return _outcome(found, data, proved=False)
    relaxed = relax(structure, data, rng)
    bound = relaxed[0]
    proved = certified(structure, data, bound)
    if bound.in_model:
        if not proved and len(relaxed) > 1 and structure.groups[0].constant:
            relaxed += crossed(structure, data, bound, rng)
        return _outcome([end for end in relaxed if end.in_model], data, proved)
    found = _constrained(structure, data, distinct(relaxed, data), rng)
    found += [candidate for candidate in relaxed[1:] if candidate.in_model]
    if structure.convex and ranked(found, data)[0].loss <= bound.loss + tolerance(bound.loss, data):
        return _outcome(found, data, proved)
    return _outcome(found + crossed(structure, data, ranked(found, data)[0], rng), data, False)


def _without_imaginary(structure: Structure, data: Data, rng: Generator) -> list[Candidate]:
    """At a row where the real axes must be 0, any imaginary slope would make ``f`` negative."""
    chart = charts.finite_chart(structure)
    guesses = quadratic_guesses(structure, data, _round_size(structure), rng)
    theta = chart_starts(structure, chart, guesses, rng)
    imaginary = chart.imaginary_mask(theta.shape[1])
    return descend(structure, data, chart, theta * ~imaginary, imaginary)


def crossed(structure: Structure, data: Data, best: Candidate, rng: Generator) -> list[Candidate]:
    """Try the real axis as a V, moving on from gap to gap for as long as that helps."""
    if not can_cross(structure):
        return []
    chart = charts.finite_chart(structure)
    objective = ScoreObjective(data, chart.polynomial, structure.mixed)
    found: list[Candidate] = []
    sources = [best.coefs]
    if structure.widths[0] > 1:
        sources += list(quadratic_guesses(structure, data, 3, rng))
    for _ in range(_MOST_ROUNDS):
        template = chart_starts(structure, chart, best.coefs[None], rng)[0]
        imaginary = chart.imaginary_mask(len(template))
        ceiling = best.loss * (_VEE_MARGIN if structure.mixed else 1.1)

        def starts(
            sources: list[Array], template: Array = template, ceiling: float = ceiling
        ) -> Array:
            parts = [crossing_starts(structure, data, chart, c, template, ceiling) for c in sources]
            return np.concatenate(parts)

        theta = starts(sources)
        if len(sources) > 1 and structure.mixed and len(theta):
            # Without the imaginary axes there is no wall, and the V can turn to its best direction.
            free = replace(objective, walled=False)
            vees = minimise(
                free, theta[::3] * ~imaginary, held=imaginary, rivals=True, precision=1e-6
            )
            theta = starts([best.coefs, free.coefficients(vees.theta)[vees.loss.argmin()]])
        if not len(theta):
            break
        theta = made_feasible(objective, theta, imaginary, 0.5, 0.0)
        found += descend(structure, data, chart, theta, best=best.loss)
        leader = ranked(found, data)[0]
        if leader.loss >= best.loss - tolerance(best.loss, data):
            break
        best, sources = leader, [leader.coefs]
    return found


def refine(structure: Structure, data: Data, start: Candidate, iterations: int = 200) -> Candidate:
    """Carry a candidate over to similar data, or to the same data with an outer intercept."""
    added = len(data.covariates) + data.form.n_inside - len(start.coefs)
    place = len(start.theta) - len(start.coefs) + data.form.n_inside
    theta = np.insert(start.theta, [place] * added, 0.0)
    held = None if start.held is None else np.insert(start.held, [place] * added, False)
    theta = nudged_inside(structure, data, start.chart, theta)
    found = descend(structure, data, start.chart, theta, held, iterations=iterations)
    if not found[0].in_model:
        found = _constrained(structure, data, found, np.random.default_rng(0))
    return ranked(found, data)[0]


def tolerance(loss: float, data: Data) -> float:
    """Losses this close are the same minimum."""
    return _SAME_AIC * loss / max(data.n_rows, data.represents) + 1e-24 * data.n_rows


def ranked(found: list[Candidate], data: Data) -> list[Candidate]:
    """Best first, where a start that converged beats one that is as good but did not."""
    return sorted(found, key=lambda c: c.loss - c.converged * tolerance(min(c.loss, 1e300), data))


def distinct(found: list[Candidate], data: Data) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in ranked(found, data):
        if not kept or kept[-1].loss + tolerance(kept[-1].loss, data) < candidate.loss < np.inf:
            kept.append(candidate)
    return kept


def _agreeing(found: list[Candidate], data: Data) -> int:
    best = min(candidate.loss for candidate in found)
    return sum(candidate.loss <= best + tolerance(best, data) for candidate in found)


def _outcome(found: list[Candidate], data: Data, proved: bool) -> Outcome:
    return Outcome(distinct(found, data), proved, len(found), _agreeing(found, data))


def _in_rounds(
    run: Callable[[int, float], list[Candidate]],
    data: Data,
    enough: float = -np.inf,
    rounds: int = _MOST_ROUNDS,
) -> list[Candidate]:
    """Add rounds of starts until the best minimum has been found often enough to trust."""
    found: list[Candidate] = []
    best = np.inf
    for number in range(rounds):
        found += run(number, best)
        best = min(candidate.loss for candidate in found)
        if best <= enough or _agreeing(found, data) >= max(3, 0.4 * len(found) / (1 + number)):
            break
    return found


def relax(structure: Structure, data: Data, rng: Generator) -> list[Candidate]:
    chart = charts.relaxed_chart(structure)

    def run(count: int, first: int, best: float) -> list[Candidate]:
        guesses = quadratic_guesses(structure, data, count, rng)
        theta = _fresh_starts(structure, data, chart, guesses, rng, first)
        return descend(structure, data, chart, theta, best=best)

    found = run(1, 0, np.inf) if structure.convex else []
    if not found or not _plainly_convex(data, found[0]):
        count = _round_size(structure)
        found += _in_rounds(lambda number, best: run(count, number * count, best), data)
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


def _round_size(structure: Structure) -> int:
    return 2 + 2 * len(structure.widths) + 2 * min(sum(structure.widths) - len(structure.widths), 8)


def model_charts(structure: Structure) -> list[Chart]:
    pivots = list(product(*map(charts.pivot_choices, structure.groups))) if structure.mixed else []
    paired = [charts.paired_chart(structure, pair) for pair in pivots]
    return paired or [charts.finite_chart(structure)]


def _constrained(
    structure: Structure, data: Data, relaxed: list[Candidate], rng: Generator
) -> list[Candidate]:
    bounded = bool(relaxed) and structure.convex and relaxed[0].converged
    enough = relaxed[0].loss + tolerance(relaxed[0].loss, data) if bounded else -np.inf
    own = model_charts(structure)
    count = max(_round_size(structure) // len(own), 4)

    def run(number: int, best: float) -> list[Candidate]:
        found: list[Candidate] = []
        for chart in own:
            sources = _sources(structure, data, relaxed, count, rng)
            theta = _fresh_starts(structure, data, chart, sources, rng, number * count)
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
    return _in_rounds(run, data, enough, 2 if can_cross(structure) else _MOST_ROUNDS)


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
