"""The least sum of squares at each of several fixed correlations."""

from collections.abc import Sequence

import numpy as np

from mdstats._typing import Array
from mdstats.solver.basis import Specification
from mdstats.solver.solve import prepare, solve


def least_ssr_by_correlation(
    specifications: Sequence[Specification],
    columns: Sequence[Array],
    outcome: Array,
    weights: Array | None,
    nobs: float,
) -> Array:
    problems = (prepare(each, columns, outcome, weights, nobs) for each in specifications)
    return np.array([solve(problem)[0].ssr for problem in problems])
