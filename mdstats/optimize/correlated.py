"""The optima at a row of fixed correlations, which mostly lie along a few unbroken valleys.

The row's ends are searched, and their minima are carried along it, each from the one before. Unless
each end's minima lead to the other's best, the middle is searched too, and then each half likewise.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mdstats.blocks import one_thread
from mdstats.optimize.creeping import followed
from mdstats.optimize.locate import locate
from mdstats.optimize.minima import Minimum, aic_point, carried_on, distinct, summed_up
from mdstats.optimize.multistart import model_systems
from mdstats.optimize.problem import Problem
from mdstats.optimize.solution import Solution, describe
from mdstats.predictor import coordinates
from mdstats.predictor.structure import Structure

_MOST_CARRIED, _STEPS = 3, 40
_BEHIND, _SAME = 10.0, 0.01  # AIC points


@one_thread()
def solve_along(problems: Sequence[Problem]) -> list[Solution]:
    """For problems that differ only in their correlations, which rise strictly within (0, 1)."""
    last = len(problems) - 1
    found = [
        locate(problem).minima if at in (0, last) else [] for at, problem in enumerate(problems)
    ]

    def leads_to_best(origin: int, end: int) -> bool:
        way, minima = 1 if end > origin else -1, found[origin]
        least = min(each.loss for each in found[end])
        for at in range(origin + way, end + way, way):
            minima = _carried(problems[at], minima)
            found[at] = found[at] + minima
        enough = least + _SAME * aic_point(least, problems[end].data)
        return any(each.loss < enough for each in minima)

    gaps = [(0, last)]
    while gaps:
        low, high = gaps.pop()
        if high - low > 1 and not (leads_to_best(low, high) and leads_to_best(high, low)):
            middle = (low + high) // 2
            found[middle] = found[middle] + locate(problems[middle]).minima
            gaps += [(low, middle), (middle, high)]
    bests = (
        followed(p.data, distinct(own, p.data)[0]) for p, own in zip(problems, found, strict=True)
    )
    return [describe(p, summed_up([best], p.data)) for p, best in zip(problems, bests, strict=True)]


def _systems(structure: Structure) -> list[coordinates.Coordinates]:
    others = coordinates.finite_coordinates, coordinates.free_trend_coordinates
    return model_systems(structure) + [build(structure) for build in others]


def _carried(problem: Problem, minima: list[Minimum]) -> list[Minimum]:
    """Where a neighbouring problem's leading minima end, in the same kind of coordinates."""
    structure, data, ends = problem.basis.structure, problem.data, []
    minima = distinct(minima, data)[:_MOST_CARRIED]
    for each in minima:
        systems = dict(zip(_systems(each.structure), _systems(structure), strict=True))
        near = each.loss < minima[0].loss + _BEHIND * aic_point(minima[0].loss, data)
        if near and each.system in systems:
            start = replace(each, structure=structure, system=systems[each.system])
            ends.append(carried_on(data, start, iterations=_STEPS))
    return [end for end in ends if end.loss < np.inf and end.in_model]
