"""The search for the global optimum, for an outcome that needs no outer intercept.

1. Solve the relaxed model, which has a constant axis of each kind. With one-variable axes that are
   orthogonal or have estimated correlations, its ``P`` range over a convex set, and the loss is
   convex in ``P`` for an outcome that is not negative. One start finds the optimum, and the
   gradient certifies it.
2. If the model itself or one of its limits reaches that ``P``, it is the answer.
3. Otherwise the relaxed loss is a lower bound. Search the model's own charts from starts that
   share out the spare constant in different ways, in rounds, until several starts agree.
4. If a lone real axis can pass through 0 inside the data, try the gaps between rows too.

``docs/algorithm.md`` tells the whole method.
"""

from dataclasses import replace

import numpy as np

from mdstats.optimize.minima import (
    Minimum,
    Search,
    agreeing,
    descend,
    distinct,
    nudged_inside,
    ranked,
    tolerance,
)
from mdstats.optimize.vees import crossed
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.optimize.multistart import search_model, with_signs_flipped, without_imaginary
from mdstats.optimize.relaxation import certified, relax
from mdstats.predictor.structure import Structure

_MOST_SPELLS = 8
_LEFT_AIC = 5e-3


def search(structure: Structure, data: WhitenedData) -> Search:
    rng = np.random.default_rng(0)
    if structure.tied:
        found = search_model(structure, data, [], rng)
        if ranked(found, data)[0].loss == np.inf:
            found = without_imaginary(structure, data, rng)
        return _outcome(found, data, proved=False)
    if structure.can_cross and not (
        structure.convex or structure.mixed or structure.groups[0].constant
    ):
        # One axis alone is a line or a V, and its relaxation could prove nothing.
        found = search_model(structure, data, [], rng)
        return _outcome(found + crossed(structure, data, ranked(found, data)[0], rng), data, False)
    relaxed = relax(structure, data, rng)
    bound = relaxed[0]
    proved = certified(structure, data, bound)
    if bound.in_model:
        if not proved and len(relaxed) > 1:
            relaxed += crossed(structure, data, bound, rng)
        found = [end for end in relaxed if end.in_model]
        return _outcome(with_signs_flipped(structure, data, found, rng), data, proved)
    found = search_model(structure, data, distinct(relaxed, data), rng)
    found += [minimum for minimum in relaxed[1:] if minimum.in_model]
    if structure.convex and ranked(found, data)[0].loss <= bound.loss + tolerance(bound.loss, data):
        return _outcome(found, data, proved)
    found = with_signs_flipped(structure, data, found, rng)
    return _outcome(found + crossed(structure, data, ranked(found, data)[0], rng), data, False)


def refine(
    structure: Structure, data: WhitenedData, start: Minimum, iterations: int = 200
) -> Minimum:
    """Carry a minimum over to similar data, or to the same data with an outer intercept."""
    added = len(data.covariates) + data.form.n_inside - len(start.coefs)
    place = len(start.theta) - len(start.coefs) + data.form.n_inside
    theta = np.insert(start.theta, [place] * added, 0.0)
    held = None if start.held is None else np.insert(start.held, [place] * added, False)
    found = descend(structure, data, start.system, theta[None], held, iterations=iterations)
    if found[0].loss == np.inf:
        inside = nudged_inside(structure, data, start.system, theta)
        found = descend(structure, data, start.system, inside, held, iterations=iterations)
    if not found[0].in_model:
        found = search_model(structure, data, found, np.random.default_rng(0))
    return ranked(found, data)[0]


def _outcome(found: list[Minimum], data: WhitenedData, proved: bool) -> Search:
    return Search(distinct(found, data), proved, len(found), agreeing(found, data))


def persevere(data: WhitenedData, outcome: Search) -> Search:
    """Carry on a best start that ran out of steps, until it is clear how little is left to gain.

    Where a real and an imaginary axis share a variable, both can grow without end and cancel. No
    chart reaches that limit, but what is left of the loss falls as the inverse of their size.
    """
    best = outcome.minima[0]
    if best.converged or best.loss == np.inf:
        return outcome
    for _ in range(_MOST_SPELLS):
        end = descend(best.structure, data, best.system, best.theta[None], best.held)[0]
        gained = max(data.n_rows, data.represents) * np.log(best.loss / end.loss)
        growth = 1 - np.abs(best.coefs).max() / np.abs(end.coefs).max()
        if not end.in_model or gained < -_LEFT_AIC:
            break
        best = end
        if end.converged or gained <= _LEFT_AIC * max(growth, 0.01):
            cancelling = np.abs(end.coefs).max() > 10 and _kinds_overlap(end.structure, data)
            best = replace(end, converged=True, cancelling=bool(cancelling and not end.converged))
            break
    return replace(outcome, minima=[best, *outcome.minima[1:]])


def _kinds_overlap(structure: Structure, data: WhitenedData) -> bool:
    if not structure.mixed:
        return False
    columns = data.columns[: sum(structure.widths)]
    gram, split = (
        columns @ columns.T / data.n_rows,
        sum(structure.widths[: structure.groups[0].size]),
    )
    parts = gram[:split, :split], gram[split:, split:], gram
    real, imaginary, both = (int((np.linalg.eigvalsh(part) > 1e-3).sum()) for part in parts)
    return real + imaginary > both
