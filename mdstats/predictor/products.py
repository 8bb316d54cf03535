"""``f`` as a combination of products of columns, for axes that hold a few columns each.

The products do not depend on the coefficients, so a batch shares them, and the wall ``f = 0`` is
flat in their coefficients. A quadratic is fixed by its values at a few points, so the original
form, evaluated at those points, gives these coefficients and all their derivatives.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from mdstats._typing import Array
from mdstats.predictor import quadratic
from mdstats.predictor.quadratic import Form


@dataclass(frozen=True, eq=False)
class ProductForm:
    original: Form
    form: Form
    points: Array  # (columns, products)
    from_values: Array  # coefficients of the products = f at the points @ from_values

    def coefficients(self, coefs: Array) -> Array:
        original, (left, right) = self.original, self.form.pairs
        loadings = original.loading_matrix(coefs)
        matrix = loadings.swapaxes(1, 2) @ original.matrix(coefs) @ loadings
        return np.concatenate([matrix[:, left, right], coefs[:, original.n_inside :]], axis=1)

    def with_jacobian(self, coefs: Array) -> tuple[Array, Array]:
        """The multiplied coefficients, and the derivative of ``f`` at the points."""
        values, gradient = quadratic.evaluate(self.original, coefs, self.points)
        outside = coefs[:, self.original.n_inside :]
        return np.concatenate([values @ self.from_values, outside], axis=1), gradient

    def curvature(self, coefs: Array, gradient: Array, pull: Array) -> tuple[Array, Array]:
        """Gradient and Hessian of ``pull @ multiplied coefficients`` in the original ones."""
        first = pull @ self.from_values.T
        return quadratic.inside_derivatives(
            self.original, coefs, self.points, gradient, first, 0 * first
        )


@lru_cache(maxsize=64)
def product_form(form: Form, most_products: int) -> ProductForm | None:
    """``None`` if ``f`` is linear in the coefficients already, or the products are too many."""
    if form.n_inside == form.n_pairs:
        return None
    reads = form.loading_matrix(np.ones((1, form.n_inside)))[0]
    linked = reads.T @ form.matrix(np.ones(form.n_inside)) @ reads
    pairs = np.argwhere(np.triu(linked)).T
    if pairs.shape[1] > most_products:
        return None
    identity = np.eye(reads.shape[1])
    multiplied = replace(form, pairs=pairs, loadings=identity, free=form.free[:, :0])
    points = np.maximum(identity[:, pairs[0]], identity[:, pairs[1]])
    products = quadratic.evaluate(multiplied, np.zeros((0, multiplied.n_pairs)), points).gradient
    return ProductForm(form, multiplied, points, np.linalg.inv(products))
