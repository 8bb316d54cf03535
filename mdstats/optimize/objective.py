"""The loss as a function of a chart's coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.coordinates import Polynomial
from mdstats.optimize.whitened_data import WhitenedData, Sums, accumulate
from mdstats.predictor.products import ProductForm, product_form


class Local(NamedTuple):
    """What Newton's method knows at a point of a system."""

    value: Array  # with the barrier; infinite outside the domain
    loss: Array
    lowest: Array
    gradient: Array
    hessian: Array
    pull: Array  # the gradient in the entries of P
    working: Array  # the coefficients that the data are summed in
    jacobian: Array  # of those
    stiffness: Array  # how the gradient answers a change in those


@dataclass(frozen=True, eq=False)
class Objective:
    """A point is the chart's coordinates, then the form's other coefficients as they are."""

    data: WhitenedData
    polynomial: Polynomial
    walled: bool  # f can be negative, so a barrier softens f = 0; otherwise a lift does
    restricted: ClassVar[bool] = (
        False  # a stiff penalty punishes any straying from the chart's bend
    )

    @cached_property
    def _products(self) -> ProductForm | None:
        return product_form(self.data.form, 3 * self.data.form.n_inside)

    @cached_property
    def _working_data(self) -> WhitenedData:
        return self.data if self._products is None else replace(self.data, form=self._products.form)

    @property
    def linear(self) -> bool:
        """Whether ``f`` is linear in the working coefficients."""
        return self._working_data.form.n_inside == self._working_data.form.n_pairs

    def coefficients(self, theta: Array) -> Array:
        return self._joined(self.polynomial.expand(theta).value(), theta)

    def jacobian(self, theta: Array) -> Array:
        """Of the coefficients, for each point."""
        return _bordered(self.polynomial.expand(theta).jacobian(), theta.shape[1])

    def working(self, theta: Array) -> Array:
        coefs = self.coefficients(theta)
        return coefs if self._products is None else self._products.coefficients(coefs)

    def lowest(
        self, working: Array, members: Array | None = None, before: Array | None = None
    ) -> Array:
        return self._working_data.lowest(working, members, before)

    def _joined(self, entries: Array, theta: Array) -> Array:
        if theta.shape[1] == self.polynomial.size:
            return entries
        return np.concatenate([entries, theta[:, self.polynomial.size :]], axis=1)

    def sums(
        self, data: WhitenedData, working: Array, members: Array, softness: Array | None
    ) -> Sums:
        if self.walled:
            return accumulate(data, working, members, barrier=softness)
        return accumulate(data, working, members, lift=softness)

    def __call__(self, theta: Array, members: Array, softness: Array) -> Local:
        expansion, lifted = self.polynomial.expand(theta), self._products
        working = coefs = self._joined(expansion.value(), theta)
        jacobian = inner = _bordered(expansion.jacobian(), theta.shape[1])
        if lifted is not None:
            working, at_points = lifted.with_jacobian(coefs)
            outer = (at_points @ lifted.from_values).swapaxes(1, 2)
            jacobian = _bordered(outer, coefs.shape[1]) @ inner
        sums = self.sums(self._working_data, working, members, softness if softness.any() else None)
        stiffness = jacobian.swapaxes(1, 2) @ sums.hessian
        hessian, pull = stiffness @ jacobian, sums.gradient
        if lifted is not None:
            pull, curvature = lifted.curvature(coefs, at_points, pull[:, : lifted.form.n_pairs])
            inside = inner[:, : pull.shape[1]]
            hessian += inside.swapaxes(1, 2) @ curvature @ inside
        size, pull = self.polynomial.size, pull[:, : self.data.form.n_pairs]
        hessian[:, :size, :size] += expansion.curvature(pull)
        value = sums.loss + sums.barrier
        value[sums.lowest <= 0] = np.inf
        gradient = (sums.gradient[:, None, :] @ jacobian)[:, 0]
        return Local(
            value, sums.loss, sums.lowest, gradient, hessian, pull, working, jacobian, stiffness
        )


def _bordered(jacobian: Array, n_inputs: int) -> Array:
    """Add the inputs that pass through unchanged."""
    members, outputs, inputs = jacobian.shape
    others = n_inputs - inputs
    if not others:
        return jacobian
    full = np.zeros((members, outputs + others, n_inputs))
    full[:, :outputs, :inputs], full[:, outputs:, inputs:] = jacobian, np.eye(others)
    return full


@dataclass(frozen=True, eq=False)
class ScoreObjective(Objective):
    """In the solver's charts a score's length trades off against ``P``, so steps keep it fixed."""

    def radial(self, theta: Array) -> Array:
        """The projection onto the directions that change a score's length."""
        scores = self.data.form.free[0]
        projection = np.zeros((*theta.shape, theta.shape[1]))
        if len(scores):
            span = slice(self.polynomial.size, self.polynomial.size + len(scores))
            together = scores[:, None] == scores
            unit = theta[:, span] / np.sqrt(np.square(theta[:, span]) @ together)
            projection[:, span, span] = unit[:, :, None] * unit[:, None, :] * together
        return projection

    def __call__(self, theta: Array, members: Array, softness: Array) -> Local:
        local = super().__call__(theta, members, softness)
        if self.data.form.free.size:
            local.hessian[...] += self.data.n_rows * self.radial(theta)
        return local
