"""A fitted predictor, to be evaluated at any rows. It holds none of the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import one_thread, row_blocks
from mdstats.predictor import quadratic, root
from mdstats.predictor.basis import Basis
from mdstats.predictor.quadratic import Form, Quadratic
from mdstats.predictor.root import COMPLEX_STEP

_DETERMINED = 1e-5  # of a row's largest derivative
_NO_CURVATURE = 1e-8  # of P's largest slope term

Blocks = Iterator[tuple[slice, Array, Array]]


class RawCurve(NamedTuple):
    """``level + sign * sqrt(x' Q x)``, or at the parabola ``level + x' Q x``, for x = 1 and each
    axis's columns. Each part has its value first, then its derivative along each free direction."""

    level: Array  # with the covariates at their centres
    matrix: Array
    parabolic: bool


@dataclass(frozen=True, eq=False)
class Predictor:
    """Columns are given as in the design: one array per axis, then the covariates.

    Derivatives are along the ``free`` directions, in which every covariance is expressed. They are
    finite at limits too, where the paper's parameters are not. Where the likelihood ignores the
    level, the predictor is 0 at the row that has every column at its mean.
    """

    basis: Basis
    form: Form
    coefs: Array
    offset: float
    scale: float
    free: Array
    unidentified: Array  # directions that change no fitted value, but may change a prediction
    rounding: float = root.ROUNDING
    lift: float = 0.0  # of the radicand in derivatives, which rounds off a kink or the wall

    @property
    def n_directions(self) -> int:
        return int(self.free.shape[1])

    @one_thread()
    def eta(self, columns: Sequence[Array]) -> Array:
        """The predictor at each row; NaN where the radicand is negative."""
        result = np.empty(columns[-1].shape[1])
        for span, whitened in self._blocks(columns):
            result[span] = self._values(whitened, self._at(whitened)[1])
        return result

    def linearised(self, columns: Sequence[Array]) -> Blocks:
        """By blocks of rows: their span, their values, and the (directions, rows) derivatives."""
        for span, whitened in self._blocks(columns):
            yield span, *self._linear(whitened)

    def gradient(self, columns: Sequence[Array]) -> tuple[Array, Array]:
        """The values and their (directions, rows) derivatives."""
        n_rows = columns[-1].shape[1]
        eta, derivatives = np.empty(n_rows), np.empty((self.n_directions, n_rows))
        for span, values, jacobian in self.linearised(columns):
            eta[span], derivatives[:, span] = values, jacobian
        return eta, derivatives

    def quadratic_change(self, low: Sequence[Array], high: Sequence[Array]) -> tuple[Array, Array]:
        """A change with the sign of the root's part of ``eta``, on the whitened scale, and its
        (directions, rows) derivatives. It is nearly linear in those, and defined past the wall."""
        change, gradient = self._change(self.basis.whitened(low), self.basis.whitened(high))
        return self.form.sign * change, self.form.sign * self.free[
            : self.form.n_inside
        ].T @ gradient

    def radicand(self, columns: Sequence[Array]) -> Array:
        """What is under the root at each row, and below that its derivative in each direction."""
        form, coefs = self.form, self.coefs[None]
        f = quadratic.evaluate(form, coefs, self.basis.whitened(columns))
        gradient = self.free[: form.n_curve].T @ root.radicand_gradient(form, coefs, *f)
        return np.vstack([root.radicand(form, coefs, f.value), gradient])

    def differential(
        self, columns: Sequence[Array], low: Sequence[Array], high: Sequence[Array]
    ) -> Blocks:
        """As ``linearised``, for the first-order change from ``low`` to ``high``.

        Only ``f`` is differenced. It is a quadratic, so that is exact even beside the wall.
        """
        blocks = zip(*map(self._blocks, (columns, low, high)), strict=True)
        for (span, here), (_, start), (_, end) in blocks:
            yield span, *self._differenced(here, start, end)

    def undetermined(self, columns: Sequence[Array]) -> Array:
        """Rows whose value the fitted data do not determine, such as those of an empty cell."""
        unknown = self.basis.is_new(columns)
        if self.unidentified.size:
            sharp = replace(self, lift=0.0)
            for span, whitened in self._blocks(columns):
                jacobian = sharp._with_jacobian(whitened)[1]
                change = np.abs(self.unidentified.T @ jacobian).max(axis=0)
                unknown[span] |= change > _DETERMINED * np.abs(jacobian).max(axis=0)
        return unknown

    def expansion(self) -> RawCurve:
        """The curve multiplied out in the user's columns, which stays finite at every limit."""
        form, specification = self.form, self.basis.specification
        widths = [axis.n_columns for axis in specification.axes]
        identity = np.eye(sum(widths) + 1)
        columns = np.split(identity[1:], np.cumsum(widths)[:-1])
        columns.append(np.zeros((specification.n_covariates, len(identity))))
        whitened = self.basis.whitened(columns)[: form.loadings.shape[1]]
        whitened[:, 1:] -= whitened[:, :1]
        coefs = self.coefs + 1j * COMPLEX_STEP * np.insert(self.free.T, 0, 0.0, axis=0)
        entries = coefs[:, : form.n_pairs]
        # A limit's vanishing curvature is 0, not the rounding error that stands for it.
        largest = np.abs(entries.real[:, form.pairs[1] > 0]).max(initial=0.0)
        entries.real[np.abs(entries.real) < _NO_CURVATURE * largest] = 0.0
        parabolic = bool(root.is_parabolic(form, self.coefs))
        if not parabolic:
            coefs = root.lowered(form, coefs, 0.0)
        scores = form.loading_matrix(coefs) @ whitened
        matrix = scores.swapaxes(1, 2) @ form.matrix(coefs) @ scores
        matrix *= 0.5 * form.sign * self.scale if parabolic else self.scale**2
        level = 0 * coefs[:, 0] + self._anchor[0] + self.offset
        if self.basis.covariates.spans_constant:
            level += self.scale * coefs[:, form.n_inside + parabolic]
        level.imag[1:] += COMPLEX_STEP * self.scale * (self._anchor[1] @ self.free)
        parts = [
            np.concatenate([each[:1].real, each[1:].imag / COMPLEX_STEP])
            for each in (level, matrix)
        ]
        return RawCurve(parts[0], parts[1], parabolic)

    @cached_property
    def _anchor(self) -> tuple[float, Array]:
        """What is added to every value, and to its derivative, to fix a free level."""
        if not self.basis.specification.free_level:
            return 0.0, np.zeros(len(self.coefs))
        centre = self.basis.centre()
        f = quadratic.evaluate(self.form, self.coefs[None], centre)
        own = root.evaluate(self.form, self.coefs[None], f.value, np.inf)
        value = root.eta(self.form, self.coefs[None], centre, own.value)[0, 0]
        return -float(self.scale * value + self.offset), -self._jacobian(centre, f, own)[:, 0]

    def _linear(self, whitened: Array) -> tuple[Array, Array]:
        values, jacobian = self._with_jacobian(whitened)
        return values, self.scale * self.free.T @ jacobian

    def _differenced(self, here: Array, start: Array, end: Array) -> tuple[Array, Array]:
        form, (f, own) = self.form, self._at(here)
        change, change_gradient = self._change(start, end)
        slopes = root.slope(form, own.length[0])
        if self.basis.structure.mixed:
            # The curve is vertical where it meets the wall, and ends there.
            slopes[np.isnan(own.length[0]) | ((slopes == 0) & (change != 0))] = np.nan
        rounded = root.slope(form, own.length[0], self.lift) if self.lift else slopes
        jacobian = np.empty((len(self.coefs), len(change)))
        jacobian[: form.n_curve] = root.radicand_gradient(form, self.coefs[None], *f)
        jacobian[: form.n_curve] *= -2 * change * rounded**3
        jacobian[: form.n_inside] += change_gradient * rounded
        jacobian[form.n_curve :] = (end - start)[form.first_covariate :]
        outer = self.coefs[form.n_curve :] @ jacobian[form.n_curve :]
        return self.scale * (change * slopes + outer), self.scale * self.free.T @ jacobian

    def _change(self, start: Array, end: Array) -> tuple[Array, Array]:
        """Differencing the products first lets the constant of ``f`` cancel exactly."""
        first, last = (
            quadratic.evaluate(self.form, self.coefs[None], u).gradient for u in (start, end)
        )
        gradient = (last - first).reshape(first.shape[-2:])
        return self.coefs[: self.form.n_pairs] @ gradient[: self.form.n_pairs], gradient

    def _blocks(self, columns: Sequence[Array]) -> Iterator[tuple[slice, Array]]:
        for span in row_blocks(columns[-1].shape[1], max(len(self.coefs), self.n_directions)):
            yield span, self.basis.whitened([block[:, span] for block in columns])

    def _at(self, whitened: Array) -> tuple[Quadratic, root.Root]:
        f = quadratic.evaluate(self.form, self.coefs[None], whitened)
        return f, root.evaluate(self.form, self.coefs[None], f.value, self.rounding)

    def _values(self, whitened: Array, own: root.Root) -> Array:
        values = self.scale * root.eta(self.form, self.coefs[None], whitened, own.value)[0]
        values += self.offset + self._anchor[0]
        return np.asarray(values)

    def _jacobian(self, whitened: Array, f: Quadratic, own: root.Root) -> Array:
        slopes = root.slope(self.form, own.length, self.lift)
        return np.asarray(root.jacobian(self.form, whitened, f.gradient, own.value, slopes)[0])

    def _with_jacobian(self, whitened: Array) -> tuple[Array, Array]:
        f, own = self._at(whitened)
        jacobian = self._jacobian(whitened, f, own)
        if self.basis.specification.free_level:
            jacobian += self._anchor[1][:, None]
        return self._values(whitened, own), jacobian
