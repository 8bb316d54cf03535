"""The quadratic under the root and its derivatives, on plain arrays.

With ``u`` a row's columns,

    z = B u        f = z' P z        eta = root(f, sharpness) + c' u[covariates]

and the coefficients are the listed entries of the symmetric ``P``, the free entries of ``B``, the
sharpness if the form is raised (see ``root``), and ``c``, in that order. The paper's parameters are
one case: ``B`` holds intercepts and slopes, and ``P`` is the metric. The optimiser's are another:
``z`` is a constant and one score per axis, and everything else sits in ``P``, where ``f`` is
linear.

Columns are shaped (columns, rows). Coefficients are shaped (members, coefficients), so that many
starting points or resamples share each NumPy call.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import squares_of


@dataclass(frozen=True, eq=False)
class Form:
    """Which entries of ``P`` and ``B`` are coefficients, and which columns are covariates."""

    pairs: Array  # (2, m): row and column of each entry of P
    loadings: Array  # (scores, leading columns): the fixed part of B, at most a single 1 per row
    free: Array  # (2, v): row and column of each free entry of B
    first_covariate: int
    raised: bool = False
    sign: float = 1.0  # of the root, which a cap subtracts

    @cached_property
    def n_pairs(self) -> int:
        return int(self.pairs.shape[1])

    @cached_property
    def n_inside(self) -> int:
        """The number of coefficients under the root; none for a linear model."""
        return self.n_pairs + int(self.free.shape[1])

    @cached_property
    def n_curve(self) -> int:
        """The number of coefficients before the covariates'."""
        return self.n_inside + self.raised

    @cached_property
    def has_constant(self) -> bool:
        """Whether ``f`` reads the last of its columns, which is the constant 1."""
        last = self.loadings.shape[1] - 1
        fixed = np.flatnonzero(self.loadings[:, last])
        return bool(np.isin(self.pairs, fixed).any() or (self.free[1] == last).any())

    @cached_property
    def constant_entry(self) -> int:
        """The entry of ``P`` that is the constant of ``f``."""
        return int((self._paired_columns == self.loadings.shape[1] - 1).all(axis=0).argmax())

    @cached_property
    def multiplicity(self) -> Array:
        return np.where(self.pairs[0] == self.pairs[1], 1.0, 2.0)

    @cached_property
    def _paired_columns(self) -> Array:
        return self.loadings.argmax(axis=1)[self.pairs]

    def matrix(self, coefs: Array) -> Array:
        """``P`` for each member."""
        size = len(self.loadings)
        matrix = np.zeros((*coefs.shape[:-1], size, size), dtype=coefs.dtype)
        rows, columns = self.pairs
        matrix[..., rows, columns] = matrix[..., columns, rows] = coefs[..., : self.n_pairs]
        return matrix

    def loading_matrix(self, coefs: Array) -> Array:
        """``B`` for each member."""
        matrix = np.repeat(self.loadings[None], len(coefs), axis=0).astype(coefs.dtype, copy=False)
        matrix[:, self.free[0], self.free[1]] = coefs[:, self.n_pairs : self.n_inside]
        return matrix

    def fixed_products(self, columns: Array) -> Array | None:
        """The derivative of ``f`` where it is the same for all coefficients, else ``None``."""
        if self.n_inside > self.n_pairs:
            return None
        products = np.empty((self.n_pairs, columns.shape[1]))
        for product, (left, right) in zip(products, self._paired_columns.T.tolist(), strict=True):
            np.multiply(columns[left], columns[right], out=product)
            if left != right:
                product *= 2.0
        return products


class Quadratic(NamedTuple):
    value: Array  # f: (members, rows)
    gradient: Array  # (members, n_inside, rows), or (n_inside, rows) when all members share it


def evaluate(form: Form, coefs: Array, columns: Array, products: Array | None = None) -> Quadratic:
    """``f`` and its gradient. ``products`` is ``form.fixed_products(columns)``, if at hand."""
    if products is None:
        products = form.fixed_products(columns)
    if products is not None:
        return Quadratic(coefs[:, : form.n_pairs] @ products, products)
    scores = form.loading_matrix(coefs) @ columns[: form.loadings.shape[1]]
    pulls = (2.0 * form.matrix(coefs)) @ scores
    gradient = np.empty((len(coefs), form.n_inside, columns.shape[1]))
    for index, (left, right) in enumerate(form.pairs.T.tolist()):
        np.multiply(scores[:, left], scores[:, right], out=gradient[:, index])
        if left != right:
            gradient[:, index] *= 2.0
    for index, (score, column) in enumerate(form.free.T.tolist(), form.n_pairs):
        np.multiply(pulls[:, score], columns[column], out=gradient[:, index])
    value = coefs[:, None, : form.n_pairs] @ gradient[:, : form.n_pairs]
    return Quadratic(value[:, 0], gradient)


def inside_derivatives(
    form: Form, coefs: Array, columns: Array, gradient: Array, first: Array, second: Array
) -> tuple[Array, Array]:
    """Gradient and Hessian, under the root, of row losses with these derivatives in ``f``."""
    total = (gradient @ first[:, :, None])[:, :, 0]
    hessian = squares_of(gradient, second)
    if form.n_inside > form.n_pairs:
        _add_loading_curvature(hessian, form, coefs, columns, first)
    return total, hessian


def _add_loading_curvature(
    hessian: Array, form: Form, coefs: Array, columns: Array, first: Array
) -> None:
    """``f`` is quadratic in ``B``, and bilinear in ``B`` and ``P``."""
    inside = columns[: form.loadings.shape[1]]
    moments = (inside * first[:, None, :]) @ inside.T
    scores, loaded = form.free
    m = form.n_pairs
    metric = form.matrix(coefs)
    hessian[:, m:, m:] += (
        2.0 * metric[:, scores[:, None], scores] * moments[:, loaded[:, None], loaded]
    )
    score_moments = form.loading_matrix(coefs) @ moments[:, :, loaded]
    left, right = form.pairs
    cross = form.multiplicity[:, None] * (
        (left[:, None] == scores) * score_moments[:, right]
        + (right[:, None] == scores) * score_moments[:, left]
    )
    hessian[:, :m, m:] += cross
    hessian[:, m:, :m] += cross.swapaxes(1, 2)
