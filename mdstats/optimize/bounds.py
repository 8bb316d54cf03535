"""Optima at which a mean reaches the end of its range, as a risk can under a log or identity link.

Newton's method jams against such a bound. So the search is made with soft bounds, past which the
loss goes on as a parabola, and they are then hardened by stages.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.optimize.minima import Search, carried_on, distinct
from mdstats.optimize.problem import Problem

_MOST_FINISHED = 3


def within_bounds(problem: Problem, locate: Callable[[Problem], Search]) -> Search:
    data, exact = problem.data, problem.data.exact
    if exact is None or not exact.family.softened:
        return locate(problem)
    first, *harder = (replace(data, exact=exact._replace(family=f)) for f in exact.family.softened)
    found, ends = locate(replace(problem, data=first)), []
    for start in found.minima[:_MOST_FINISHED]:
        end = start
        for stage in harder:
            end = carried_on(stage, end)
        ends.append(
            replace(end, converged=end.converged or start.cancelling, cancelling=start.cancelling)
        )
    return replace(found, minima=distinct(ends, data))


def rows_at_bounds(problem: Problem, coefs: Array) -> int:
    exact = problem.data.exact
    if exact is None or not exact.family.softened:
        return 0
    eta = problem.offset + problem.scale * problem.data.eta(coefs)
    if not np.isfinite(exact.family.deviance(eta)):
        raise DataError(
            f"no fit keeps every row's mean in range under the {exact.family.kind.link} link; "
            "check the scale of the offset, or use the family's default link"
        )
    return int(np.count_nonzero(exact.family.softened[-2].past_bounds(eta)))
