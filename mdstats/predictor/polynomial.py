"""A polynomial map from coordinates to coefficients, with its first two derivatives."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array


@dataclass(frozen=True, eq=False)
class Polynomial:
    """``entries = sum_k t^k [1, theta]' tensors[k] [1, theta]``, where ``t = theta[0]``."""

    tensors: Array  # (powers, entries, 1 + size, 1 + size), symmetric in the last two
    squared: tuple[int, ...] = ()  # coordinates that enter as their squares, to keep a sign

    @cached_property
    def size(self) -> int:
        return int(self.tensors.shape[2]) - 1

    @cached_property
    def _by_coordinate(self) -> Array:
        return np.ascontiguousarray(self.tensors.reshape(-1, self.size + 1).T)

    @cached_property
    def _second_derivatives(self) -> Array:
        powers, entries = self.tensors.shape[:2]
        return 2.0 * self.tensors[:, :, 1:, 1:].reshape(powers * entries, self.size**2)

    def expand(self, theta: Array) -> Expansion:
        point = np.ones((len(theta), self.size + 1))
        point[:, 1:] = theta[:, : self.size]
        if self.squared:
            point[:, 1:][:, self.squared] **= 2
        half = (point @ self._by_coordinate).reshape(len(theta), *self.tensors.shape[:3])
        terms = (half @ point[:, None, :, None])[..., 0]
        stretch = None
        if self.squared:
            stretch = np.ones((len(theta), self.size))
            stretch[:, self.squared] = 2.0 * theta[:, self.squared]
        return Expansion(self, point[:, 1:2], terms, half[..., 1:], stretch)


class Expansion(NamedTuple):
    """A polynomial at a batch of points: each power's term, and half of that term's gradient."""

    polynomial: Polynomial
    t: Array
    terms: Array
    half: Array
    stretch: Array | None  # the derivative of squaring

    def value(self) -> Array:
        if self.terms.shape[1] == 1:
            return self.terms[:, 0]
        return _horner(self.terms, self.t)

    def jacobian(self) -> Array:
        jacobian = self._jacobian()
        return jacobian if self.stretch is None else jacobian * self.stretch[:, None, :]

    def curvature(self, pull: Array) -> Array:
        """The Hessian of ``pull @ entries``."""
        hessian, squared = self._curvature(pull), self.polynomial.squared
        if self.stretch is not None:
            hessian *= self.stretch[:, :, None] * self.stretch[:, None, :]
            hessian[:, squared, squared] += 2.0 * (pull[:, None] @ self._jacobian())[:, 0, squared]
        return hessian

    def _jacobian(self) -> Array:
        if self.terms.shape[1] == 1:
            return 2.0 * self.half[:, 0]
        jacobian = 2.0 * _horner(self.half, self.t[:, :, None])
        jacobian[:, :, 0] = self.terms[:, 1] + 2.0 * self.t * self.terms[:, 2]
        return jacobian

    def _curvature(self, pull: Array) -> Array:
        shape = (len(pull), self.polynomial.size, self.polynomial.size)
        second = self.polynomial._second_derivatives
        if self.terms.shape[1] == 1:
            return (pull @ second).reshape(shape)
        once = pull * self.t
        hessian = (np.concatenate([pull, once, once * self.t], axis=1) @ second).reshape(shape)
        rate = self.half[:, 1] + 2.0 * self.t[:, :, None] * self.half[:, 2]
        hessian[:, 0] = hessian[:, :, 0] = 2.0 * (pull[:, None, :] @ rate)[:, 0]
        hessian[:, 0, 0] = 2.0 * (pull * self.terms[:, 2]).sum(axis=1)
        return hessian


def _horner(terms: Array, t: Array) -> Array:
    return np.asarray(terms[:, 0] + t * (terms[:, 1] + t * terms[:, 2]))
