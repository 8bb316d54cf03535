"""From the optimiser's coefficients to the parameters that users read.

The map is analytic, so its derivative comes from a complex step, exact to rounding.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.basis import Basis, ScoreSource
from mdstats.predictor.edges import diverging_parameters
from mdstats.predictor.limits import NO_SPARE, Settled, settle, slope_signs
from mdstats.predictor.root import COMPLEX_STEP, PARABOLIC, is_parabolic, normalised
from mdstats.predictor.structure import AxisGroup

_NO_SQUARE, _NUDGE = 1e-30, 1e-15  # keep a slope, and the correlations' inverse, finite
_UNLINKED, _ONE_AXIS, _MERGED = 1e-7, 0.9, 0.999  # correlations
_SINGULAR = 1e-7  # an eigenvalue of the curvature, relative to P
_TURNS_NEAR = 2.0  # an axis whose mean is under this many times its reach is 0 in or near the data
_LEADING = 1 / 3  # of the largest standardised slope
_FAR_INTERCEPT = 30.0
_NEAR_SHARPNESS = 0.03
_LOWER = 100.0  # how much lower a second stand-in for a parabola is


class _Axes(NamedTuple):
    """A batch of solutions as axes on whitened columns, before their signs are chosen."""

    vectors: list[Array]  # per source: intercept, if it has one, and slopes
    corr: Array  # between all sources
    spare: Array


class Parameters(NamedTuple):
    """A batch of solutions as parameters."""

    params: Array  # at a limit, a finite point far along the path to it
    diverging: Array
    settled: dict[int, Settled]  # by member, for those on an edge
    matrix: Array  # the radicand's P, finite at limits
    signs: Array


@dataclass(frozen=True, eq=False)
class ParameterMap:
    basis: Basis
    offset: float
    scale: float

    def read(self, coefs: Array, like: Array | None = None, near: bool = False) -> Parameters:
        """Parameters for each row of ``coefs``, signed by convention or to resemble ``like``.

        If ``near``, a limit's stand-in is only a short way along the path, where a refit can start.
        """
        structure, specification = self.basis.structure, self.basis.specification
        matrix, k, settled = self._stand_ins(coefs, _NEAR_SHARPNESS if near else PARABOLIC, near)
        axes = self._axes(matrix, coefs)
        signs = self._signs(axes, like)
        params = self._assemble(coefs, k, axes, signs)
        diverging = np.zeros(params.shape, dtype=bool)
        for member, own in settled.items():
            diverging[member] = diverging_parameters(self.basis, own)
        if (parabolic := is_parabolic(structure.form, coefs)).any():
            # What diverges grows at least as the square root of the height.
            low, k, _ = self._stand_ins(coefs[parabolic], _LOWER * PARABOLIC)
            lower = self._assemble(
                coefs[parabolic], k, self._axes(low, coefs[parabolic]), 1 + 0 * signs[parabolic]
            )
            grown = np.abs(params[parabolic]) > 3 * np.abs(lower) + self.units()
            grown[:, specification.spans[-2].start :] = False
            diverging[parabolic] |= grown
            diverging[:, specification.outer_positions] |= parabolic[:, None]
        return Parameters(params, diverging, settled, matrix, signs)

    def lower_stand_in(self, coefs: Array, sharpness: float) -> Array:
        """Parameters for one parabola, from a root that is only as high as ``1 / sharpness``."""
        matrix, k, _ = self._stand_ins(coefs[None], sharpness)
        axes = self._axes(matrix, coefs[None])
        return np.asarray(self._assemble(coefs[None], k, axes, self._signs(axes, None))[0])

    def derivatives(self, coefs: Array, directions: Array, reading: Parameters) -> Array:
        """Of the parameters in one solution's ``reading``, along the columns of ``directions``."""
        stepped = np.repeat(coefs[None].astype(complex), directions.shape[1], axis=0)
        stepped.imag = COMPLEX_STEP * directions.T
        matrix, k = normalised(self.basis.structure.form, stepped)
        matrix.real = reading.matrix
        return (
            self._assemble(stepped, k, self._axes(matrix, stepped), reading.signs).imag.T
            / COMPLEX_STEP
        )

    def _stand_ins(
        self, coefs: Array, least: float = PARABOLIC, near: bool = False
    ) -> tuple[Array, Array, dict[int, Settled]]:
        """The radicand's ``P``, finite at limits, and the sharpness."""
        matrix, k = normalised(self.basis.structure.form, coefs, least)
        parabolic = is_parabolic(self.basis.structure.form, coefs)
        curvatures = np.abs(np.linalg.eigvalsh(matrix[:, 1:, 1:])).min(axis=1, initial=np.inf)
        singular = curvatures <= _SINGULAR * np.maximum(
            k, np.abs(matrix[:, 1:]).max(axis=(1, 2), initial=0.0)
        )
        settled = {
            i: settle(self.basis.structure, matrix[i], parabolic[i], near)
            for i in np.flatnonzero(singular).tolist()
        }
        for member, own in settled.items():
            matrix[member] = own.matrix
        return matrix, k, settled

    def _axes(self, matrix: Array, coefs: Array) -> _Axes:
        structure = self.basis.structure
        spare, taken = matrix[:, 0, 0], structure.form.n_pairs
        corr = np.zeros_like(matrix[:, 1:, 1:])
        vectors = []
        for group in (group for group in structure.groups if group.size):
            own = slice(group.span.start - 1, group.span.stop - 1)
            intercepts, slopes, corr[:, own, own], height = _group_axes(group, matrix)
            spare = spare - group.sign * height
            for index, score in enumerate(group.scores):
                vector, width = slopes[:, index, None], self.basis.sources[score - 1].whitening.size
                if width > 1:
                    vector, taken = vector * coefs[:, taken : taken + width], taken + width
                parts = [intercepts[:, index : index + 1], vector[:, :width]]
                vectors.append(np.concatenate(parts, axis=1))
        return _Axes(vectors, corr, spare)

    def _signs(self, axes: _Axes, like: Array | None) -> Array:
        """The pattern that best meets each wish in turn, among those that met the earlier ones."""
        if not axes.vectors:
            return np.ones((len(axes.corr), 0))
        patterns, fixed = (
            _sign_patterns(len(axes.vectors)),
            self.basis.specification.corr is not None,
        )

        def agreement(links: Array) -> Array:
            # A fixed correlation has its sign already, so the axes that it links turn together.
            return np.asarray(
                ((patterns @ (np.abs(axes.corr) if fixed else links)) * patterns).sum(axis=2)
            )

        if like is None:
            pairs = zip(axes.vectors, self.basis.sources, strict=True)
            turning, means = np.array([_orientation(*pair) for pair in pairs]).transpose(1, 2, 0)
            wishes = [
                agreement(axes.corr * (np.abs(axes.corr) > _ONE_AXIS)),
                turning * 0.5 ** np.arange(turning.shape[1]) @ patterns.T,
                agreement(axes.corr * (np.abs(axes.corr) > _UNLINKED)),
                means @ patterns.T,
            ]
        else:
            originals = self._axes(self._stand_ins(like[None])[0], like[None])
            turn = self._signs(originals, None)[0]
            triples = zip(axes.vectors, originals.vectors, turn, strict=True)
            likeness = [_likeness(vector, original) * sign for vector, original, sign in triples]
            # Axes that the original has merged keep their correlation, and a slope may cross 0.
            merged = originals.corr * np.outer(turn, turn) * (np.abs(originals.corr) > _MERGED)
            wishes = [agreement(axes.corr * merged), np.array(likeness).T @ patterns.T]
        allowed = np.ones(wishes[0].shape, dtype=bool)
        for wish in wishes:
            wish = np.where(allowed, wish, -np.inf)
            best = wish.max(axis=1, keepdims=True)
            allowed = wish >= best - 1e3 * _NUDGE * np.abs(best)
        return np.asarray(patterns[allowed.argmax(axis=1)])

    def _assemble(self, coefs: Array, k: Array, axes: _Axes, signs: Array) -> Array:
        basis, specification, form = self.basis, self.basis.specification, self.basis.structure.form
        params = np.zeros((len(coefs), specification.n_params), dtype=coefs.dtype)
        scale = (self.scale / k)[:, None]
        for index, source in enumerate(basis.sources):
            positions, merge = basis.coefficient_maps[index]
            raw = axes.vectors[index] @ source.whitening.backward.T
            share = merge / np.abs(merge).sum(axis=1, keepdims=True)
            params[:, positions] = scale * signs[:, index, None] * (raw @ share)
        for sign, constants in specification.constant_positions.items():
            square = sign * axes.spare / len(constants)
            size = np.sqrt(np.where(square.real > NO_SPARE, square, 0.0))
            params[:, constants] = scale * size[:, None]
        for position, (a, b) in enumerate(basis.correlated_scores, specification.spans[-2].start):
            params[:, position] = axes.corr[:, a, b] * signs[:, a] * signs[:, b]
        outer = self.scale * coefs[:, form.n_curve :]
        if basis.covariates.spans_constant:
            outer[:, 0] += self.offset - form.sign * scale[:, 0] * (1 - k)
        backward = basis.covariates.backward.T
        params[:, specification.spans[-1]] = outer.real @ backward
        if np.iscomplexobj(outer):  # two real products cost half of a complex one
            params.imag[:, specification.spans[-1]] = np.ascontiguousarray(outer.imag) @ backward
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


def _orientation(vectors: Array, source: ScoreSource) -> tuple[Array, Array]:
    """The sign of the leading slope where the axis is 0 in or near the data, and the axis's mean.

    The mean is near 0 in just those cases, so its sign would flip from sample to sample.
    """
    whitening = source.whitening
    first = int(whitening.intercept)
    means = vectors[:, 0] if whitening.spans_constant else vectors @ whitening.shift
    slopes = vectors @ whitening.backward[first:].T
    squares = np.square(whitening.forward[int(whitening.spans_constant) :, first:]).sum(axis=0)
    slopes *= ~source.dummies
    sizes = slopes * slopes * squares
    leading = sizes >= _LEADING**2 * sizes.max(axis=1, keepdims=True)
    signs = np.sign(slopes[np.arange(len(sizes)), leading.argmax(axis=1)])
    reach = np.abs(slopes) @ source.extents
    return signs * (np.abs(means) < _TURNS_NEAR * reach), means


def _likeness(vectors: Array, original: Array) -> Array:
    """Inner products, without an intercept that diverges beside finite slopes and so can flip."""
    products = vectors * original
    for each in (vectors, original):
        far = np.abs(each[:, :1]) * np.abs(each[:, 1:]).sum(axis=1, keepdims=True) > _FAR_INTERCEPT
        products[:, :1] *= ~far
    return np.asarray(products.sum(axis=1))


def _group_axes(group: AxisGroup, matrix: Array) -> tuple[Array, Array, Array, Array]:
    """Intercepts, slopes and correlations from ``A = D R D`` and ``g = D R intercepts``."""
    curvature = group.sign * matrix[:, group.span, group.span]
    squares = curvature.diagonal(axis1=1, axis2=2)
    slopes = np.sqrt(np.where(squares.real > _NO_SQUARE, squares, _NO_SQUARE))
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
        nudged = corr[:, :count, :count] + _NUDGE * np.eye(count)
        intercepts = np.linalg.solve(nudged, pulls[:, :, None])[:, :, 0]
    return intercepts, slopes, corr, (intercepts * pulls).sum(axis=1)


@lru_cache(maxsize=16)
def _sign_patterns(count: int) -> Array:
    return np.array(list(product((1.0, -1.0), repeat=count)))
