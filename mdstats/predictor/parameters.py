"""From the solver's coefficients to the parameters that users read.

The map is analytic, so its derivative comes from a complex step, exact to rounding.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.basis import Basis
from mdstats.predictor.limits import NO_SPARE, slope_signs
from mdstats.predictor.structure import AxisGroup

_STEP = 1e-40


class _Axes(NamedTuple):
    """A batch of solutions as axes on whitened columns, before their signs are chosen."""

    vectors: list[Array]  # per source: intercept, if it has one, and slopes
    corr: Array  # between all sources
    spare: Array


@dataclass(frozen=True, eq=False)
class ParameterMap:
    basis: Basis
    offset: float
    scale: float

    def values(self, coefs: Array, like: Array | None = None) -> Array:
        """Parameters for each row of ``coefs``, signed by convention or to resemble ``like``."""
        axes = self._axes(coefs)
        return self._assemble(coefs, axes, self._signs(axes, like))

    def with_derivatives(
        self, coefs: Array, directions: Array, like: Array | None = None
    ) -> tuple[Array, Array]:
        """One solution's parameters, and their derivatives along the columns of ``directions``."""
        stepped = np.repeat(coefs[None].astype(complex), directions.shape[1] + 1, axis=0)
        stepped.imag[1:] = _STEP * directions.T
        axes = self._axes(stepped)
        first = _Axes([vector[:1].real for vector in axes.vectors], axes.corr[:1].real, axes.spare)
        values = self._assemble(stepped, axes, self._signs(first, like))
        return values[0].real, values[1:].imag.T / _STEP

    def _axes(self, coefs: Array) -> _Axes:
        structure = self.basis.structure
        matrix = structure.form.matrix(coefs)
        spare, taken = matrix[:, 0, 0], structure.form.n_pairs
        corr = np.zeros_like(matrix[:, 1:, 1:])
        vectors = []
        for group in (group for group in structure.groups if group.size):
            own = slice(group.span.start - 1, group.span.stop - 1)
            intercepts, slopes, corr[:, own, own], height = _group_axes(group, matrix)
            spare = spare - group.sign * height
            for index, score in enumerate(group.scores):
                vector, width = (
                    slopes[:, index, None],
                    self.basis.sources[score - 1].whitening.size,
                )
                if width > 1:
                    vector, taken = vector * coefs[:, taken : taken + width], taken + width
                parts = [intercepts[:, index : index + 1], vector[:, :width]]
                vectors.append(np.concatenate(parts, axis=1))
        return _Axes(vectors, corr, spare)

    def _signs(self, axes: _Axes, like: Array | None) -> Array:
        """Keep correlations positive if signs allow; then give each linked set a positive mean."""
        if not axes.vectors:
            return np.ones((1, 0))
        links = axes.corr * (np.abs(axes.corr) > 1e-7)
        if like is None:
            pairs = zip(axes.vectors, self.basis.sources, strict=True)
            means = [
                (vector[:, 0] if p.whitening.spans_constant else vector @ p.whitening.shift)
                + 1e-9 * vector[:, -1:].sum(axis=1) * np.sign(p.whitening.transform[-1:, :1].sum())
                for vector, p in pairs
            ]
        else:
            originals = self._axes(like[None])
            turn = self._signs(originals, None)[0]
            triples = zip(axes.vectors, originals.vectors, turn, strict=True)
            means = [_likeness(vector, original) * sign for vector, original, sign in triples]
            # Axes that the original has merged keep their correlation, and a slope may cross 0.
            links = links * originals.corr * np.outer(turn, turn) * (np.abs(originals.corr) > 0.999)
        if self.basis.specification.corr is not None:
            links = np.abs(axes.corr)
        patterns = _sign_patterns(len(means))
        agreement = ((patterns @ links) * patterns).sum(axis=2)
        allowed = agreement >= agreement.max(axis=1, keepdims=True) - 1e-12
        return patterns[np.where(allowed, np.array(means).T @ patterns.T, -np.inf).argmax(axis=1)]

    def _assemble(self, coefs: Array, axes: _Axes, signs: Array) -> Array:
        basis, specification = self.basis, self.basis.specification
        params = np.zeros((len(coefs), specification.n_params), dtype=coefs.dtype)
        for index, source in enumerate(basis.sources):
            positions, merge = basis.coefficient_maps[index]
            raw = axes.vectors[index] @ source.whitening.backward.T
            share = merge / np.abs(merge).sum(axis=1, keepdims=True)
            params[:, positions] = self.scale * signs[:, index, None] * (raw @ share)
        for sign, constants in specification.constant_positions.items():
            square = sign * axes.spare / len(constants)
            size = np.sqrt(np.where(square.real > NO_SPARE, square, 0.0))
            params[:, constants] = self.scale * size[:, None]
        for position, (a, b) in enumerate(basis.correlated_scores, specification.spans[-2].start):
            params[:, position] = axes.corr[:, a, b] * signs[:, a] * signs[:, b]
        outer = self.scale * coefs[:, basis.structure.form.n_inside :]
        if basis.covariates.spans_constant:
            outer[:, 0] += self.offset
        params[:, specification.spans[-1]] = outer @ basis.covariates.backward.T
        return params

    def units(self) -> Array:
        """Each parameter's change for a unit change on the whitened scale."""
        basis = self.basis
        units = np.full(basis.specification.n_params, self.scale)
        for source, (positions, merge) in zip(basis.sources, basis.coefficient_maps, strict=True):
            units[positions] *= np.abs(source.whitening.backward).sum(axis=1) @ np.abs(merge)
        units[basis.specification.spans[-2]] = 1.0
        units[basis.specification.spans[-1]] *= np.abs(basis.covariates.backward).sum(axis=1)
        return units


def _likeness(vectors: Array, original: Array) -> Array:
    """Inner products, without an intercept that diverges beside finite slopes and so can flip."""
    products = vectors * original
    for each in (vectors, original):
        far = np.abs(each[:, :1]) * np.abs(each[:, 1:]).sum(axis=1, keepdims=True) > 30
        products[:, :1] *= ~far
    return np.asarray(products.sum(axis=1))


def _group_axes(group: AxisGroup, matrix: Array) -> tuple[Array, Array, Array, Array]:
    """Intercepts, slopes and correlations from ``A = D R D`` and ``g = D R intercepts``."""
    curvature = group.sign * matrix[:, group.span, group.span]
    squares = curvature.diagonal(axis1=1, axis2=2)
    slopes = np.sqrt(np.where(squares.real > 1e-30, squares, 1e-30))
    corr, count = group.metric, group.n_intercepts
    if group.corr is not None:
        slopes = slopes * slope_signs(group, curvature.real)
    elif group.size > 1:
        corr = curvature / (slopes[:, :, None] * slopes[:, None, :])
        corr.real.clip(-1.0, 1.0, out=corr.real)
        corr[:, np.arange(group.size), np.arange(group.size)] = 1.0
    pulls = (group.sign * matrix[:, 0, group.span] / slopes)[:, :count]
    if corr.ndim == 2:
        intercepts = pulls @ group.inverse
    else:
        nudged = corr[:, :count, :count] + 1e-15 * np.eye(count)
        intercepts = np.linalg.solve(nudged, pulls[:, :, None])[:, :, 0]
    return intercepts, slopes, corr, (intercepts * pulls).sum(axis=1)


@lru_cache(maxsize=16)
def _sign_patterns(count: int) -> Array:
    return np.array(list(product((1.0, -1.0), repeat=count)))
