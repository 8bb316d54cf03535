"""Describe a point that another optimiser stopped at, so that it can be reported like any fit."""

from dataclasses import replace

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.paper_coordinates import PaperModel, leading_axes
from mdstats.optimize.solution import MOVES, Evidence, Solution
from mdstats.optimize.tangent import split_directions
from mdstats.predictor.edges import ESTIMATED, UNIDENTIFIED, Edges


def solution_at(
    model: PaperModel, params: Array, deviance: float, best: Solution, reached: bool
) -> Solution:
    """``reached`` says that ``params`` is as good as ``best``, the global optimum."""
    if reached and (best.edges.status != "interior" or set(best.marks) != {ESTIMATED}):
        # A finite point near an edge would show standard errors that mean nothing.
        return best
    problem = model.problem
    if len(set(best.marks)) == 1:
        params = problem.to_parameters.read(_score_coefs(model, params)[None]).params[0]
    coefs, moves = model.coefs(params), model.backward[:, model.forward.any(axis=1)]
    kept, dropped = split_directions(
        model.data.form,
        model.data.columns,
        coefs,
        model.forward @ moves,
        problem.basis.specification.free_level,
    )
    directions = moves @ kept
    loose = np.abs(moves @ dropped).max(axis=1, initial=0.0) > MOVES * best.units
    loose |= np.array(best.marks) == UNIDENTIFIED
    return Solution(
        replace(model.predictor(params), free=model.forward @ directions),
        params,
        directions * ~loose[:, None],
        0.5 * directions.T @ np.nan_to_num(model.derivatives(params)[2]) @ directions,
        best.units,
        np.zeros(len(params), dtype=bool),
        tuple(np.where(loose, UNIDENTIFIED, ESTIMATED).tolist()),
        Edges(),
        Evidence(reached, reached and best.evidence.proved, 1, int(reached)),
        deviance,
        best.rank,
    )


def _score_coefs(model: PaperModel, params: Array) -> Array:
    basis, form = model.problem.basis, model.data.form
    coefs = model.coefs(params)
    loadings = form.loading_matrix(coefs[None])[0]
    in_scores = np.zeros((len(leading_axes(basis)), len(basis.sources) + 1))
    in_scores[:, 0] = loadings[:, -1]
    directions: list[float] = []
    for score, span in enumerate(basis.structure.column_spans):
        slopes = loadings[score, span]
        in_scores[score, score + 1] = slopes[0] if len(slopes) == 1 else 1.0
        directions += slopes.tolist() if len(slopes) > 1 else []
    entries = (in_scores.T @ form.matrix(coefs) @ in_scores)[tuple(basis.structure.form.pairs)]
    return np.concatenate(
        [entries, directions, [1.0] * basis.structure.raised, coefs[form.n_inside :]]
    )
