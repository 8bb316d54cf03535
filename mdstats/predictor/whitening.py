"""Orthonormal columns for one linear source, and the maps to and from its own coefficients.

All later work is done on these columns, so units, origins, factor codings and collinearity are
dealt with here, once.
"""

from dataclasses import dataclass, replace

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.least_squares import MANY_COLUMNS, cross, inverse_factor

# Relative to unit-variance columns: well above rounding, below a quartic in calendar years.
_COLLINEAR = 1e-9
_CONSTANT = 1e-13


@dataclass(frozen=True, eq=False)
class Whitening:
    """``raw @ [1?, x]`` equals ``(forward @ raw) @ [1?, whitened]``.

    The raw side has a leading 1 if ``intercept``, the whitened side if ``spans_constant``.
    """

    intercept: bool
    spans_constant: bool
    centre: Array
    transform: Array  # whitened = transform @ (x - centre) + shift
    shift: Array
    forward: Array
    backward: Array  # a right inverse of forward
    aliased: Array  # raw coefficients that the columns do not determine
    constraints: Array  # rows of the fitted data satisfy constraints @ (x - centre) = 0

    @property
    def size(self) -> int:
        return len(self.transform)

    def apply(self, columns: Array, out: Array) -> None:
        if self.transform.shape == (1, 1):
            np.subtract(columns, self.centre[0], out=out)
            out *= self.transform[0, 0]
        else:
            np.matmul(self.transform, columns - self.centre[:, None], out=out)
        if not self.spans_constant:
            out += self.shift[:, None]

    def without_intercept(self) -> Whitening:
        """The constant stays among the whitened columns, but no raw coefficient stands for it."""
        parts = {"forward": self.forward[:, 1:], "backward": self.backward[1:]}
        return replace(self, intercept=False, aliased=self.aliased[1:], **parts)  # type: ignore[arg-type]

    def with_last(self, position: int) -> Whitening:
        """Turned so that the raw coefficient at ``position`` depends on the last column alone."""
        turn = np.linalg.qr(self.backward[position, 1:, None], mode="complete")[0].T[::-1]
        whole = np.eye(self.size + 1)
        whole[1:, 1:] = turn
        forward, backward = whole @ self.forward, self.backward @ whole.T
        return replace(self, transform=turn @ self.transform, forward=forward, backward=backward)

    def is_new(self, columns: Array) -> Array:
        """Rows that break a collinearity of the fitted data, such as those of an empty cell."""
        departure = self.constraints @ (columns - self.centre[:, None])
        return np.asarray((np.abs(departure) > 1e-6).any(axis=0))


def whiten(
    columns: Array, weights: Array | None, *, intercept: bool, centred: bool = False
) -> Whitening:
    """Whiten ``columns`` (columns, rows) under ``weights`` of mean 1.

    With ``centred``, the raw coefficients multiply ``x - centre`` instead of ``x``.
    """
    n_rows = columns.shape[1]
    centre = (columns.sum(axis=1) if weights is None else columns @ weights) / n_rows
    spread, transform, constraints = _principal_axes(columns, centre, weights)
    level = np.zeros_like(centre) if centred else centre
    shift = np.zeros(len(transform))
    carrier = _carrier_of_constant(constraints, level, intercept)
    if carrier is None:
        if level.any():
            spread, transform = _uncentre(spread, transform, level)
            shift = transform @ level
        forward, backward = spread, transform.T
    else:
        forward, backward = _with_constant(spread, transform, level, carrier, intercept)
    aliased = np.zeros(len(backward), dtype=bool)
    if len(constraints):
        backward, aliased = _least_norm(forward, backward)
    return Whitening(
        intercept,
        carrier is not None,
        centre,
        transform,
        shift,
        forward,
        backward,
        aliased,
        constraints,
    )


def _triangle(rows: Array) -> Array:
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _triangular_factor(columns: Array, centre: Array, weights: Array | None) -> Array:
    """``R`` with ``R' R`` the covariance. QR keeps the digits that a cross-product would lose."""
    size, n_rows = columns.shape
    factor = np.zeros((size, size))
    for block in row_blocks(n_rows, size if size < 50 else 1):
        part = columns[:, block] - centre[:, None]
        if weights is not None:
            part *= np.sqrt(weights[block])
        if size == 1:
            factor = np.hypot(factor, np.sqrt(part @ part.T))
        elif size:
            factor = _triangle(np.concatenate([factor.T, part], axis=1).T)
    return np.asarray(factor / np.sqrt(n_rows))


def _principal_axes(
    columns: Array, centre: Array, weights: Array | None
) -> tuple[Array, Array, Array]:
    """``spread`` and ``transform`` with ``x - centre = spread' whitened``, and what is left out."""
    if len(columns) > MANY_COLUMNS:
        gram = cross(columns - centre[:, None], weights) / columns.shape[1]
        varies = gram.diagonal() > _CONSTANT * centre * centre
        if varies.all() and (transform := inverse_factor(gram)) is not None:
            return transform @ gram, transform, gram[:0]
    factor = _triangular_factor(columns, centre, weights)
    scale = np.sqrt((factor * factor).sum(axis=0))
    varies = scale > _CONSTANT * np.abs(centre)
    if len(scale) <= 1 and varies.all():
        return factor, 1.0 / factor, factor[:0]
    scale = np.where(varies, scale, np.where(centre == 0, 1.0, np.abs(centre)))
    _, values, directions = np.linalg.svd(factor * varies / scale)
    # Their signs are the library's to choose, and must not depend on the order of the rows.
    directions *= np.where(directions @ np.sqrt(np.arange(2, len(scale) + 2)) < 0, -1, 1)[:, None]
    kept = values > _COLLINEAR
    spread = values[kept, None] * directions[kept] * scale
    return spread, directions[kept] / scale / values[kept, None], directions[~kept] / scale


def _carrier_of_constant(constraints: Array, level: Array, intercept: bool) -> Array | None:
    """Raw coefficients whose source is 1 at every row, as with a full set of dummies."""
    if intercept:
        return np.eye(len(level) + 1)[0]
    levels = constraints @ level
    if levels @ levels < 1e-12:
        return None
    return np.asarray(levels @ constraints / (levels @ levels))


def _with_constant(
    spread: Array, transform: Array, level: Array, carrier: Array, intercept: bool
) -> tuple[Array, Array]:
    first = int(intercept)
    forward = np.zeros((len(spread) + 1, len(carrier)))
    forward[0, :first], forward[0, first:], forward[1:, first:] = 1.0, level, spread
    backward = np.zeros(forward.shape[::-1])
    backward[first:, 1:] = transform.T
    backward[:, 1:] -= carrier[:, None] * (transform @ level)
    backward[:, 0] = carrier
    return forward, backward


def _uncentre(spread: Array, transform: Array, level: Array) -> tuple[Array, Array]:
    """Make the columns orthonormal about 0 rather than about their mean."""
    moments = np.vstack([np.eye(len(transform)), transform @ level])
    factor = _triangle(moments)
    return factor @ spread, np.linalg.solve(factor.T, transform)


def _least_norm(forward: Array, backward: Array) -> tuple[Array, Array]:
    """Choose the shortest raw coefficients, as statsmodels does, and find the aliased ones."""
    size = np.sqrt((forward * forward).sum(axis=0))
    size[size == 0] = 1.0
    null = np.linalg.svd(forward / size)[2][len(forward) :].T
    aliased = (null * null).sum(axis=1) > 1e-14
    null = np.linalg.qr(null * aliased[:, None] / size[:, None])[0]
    return backward - null @ (null.T @ backward), aliased
