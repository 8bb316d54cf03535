"""The predictor from its quadratic ``f``, and a loss's derivatives carried back through the root.

Without an outer intercept the root is ``sqrt(f)``. With one, its height trades off against that
intercept along a curved valley, whose far end is a parabola. A raised form has a coefficient for
the place in the valley, the sharpness ``k``:

    root = (sqrt(radicand) - h) / k        radicand = h^2 + k f        h = 1 - k

This is ``sqrt(f)`` at ``k = 1`` and ``f / 2`` at ``k = 0``, and smooth through both. It solves
``k root^2 + 2 h root = f``, so that ``d root = (df + root (2 - root) dk) / (2 sqrt(radicand))``.
"""

from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.families.base import Derivatives
from mdstats.predictor import quadratic
from mdstats.predictor.quadratic import Form

ROUNDING = 1e-11  # of the radicand, whose typical size is 1
COMPLEX_STEP = 1e-40  # for derivatives that are exact to rounding
PARABOLIC = 1e-6  # a sharpness below this is the parabola, and a stand-in for it has this one
_STEEP = 10.0
_ON_WALL = 1e-6  # of the radicand's square root


class Root(NamedTuple):
    """At each member and row."""

    value: Array
    length: Array  # the radicand's square root


def sharpness(form: Form, coefs: Array) -> Array:
    """(members, 1), of a raised form."""
    return coefs[:, form.n_inside : form.n_curve]


def is_parabolic(form: Form, coefs: Array) -> Array:
    return np.asarray((coefs[..., form.n_inside : form.n_curve].real < PARABOLIC).any(axis=-1))


def radicand(form: Form, coefs: Array, f: Array) -> Array:
    if not form.raised:
        return f
    k = sharpness(form, coefs)
    result = k * f
    result += (1 - k) ** 2
    return np.asarray(result)


def from_length(form: Form, coefs: Array, f: Array, length: Array) -> Root:
    if not form.raised:
        return Root(length, length)
    k = sharpness(form, coefs)
    low = k > 0.5  # each form of the root loses its digits where the other keeps them
    if low.all():
        return Root((length - (1 - k)) / k, length)
    if not low.any():
        return Root(f / (length + (1 - k)), length)
    return Root(np.where(low, length - (1 - k), f) / np.where(low, k, length + (1 - k)), length)


def evaluate(form: Form, coefs: Array, f: Array, rounding: float = ROUNDING) -> Root:
    """On the wall where the radicand is negative only by ``rounding``, and NaN beyond."""
    under = radicand(form, coefs, f)
    if under.size and under.min() < 0:
        under = np.where(under < -rounding, np.nan, np.maximum(under, 0.0))
    return from_length(form, coefs, f, np.sqrt(under))


def eta(form: Form, coefs: Array, columns: Array, root: Array) -> Array:
    if coefs.shape[1] == form.n_curve:
        return root if form.sign > 0 else -root
    total: Array = coefs[:, form.n_curve :] @ columns[form.first_covariate :]
    return np.asarray((np.add if form.sign > 0 else np.subtract)(total, root, out=total))


def slope(form: Form, length: Array, lift: float = 0.0) -> Array:
    """``d eta / d f``, with ``lift`` added to the radicand. On the wall it has none, and is 0."""
    length = np.sqrt(length * length + lift) if lift else length
    return np.divide(0.5 * form.sign, length, out=np.zeros_like(length), where=length > _ON_WALL)


def jacobian(form: Form, columns: Array, gradient: Array, root: Array, slopes: Array) -> Array:
    """The derivative of ``eta``, (members, coefficients, rows), from that of ``f``."""
    covariates = columns[form.first_covariate :]
    result = np.empty((len(slopes), form.n_curve + len(covariates), columns.shape[1]))
    np.multiply(gradient, slopes[:, None], out=result[:, : form.n_inside])
    if form.raised:
        np.multiply(root * (2 - root), slopes, out=result[:, form.n_inside])
    result[:, form.n_curve :] = covariates
    return result


def radicand_gradient(form: Form, coefs: Array, f: Array, gradient: Array) -> Array:
    """One member's derivative of the radicand in the curve's coefficients, from that of ``f``."""
    gradient = gradient.reshape(gradient.shape[-2:])
    if not form.raised:
        return gradient
    k = sharpness(form, coefs)
    return np.concatenate([k * gradient, f - 2 * (1 - k)])


def normalised(form: Form, coefs: Array, least: float = PARABOLIC) -> tuple[Array, Array]:
    """The radicand's own ``P``, and the sharpness, which is taken to be at least ``least``."""
    matrix = form.matrix(coefs)
    if not form.raised:
        return matrix, np.ones(coefs.shape[:-1])
    k = coefs[..., form.n_inside]
    # A steep parabola needs a higher root to stand in for it.
    least = least / np.maximum(np.abs(matrix.real).max(axis=(-2, -1)) / _STEEP, 1.0)
    k = k + np.maximum(least - k.real, 0.0)
    matrix *= k[..., None, None]
    matrix[..., 0, 0] += (1 - k) ** 2
    return matrix, k


def lowered(form: Form, coefs: Array, least: float) -> Array:
    """The same curve with no sharpness among its coefficients: a plain root and an intercept."""
    if not form.raised:
        return coefs
    matrix, k = normalised(form, coefs, least)
    plain = np.delete(coefs, form.n_inside, axis=-1)
    plain[..., : form.n_pairs] = matrix[..., form.pairs[0], form.pairs[1]] / (k * k)[..., None]
    plain[..., form.n_inside] -= form.sign * (1 - k) / k
    return plain


def loss_derivatives(
    form: Form,
    coefs: Array,
    columns: Array,
    f: quadratic.Quadratic,
    root: Root,
    loss: Derivatives,
    barrier: tuple[Array, Array] | None,
) -> tuple[Array, Array]:
    """Gradient and Hessian in the coefficients. ``barrier`` has two derivatives in the radicand."""
    m, curve, covariates = form.n_inside, form.n_curve, columns[form.first_covariate :]
    k: Array | float = sharpness(form, coefs) if form.raised else 1.0
    slopes = (0.5 * form.sign) / root.length
    first = loss.first * slopes
    second = first * (-2.0 * k)
    second += 1.0 if loss.second is None else loss.second
    second *= slopes
    second *= slopes
    size = curve + len(covariates)
    total, hessian = np.empty((len(coefs), size)), np.empty((len(coefs), size, size))
    if form.raised:
        # The sharpness moves the root as a column of f would, with a term of its own on top.
        like_f, own = root.value * (2 - root.value), first * (root.value - 1) / root.length
        across = second * like_f - own
        total[:, m], hessian[:, m, m] = _dots(first, like_f), _dots(across - own, like_f)
        if barrier is not None:
            rise = f.value - 2 * (1 - k)
            across += barrier[1] * k * rise + barrier[0]
            total[:, m] += _dots(barrier[0], rise)
            hessian[:, m, m] += _dots(barrier[1] * rise, rise) + 2 * barrier[0].sum(axis=1)
        hessian[:, m, :m] = hessian[:, :m, m] = (f.gradient @ across[:, :, None])[:, :, 0]
    if barrier is not None:
        first += barrier[0] * k
        second += barrier[1] * (k * k)
    total[:, :m], hessian[:, :m, :m] = quadratic.inside_derivatives(
        form, coefs, columns, f.gradient, first, second
    )
    if len(covariates):
        curved = slopes if loss.second is None else slopes * loss.second
        hessian[:, :m, curve:] = (f.gradient * curved[:, None, :]) @ covariates.T
        if form.raised:
            hessian[:, m, curve:] = (curved * like_f) @ covariates.T
        hessian[:, curve:, :curve] = hessian[:, :curve, curve:].swapaxes(1, 2)
        weighted = covariates if loss.second is None else covariates * loss.second[..., None, :]
        total[:, curve:], hessian[:, curve:, curve:] = (
            loss.first @ covariates.T,
            weighted @ covariates.T,
        )
    if loss.coupling is not None:
        hessian -= loss.coupling(jacobian(form, columns, f.gradient, root.value, slopes))
    return total, hessian


def _dots(a: Array, b: Array) -> Array:
    return np.asarray((a[:, None, :] @ b[:, :, None])[:, 0, 0])
