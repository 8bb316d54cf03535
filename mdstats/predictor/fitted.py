"""A fitted mean, to be evaluated at any rows. It holds none of the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mdstats.predictor import radicand
from mdstats._typing import Array
from mdstats.blocks import one_thread, row_blocks
from mdstats.predictor.radicand import Form
from mdstats.predictor.basis import Basis


@dataclass(frozen=True, eq=False)
class Predictor:
    """Columns are given as in the design: one array per axis, then the covariates.

    Derivatives are along the ``free`` directions, in which every covariance is expressed. They are
    finite at limits too, where the paper's parameters are not.
    """

    basis: Basis
    form: Form
    coefs: Array
    offset: float
    scale: float
    free: Array
    unidentified: Array  # directions that change no fitted value, but may change a prediction
    rounding: float = radicand.ROUNDING

    @one_thread()
    def eta(self, columns: Sequence[Array]) -> Array:
        """The mean at each row; NaN where ``f`` is negative."""
        result = np.empty(columns[-1].shape[1])
        for span, whitened in self._blocks(columns):
            result[span] = self._at(whitened)[0]
        return result

    def linearised(self, columns: Sequence[Array]) -> Iterator[tuple[slice, Array, Array]]:
        """By blocks of rows: their span, their means, and the (directions, rows) derivatives."""
        along = self.scale * self.free.T
        for span, whitened in self._blocks(columns):
            values, jacobian = self._with_jacobian(whitened)
            yield span, values, along @ jacobian

    def gradient(self, columns: Sequence[Array]) -> tuple[Array, Array]:
        """The means and their (directions, rows) derivatives."""
        n_rows = columns[-1].shape[1]
        means, derivatives = np.empty(n_rows), np.empty((self.free.shape[1], n_rows))
        for span, values, jacobian in self.linearised(columns):
            means[span], derivatives[:, span] = values, jacobian
        return means, derivatives

    def radicand_change(self, low: Sequence[Array], high: Sequence[Array]) -> tuple[Array, Array]:
        """The change in ``f``, on the solver's scale, and its (directions, rows) derivatives."""
        change, gradient = self._change(self.basis.whitened(low), self.basis.whitened(high))
        return change, self.free[: self.form.n_inside].T @ gradient

    def differential(
        self, columns: Sequence[Array], low: Sequence[Array], high: Sequence[Array]
    ) -> Iterator[tuple[slice, Array, Array]]:
        """As ``linearised``, for the mean's first-order change from ``low`` to ``high``.

        Only ``f`` is differenced. It is a quadratic, so that is exact even beside the wall.
        """
        form, along = self.form, self.scale * self.free.T
        blocks = zip(*map(self._blocks, (columns, low, high)), strict=True)
        for (span, here), (_, start), (_, end) in blocks:
            _, root, gradient = self._at(here)
            change, change_gradient = self._change(start, end)
            slope = radicand.root_slope(root)
            if self.basis.structure.mixed:
                # The curve is vertical where it meets f = 0, and ends there.
                slope[np.isnan(root) | ((slope == 0) & (change != 0))] = np.nan
            change_gradient -= gradient.reshape(change_gradient.shape) * (
                2 * change * slope * slope
            )
            jacobian = radicand.jacobian(form, end - start, change_gradient, slope)
            outer = self.coefs[form.n_inside :] @ jacobian[form.n_inside :]
            yield span, self.scale * (change * slope + outer), along @ jacobian

    def _change(self, start: Array, end: Array) -> tuple[Array, Array]:
        """Differencing the products first lets the constant of ``f`` cancel exactly."""
        first, last = (
            radicand.evaluate(self.form, self.coefs[None], u).gradient for u in (start, end)
        )
        gradient = (last - first).reshape(first.shape[-2:])
        return self.coefs[: self.form.n_pairs] @ gradient[: self.form.n_pairs], gradient

    def undetermined(self, columns: Sequence[Array]) -> Array:
        """Rows whose mean the fitted data do not determine, such as those of an empty cell."""
        unknown = self.basis.is_new(columns)
        if self.unidentified.size:
            for span, whitened in self._blocks(columns):
                jacobian = self._with_jacobian(whitened)[1]
                change = np.abs(self.unidentified.T @ jacobian).max(axis=0)
                unknown[span] |= change > 1e-5 * np.abs(jacobian).max(axis=0)
        return unknown

    def quadratic_form(self) -> Array:
        """``Q`` with ``f = x' Q x`` in the outcome's units, for x = 1 and each axis's columns."""
        specification = self.basis.specification
        widths = [axis.n_columns for axis in specification.axes]
        identity = np.eye(sum(widths) + 1)
        columns = np.split(identity[1:], np.cumsum(widths)[:-1])
        columns.append(np.zeros((specification.n_covariates, len(identity))))
        whitened = self.basis.whitened(columns)[: self.form.loadings.shape[1]]
        whitened[:, 1:] -= whitened[:, :1]
        scores = self.scale * self.form.loading_matrix(self.coefs[None])[0] @ whitened
        matrix = self.form.matrix(self.coefs)
        # A limit's vanishing curvature is 0, not the rounding error that stands for it.
        matrix[np.abs(matrix) < 1e-8 * np.abs(matrix[1:]).max(initial=0.0)] = 0.0
        return np.asarray(scores.T @ matrix @ scores)

    def _blocks(self, columns: Sequence[Array]) -> Iterator[tuple[slice, Array]]:
        for span in row_blocks(columns[-1].shape[1], len(self.coefs)):
            yield span, self.basis.whitened([block[:, span] for block in columns])

    def _at(self, whitened: Array) -> tuple[Array, Array, Array]:
        f, gradient = radicand.evaluate(self.form, self.coefs[None], whitened)
        root = radicand.root(f, self.rounding)
        values = (
            self.scale * radicand.add_covariates(self.form, self.coefs[None], whitened, root)[0]
        )
        values += self.offset
        return values, root[0], gradient

    def _with_jacobian(self, whitened: Array) -> tuple[Array, Array]:
        values, root, gradient = self._at(whitened)
        return values, radicand.jacobian(self.form, whitened, gradient, radicand.root_slope(root))
