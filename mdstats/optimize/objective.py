"""The loss as a function of a system's coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.whitened_data import Sums, WhitenedData, accumulate
from mdstats.predictor.polynomial import Polynomial
from mdstats.predictor.products import ProductForm, product_form
from mdstats.predictor.root import PARABOLIC

_BESIDE_WALL = 0.03


class Local(NamedTuple):
    """What Newton's method knows at a point."""

    value: Array  # with the barrier; infinite outside the domain
    loss: Array
    lowest: Array
    gradient: Array
    hessian: Array
    pull: Array  # the gradient in the polynomial's entries
    summed: Array  # the coefficients that the data are summed in
    jacobian: Array  # of those
    stiffness: Array  # how the gradient answers a change in those


@dataclass(frozen=True, eq=False)
class Objective:
    """A point is the polynomial's coordinates, then the form's other coefficients as they are."""

    data: WhitenedData
    polynomial: Polynomial
    walled: bool  # the radicand can be negative, so a barrier softens its 0; otherwise a lift does

    restricted: ClassVar[bool] = False  # a stiff penalty punishes any straying from the bend

    @cached_property
    def _products(self) -> ProductForm | None:
        return product_form(self.data.form, 3 * self.data.form.n_inside)

    @cached_property
    def _summed_data(self) -> WhitenedData:
        return self.data if self._products is None else replace(self.data, form=self._products.form)

    @property
    def linear(self) -> bool:
        """Whether ``f`` is linear in the summed coefficients."""
        form = self._summed_data.form
        return form.n_inside == form.n_pairs

    def flattened(self, aim: Array, local: Local, way: float) -> Array:
        """Summed coefficients, to (``way`` 1) or from (-1) those in which the wall is flat.

        For a raised root that is ``f + (1 - k)^2 / k``, less its tangent at ``local``.
        """
        form = self._summed_data.form
        if not (form.raised and self.walled) or local.lowest.min() > _BESIDE_WALL:
            return aim
        old = np.maximum(local.summed[:, form.n_inside], PARABOLIC)
        new = np.maximum(aim[:, form.n_inside], old / 2)
        aim = aim.copy()
        aim[:, form.constant_entry] += (
            way * (local.lowest <= _BESIDE_WALL) * (new / old - 1) ** 2 / new
        )
        return aim

    def coefficients(self, theta: Array) -> Array:
        return self._joined(self.polynomial.expand(theta).value(), theta)

    def jacobian(self, theta: Array) -> Array:
        """Of the coefficients, for each point."""
        return self._in_order(_bordered(self.polynomial.expand(theta).jacobian(), theta.shape[1]))

    def summed(self, theta: Array) -> Array:
        coefs = self.coefficients(theta)
        return coefs if self._products is None else self._products.coefficients(coefs)

    def lowest(
        self, summed: Array, members: Array | None = None, before: Array | None = None
    ) -> Array:
        return self._summed_data.lowest(summed, members, before)

    def _joined(self, entries: Array, theta: Array) -> Array:
        if theta.shape[1] == self.polynomial.size:
            return entries
        return self._in_order(np.concatenate([entries, theta[:, self.polynomial.size :]], axis=1))

    def _in_order(self, values: Array) -> Array:
        """The polynomial gives the sharpness before the axes' directions; the form, after."""
        form = self.data.form
        if form.raised and form.n_inside > form.n_pairs:
            span = slice(form.n_pairs, form.n_curve)
            values[:, span] = np.roll(values[:, span], -1, axis=1)
        return values

    def entries_of(self, values: Array) -> Array:
        """Of values for each coefficient, those for the polynomial's entries."""
        form = self.data.form
        if form.n_inside == form.n_pairs or not form.raised:
            return values[:, : form.n_pairs + form.raised]
        return values[:, [*range(form.n_pairs), form.n_inside]]

    def sums(
        self, data: WhitenedData, summed: Array, members: Array, softness: Array | None
    ) -> Sums:
        if self.walled:
            return accumulate(data, summed, members, barrier=softness)
        return accumulate(data, summed, members, lift=softness)

    def __call__(self, theta: Array, members: Array, softness: Array) -> Local:
        expansion, products = self.polynomial.expand(theta), self._products
        summed = coefs = self._joined(expansion.value(), theta)
        jacobian = inner = self._in_order(_bordered(expansion.jacobian(), theta.shape[1]))
        if products is not None:
            summed, at_points = products.with_jacobian(coefs)
            outer = (at_points @ products.from_values).swapaxes(1, 2)
            jacobian = _bordered(outer, coefs.shape[1]) @ inner
        sums = self.sums(self._summed_data, summed, members, softness if softness.any() else None)
        stiffness = jacobian.swapaxes(1, 2) @ sums.hessian
        hessian, pull = stiffness @ jacobian, sums.gradient
        if products is not None:
            count = products.form.n_pairs
            own, curvature = products.curvature(coefs, at_points, pull[:, :count])
            inside, pull = inner[:, : own.shape[1]], np.concatenate([own, pull[:, count:]], axis=1)
            hessian += inside.swapaxes(1, 2) @ curvature @ inside
        size, pull = self.polynomial.size, self.entries_of(pull)
        hessian[:, :size, :size] += expansion.curvature(pull)
        value = sums.loss + sums.barrier
        value[sums.lowest <= 0] = np.inf
        gradient = (sums.gradient[:, None, :] @ jacobian)[:, 0]
        return Local(
            value, sums.loss, sums.lowest, gradient, hessian, pull, summed, jacobian, stiffness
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
    """A score's length trades off against ``P`` in these coordinates, so steps keep it fixed."""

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
