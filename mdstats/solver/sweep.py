"""The least sum of squares at each of several fixed correlations.

With two real axes of one variable each, the paper's case, the correlation is one more coordinate
that is held still, so all the correlations are searched in one batch. A minimum at one correlation
lies close to one at the next, so each also starts from its neighbours' best.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.solver.basis import Specification
from mdstats.solver.charts import sweep_polynomial
from mdstats.solver.newton import minimise
from mdstats.solver.objective import Objective
from mdstats.solver.sample import draw_sample
from mdstats.solver.solve import Problem, locate
from mdstats.solver.starts import quadratic_guesses

_FEWEST_BATCHED = 5
_CLEAR_OF_ZERO = 0.05  # an f below this puts the vertex among the rows


@one_thread()
def least_ssr_by_correlation(
    specification: Specification,
    matrices: Sequence[Array | None],
    prepare: Callable[[Specification], Problem],
) -> Array:
    """``matrices`` each give every pair of axes of one kind the same correlation."""
    ssr = np.full(len(matrices), np.nan)
    pairs = replace(specification, corr=None).estimated_pairs
    values = np.array([0.0 if matrix is None else matrix[pairs[0]] for matrix in matrices])
    batched = np.flatnonzero(np.abs(values) < 1)
    if len(specification.axes) == 2 and len(batched) >= _FEWEST_BATCHED:
        problem = prepare(replace(specification, corr=np.array([[1, 0.5], [0.5, 1]])))
        if _is_the_papers_case(problem):
            batched = batched[np.argsort(values[batched])]
            ssr[batched] = problem.ssr_unit * _in_one_batch(problem, values[batched])
    for index in np.flatnonzero(np.isnan(ssr)).tolist():
        problem = prepare(replace(specification, corr=matrices[index]))
        ssr[index] = problem.ssr_unit * locate(problem, draw_sample(problem.data)).loss
    return ssr


def _is_the_papers_case(problem: Problem) -> bool:
    structure, data = problem.basis.structure, problem.data
    plain = structure.widths == (1, 1) and structure.groups[0].n_intercepts == 2
    return plain and not len(data.covariates) and draw_sample(data) is data


def _in_one_batch(problem: Problem, values: Array) -> Array:
    """Losses; NaN where the best start did not converge, or if other minima are likely."""
    objective = Objective(problem.data, sweep_polynomial(problem.basis.structure), walled=False)
    held, places = np.arange(5) == 0, np.arange(len(values))
    ends = minimise(objective, _starts(problem, values), held=held, precision=1e-7, iterations=25)
    losses, points = ends.loss.reshape(len(values), -1), ends.theta.reshape(len(values), -1, 5)
    leaders = points[places, losses.argmin(axis=1)]
    theta = leaders[np.add.outer(places, [-1, 0, 1]).clip(0, len(values) - 1)]
    theta[:, :, 0] = values[:, None]
    ends = minimise(objective, theta.reshape(-1, 5), held=held, precision=1e-10, iterations=25)
    best = 3 * places + ends.loss.reshape(-1, 3).argmin(axis=1)
    return np.where(
        ends.converged[best] & (ends.lowest[best].min() > _CLEAR_OF_ZERO), ends.loss[best], np.nan
    )


def _starts(problem: Problem, values: Array) -> Array:
    """One axis curves, with either sign of slope, while the other carries the constant."""
    structure = problem.basis.structure
    guess = quadratic_guesses(structure, problem.data, 1, np.random.default_rng(0))
    matrix = structure.form.matrix(guess[0])
    constant, linear = max(matrix[0, 0], 1e-3), matrix[0, 1:]
    bent = np.sqrt(np.abs(matrix.diagonal()[1:]) + linear * linear / constant + 1e-12)
    corr, starts = values[:, None], []
    for curving, sign in product((0, 1), (1.0, -1.0)):
        pulls = np.empty((len(values), 2))
        own = pulls[:, curving] = sign * linear[curving] / bent[curving]
        pulls[:, 1 - curving] = values * own + np.sqrt(
            (1 - values**2) * max(constant - own**2, 1e-3)
        )
        slopes = (linear / np.where(pulls == 0, 1.0, pulls)).clip(-1.5 * bent, 1.5 * bent)
        slopes[:, curving] = sign * bent[curving]
        levels = (pulls - corr * pulls[:, ::-1]) / (1 - corr**2)
        starts.append(np.concatenate([corr, slopes, levels], axis=1))
    return np.stack(starts, axis=1).reshape(-1, 5)
