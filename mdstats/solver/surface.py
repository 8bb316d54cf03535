"""A fitted mean, to be evaluated at any rows. It holds none of the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mdstats import mean
from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.solver.basis import Basis


@dataclass(frozen=True, eq=False)
class Surface:
    """Columns are given as in the design: one array per axis, then the covariates.

    Derivatives are along the ``free`` directions, in which every covariance is expressed. They are
    finite at limits too, where the paper's parameters are not.
    """

    basis: Basis
    coefs: Array
    offset: float
    scale: float
    free: Array
    unidentified: Array  # directions that change no fitted value, but may change a prediction

    def mean(self, columns: Sequence[Array]) -> Array:
        """The mean at each row; NaN where ``f`` is negative."""
        result = np.empty(columns[-1].shape[1])
        for span, whitened in self._blocks(columns):
            result[span] = self._at(whitened)[0]
        return result

    def linearised(self, columns: Sequence[Array]) -> Iterator[tuple[slice, Array, Array]]:
        """By blocks of rows: their span, their means, and the (directions, rows) derivatives."""
        along = self.scale * self.free.T
        for span, whitened in self._blocks(columns):
            values, root, gradient = self._at(whitened)
            form = self.basis.structure.form
            yield span, values, along @ mean.jacobian(form, whitened, gradient, mean.root_slope(root))

    def gradient(self, columns: Sequence[Array]) -> tuple[Array, Array]:
        """The means and their (directions, rows) derivatives."""
        _, means, derivatives = zip(*self.linearised(columns), strict=True)
        return np.concatenate(means), np.concatenate(derivatives, axis=1)

    def undetermined(self, columns: Sequence[Array]) -> Array:
        """Rows whose mean the fitted data do not determine, such as those of an empty cell."""
        unknown = self.basis.is_new(columns)
        if self.unidentified.size:
            form = self.basis.structure.form
            for span, whitened in self._blocks(columns):
                _, root, gradient = self._at(whitened)
                jacobian = mean.jacobian(form, whitened, gradient, mean.root_slope(root))
                change = np.abs(self.unidentified.T @ jacobian).max(axis=0)
                unknown[span] |= change > 1e-5 * np.abs(jacobian).max(axis=0)
        return unknown

    def _blocks(self, columns: Sequence[Array]) -> Iterator[tuple[slice, Array]]:
        for span in row_blocks(columns[-1].shape[1], len(self.coefs)):
            yield span, self.basis.whitened([block[:, span] for block in columns])

    def _at(self, whitened: Array) -> tuple[Array, Array, Array]:
        form = self.basis.structure.form
        f, gradient = mean.radicand(form, self.coefs[None], whitened)
        root = mean.root(f)
        values = self.scale * mean.add_covariates(form, self.coefs[None], whitened, root)[0]
        values += self.offset
        return values, root[0], gradient
