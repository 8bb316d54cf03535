"""The model in the paper's own parameters, for scoring a guess and for profiles.

Each axis is a score with a free intercept and slopes, and ``P`` is the metric. On whitened columns
the coefficients are an affine function of the parameters.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.problem import Problem
from mdstats.optimize.whitened_data import WhitenedData, accumulate
from mdstats.predictor import root
from mdstats.predictor.basis import Basis
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.limits import NO_SPARE
from mdstats.predictor.quadratic import Form
from mdstats.predictor.structure import index_pairs

_CANCELLATION = 1e-11  # of the squares that f is a difference of
_READING = 10 * NO_SPARE  # parameters leave out a spare constant this small, which moves the wall
_CHECKED_ROWS = 2000
_FAITHFUL = 1e-5  # an error in the whitened predictor
_LOWER_ROOTS = root.PARABOLIC * 4.0 ** np.arange(1, 11)  # sharpnesses


@dataclass(frozen=True, eq=False)
class PaperModel:
    """``coefs = forward @ params + shift``; ``backward`` undoes it for identified parameters."""

    problem: Problem
    data: WhitenedData
    forward: Array
    shift: Array
    backward: Array

    def coefs(self, params: Array) -> Array:
        return np.asarray(self.forward @ params + self.shift)

    def predictor(self, params: Array) -> Predictor:
        """The predictor at ``params``, with derivatives in the parameters themselves."""
        problem, coefs = self.problem, self.coefs(params)
        # Far along a limit f is a small difference of large squares.
        rounding = _READING + _CANCELLATION * float(
            np.square(coefs[: self.data.form.n_inside]).sum()
        )
        return Predictor(
            problem.basis,
            self.data.form,
            coefs,
            problem.offset,
            problem.scale,
            self.forward,
            self.forward[:, :0],
            rounding,
        )

    def derivatives(self, params: Array) -> tuple[float, Array, Array]:
        """The deviance with its gradient and Hessian; NaN unless ``f > 0`` at every row."""
        sums = accumulate(self.data, self.coefs(params)[None])
        unit = self.problem.deviance_unit if sums.lowest[0] > 0 else np.nan
        hessian = self.forward.T @ sums.hessian[0] @ self.forward
        return unit * float(sums.loss[0]), unit * sums.gradient[0] @ self.forward, unit * hessian


def paper_model(problem: Problem) -> PaperModel:
    basis, specification = problem.basis, problem.basis.specification
    axes = leading_axes(basis)
    metric = specification.correlations(np.ones(specification.n_params))[axes][:, axes]
    pairs = [(a, a) for a in range(len(axes))]
    pairs += [(a, b) for a, b in combinations(range(len(axes)), 2) if metric[a, b]]
    signs = np.array([specification.axes[axes[a]].sign for a, _ in pairs], dtype=float)
    entries = np.zeros((len(pairs), specification.n_params))
    for position, pair in enumerate(basis.correlated_scores, specification.spans[-2].start):
        row = pairs.index((min(pair), max(pair)))
        entries[row, position] = signs[row]
    fixed = signs * [metric[pair] for pair in pairs] * ~entries.any(axis=1)
    free, forward, backward = _loadings(basis)
    outer = np.zeros((len(basis.covariates.forward), specification.n_params))
    inverse = outer.T.copy()
    outer[:, specification.spans[-1]] = basis.covariates.forward
    inverse[specification.spans[-1]] = basis.covariates.backward
    shift = np.concatenate([fixed, np.zeros(len(free) + len(outer))])
    if basis.covariates.spans_constant:
        shift[len(pairs) + len(free)] = -problem.offset / problem.scale
    own = problem.data.form
    loadings = np.zeros((len(axes), own.loadings.shape[1]))
    form = Form(
        index_pairs(pairs), loadings, index_pairs(free), own.first_covariate, False, own.sign
    )
    return PaperModel(
        problem,
        replace(problem.data, form=form),
        np.concatenate([entries, forward / problem.scale, outer / problem.scale]),
        shift,
        np.concatenate([entries.T, backward * problem.scale, inverse * problem.scale], axis=1),
    )


def faithful_stand_in(problem: Problem, coefs: Array, params: Array) -> Array:
    """At a parabola with a second limit inside it, rounding can spoil ``params``: a lower root
    stops further short of the limit, but loses fewer digits."""
    data, model = problem.data, paper_model(problem)
    rows = slice(None, None, data.n_rows // _CHECKED_ROWS + 1)
    few = WhitenedData(data.form, data.columns[:, rows], data.outcome[rows])
    target, in_paper_terms = few.eta(coefs), replace(few, form=model.data.form)
    # Rows that a separated fit has written off are far out, and would hide all the others.
    weights = None if data.exact is None else 1 / (1 + np.square(target - np.median(target)))

    def miss(each: Array) -> float:
        errors = in_paper_terms.eta(model.coefs(each)) - target
        return float(np.sqrt(np.cov(errors, aweights=weights, ddof=0)))

    if miss(params) < _FAITHFUL:
        return params
    lower = [problem.to_parameters.lower_stand_in(coefs, sharpness) for sharpness in _LOWER_ROOTS]
    return min([params, *lower], key=miss)


def leading_axes(basis: Basis) -> list[int]:
    """The axis behind each natural score: the sources, then the constant axes."""
    constants = [index for index, axis in enumerate(basis.specification.axes) if not axis.n_columns]
    return [source.axes[0] for source in basis.sources] + constants


def _loadings(basis: Basis) -> tuple[list[tuple[int, int]], Array, Array]:
    specification, constant = basis.specification, sum(basis.structure.widths)
    identity = np.eye(specification.n_params)
    free: list[tuple[int, int]] = []
    forward, backward = [identity[:0]], [identity[:, :0]]
    for score, source in enumerate(basis.sources):
        whitening, start = source.whitening, basis.structure.column_spans[score].start
        columns = [constant] * whitening.spans_constant + list(range(start, start + whitening.size))
        free += [(score, column) for column in columns]
        positions, merge = basis.coefficient_maps[score]
        forward.append(whitening.forward @ merge @ identity[positions])
        backward.append(identity[:, positions] @ merge.T @ whitening.backward)
    for score, axis in list(enumerate(leading_axes(basis)))[len(basis.sources) :]:
        free.append((score, constant))
        forward.append(identity[specification.spans[axis]])
        backward.append(identity[:, specification.spans[axis]])
    return free, np.concatenate(forward), np.concatenate(backward, axis=1)
