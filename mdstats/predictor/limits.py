"""Whether a ``P`` belongs to the model or its limits, and a finite stand-in for a limit.

Completing squares in ``f = c + 2 g's + s'A s`` leaves the constant

    spare = c - h_real + h_imag        h = g' A^-1 g within one kind,

which must be 0 unless a constant axis of the right kind takes it up. Where a kind's ``A`` is
singular, a vanishing change to ``A`` makes its ``h`` as large as we like: that is a limit.
"""

from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.structure import AxisGroup, Structure

NO_SPARE = 1e-9
# Curvatures relative to the largest slope term of P: zero but for rounding, and as good as zero.
_FLAT, _NEARLY_FLAT, _FLAT_IN_PARABOLA = 1e-13, 1e-8, 1e-4
_LEAST_LINEAR = 1e-13  # a smaller one leaves a curvature that the parameters read as 0
_SHARE_OF_HEIGHT = 0.25
_ENDLESS = 100.0  # an h beyond this, with the outcome's mean square 1, needs a diverging intercept


class Settled(NamedTuple):
    matrix: Array  # P, or its stand-in
    spare: float
    inside: bool  # the model or one of its limits reaches P
    degenerate: Array  # per score: it takes part in a direction with no curvature
    diverging: Array  # per score: its intercept is infinite


class _Squares(NamedTuple):
    """One kind's axes with intercepts, along the principal directions of their curvature."""

    group: AxisGroup
    scales: Array  # of the scores, before they are turned to those directions
    vectors: Array
    curvatures: Array
    linear: Array
    signs: Array
    null: Array
    regular: float  # h of the directions that have curvature
    rest: float  # h of the others
    by_correlation: bool  # a null direction mixes axes that each have a slope


def slope_signs(group: AxisGroup, curvature: Array) -> Array:
    """Signs of the slopes, up to one per linked set, from ``A = D R D`` with ``R`` fixed."""
    if group.corr is None or group.orthogonal:
        return np.ones(curvature.shape[:-1])
    links = np.sign(curvature * group.metric) + np.eye(group.size)
    paths = np.linalg.matrix_power(links, group.size)
    first = (paths != 0).argmax(axis=-1)
    return np.sign(np.take_along_axis(paths, first[..., None], axis=-1)[..., 0])


def settle(
    structure: Structure, matrix: Array, parabolic: bool = False, near: bool = False
) -> Settled:
    """``matrix`` is the radicand's. A ``near`` stand-in goes only a short way along the path."""
    unit = max(float(np.abs(matrix[1:]).max(initial=0.0)), 1e-7)
    kinds = [_squares(group, matrix, unit, parabolic) for group in structure.groups]
    extra = [kind.rest for kind in kinds]
    if parabolic:
        # So high a root is straight along a null direction, whatever share of it that carries.
        extra = [min(amount, _SHARE_OF_HEIGHT) for amount in extra]
    elif max(extra, default=0.0) > _ENDLESS:
        far = _ENDLESS if near else _far(kinds, unit)
        extra = [min(amount, far) for amount in extra]
    spare = float(matrix[0, 0])
    for kind, amount in zip(kinds, extra, strict=True):
        spare -= kind.group.sign * (kind.regular + amount)
    inside = abs(spare) <= NO_SPARE
    for index, kind in enumerate(kinds):
        if kind.group.sign * spare > NO_SPARE and (kind.group.constant or kind.null.any()):
            inside = True
            if not kind.group.constant:
                extra[index], spare = extra[index] + abs(spare), 0.0
    degenerate, diverging = np.zeros((2, len(matrix)), dtype=bool)
    matrix = matrix.copy()
    for kind, amount in zip(kinds, extra, strict=True):
        if kind.null.any():
            scores = list(kind.group.scores[: kind.group.n_intercepts])
            degenerate[scores] = np.abs(kind.vectors[:, kind.null]).max(axis=1) > 1e-4
            endless = amount > (1e-6 if kind.by_correlation else 0.5 * _ENDLESS)
            diverging[scores] = degenerate[scores] & endless
            _stand_in(matrix, kind, amount, unit)
    return Settled(matrix, spare, inside, degenerate, diverging)


def _squares(group: AxisGroup, matrix: Array, unit: float, parabolic: bool) -> _Squares:
    count = group.n_intercepts
    span = slice(group.span.start, group.span.start + count)
    curvature, linear = group.sign * matrix[span, span], group.sign * matrix[0, span]
    signs = slope_signs(group, group.sign * matrix[group.span, group.span])[:count]
    if group.corr is None and count > 1:
        values, vectors = np.linalg.eigh(curvature)
        linear = linear @ vectors
    else:
        values, vectors = curvature.diagonal(), np.eye(count)
    null = values < _FLAT * unit
    values = np.maximum(values, 1e-3 * _FLAT * unit)
    heights = linear * linear / values
    # A parabola's stand-in is lower than its root was, which a nearly straight axis cannot follow.
    flat, high = (_FLAT_IN_PARABOLA, _SHARE_OF_HEIGHT) if parabolic else (_NEARLY_FLAT, _ENDLESS)
    null |= (values < flat * unit) & (heights > high)
    mixes = False
    if null.any() and not null.all():
        mixes = bool((np.abs(vectors[:, null]).max(axis=0) < 1 - 1e-8).any())
    rest = float(heights[null].sum()) if (np.abs(linear[null]) > 1e-9 * unit).any() else 0.0
    scales = np.ones(count)
    if mixes and curvature.diagonal().min() > _NEARLY_FLAT * unit:
        # In the correlations' own directions, a stand-in leaves even a small slope as it is.
        scales = np.sqrt(curvature.diagonal())
        values, turned = np.linalg.eigh(curvature / np.outer(scales, scales))
        vectors, linear = turned, vectors @ linear / scales @ turned
        null, values = np.arange(count) < null.sum(), np.maximum(values, _FLAT)
    scaled = signs * linear / np.sqrt(values) * ~null
    regular = float(scaled @ (scaled if group.corr is None else group.inverse @ scaled))
    return _Squares(group, scales, vectors, values, linear, signs, null, regular, rest, mixes)


def _far(kinds: list[_Squares], unit: float) -> float:
    """A stand-in's ``h``, where the error of stopping short meets that of rounding.

    Stopping short leaves a curvature ``a^2 / h``, for a linear term ``a`` along the null
    directions. Rounding the paper's parameters costs ``1e-16 h``, or ``1e-16 h^2 / a^2`` times the
    largest curvature when a correlation carries the limit.
    """
    sizes = [max(float(np.square(kind.linear[kind.null]).sum()), 1e-10 * unit**2) for kind in kinds]
    short = max(
        size * kind.scales.max(initial=0.0) ** 2 for kind, size in zip(kinds, sizes, strict=True)
    )
    far = 1e7 * unit
    for kind, size in zip(kinds, sizes, strict=True):
        if kind.by_correlation:
            far = min(far, (3e15 * size * short / kind.curvatures.max()) ** (1 / 3))
    return float(max(far, _ENDLESS))


def _stand_in(matrix: Array, kind: _Squares, extra: float, unit: float) -> None:
    """Give the null directions the curvature that adds ``extra`` to ``h``."""
    group, null, count = kind.group, kind.null, kind.group.n_intercepts
    linear, values = kind.linear.copy(), kind.curvatures.copy()
    vectors = kind.scales[:, None] * kind.vectors
    if extra <= NO_SPARE:
        linear[null], values[null] = 0.0, _FLAT * unit
    else:
        least = max(unit * (1e-5 if kind.by_correlation else 1e-9), _LEAST_LINEAR)
        if np.abs(linear[null]).max() < least:
            linear[null] = least
        values[null] = _curvature_for(kind, linear, extra)
    span = slice(group.span.start, group.span.start + count)
    if group.corr is None:
        curvature = (vectors * values) @ vectors.T
    else:
        slopes = kind.signs * np.sqrt(values)
        curvature = group.metric[:count, :count] * np.outer(slopes, slopes)
    matrix[span, span] = group.sign * curvature
    matrix[0, span] = matrix[span, 0] = group.sign * (vectors @ linear)


def _curvature_for(kind: _Squares, linear: Array, extra: float) -> float:
    """``extra = 2 b t + a t^2`` in ``t = 1 / sqrt(curvature)``."""
    moving = kind.signs * linear * kind.null
    if kind.group.corr is None:
        return float(moving @ moving / extra)
    still = kind.signs * linear * ~kind.null / np.sqrt(kind.curvatures)
    a, b = moving @ kind.group.inverse @ moving, moving @ kind.group.inverse @ still
    return float((a / (np.sqrt(b * b + a * extra) - b)) ** 2)
