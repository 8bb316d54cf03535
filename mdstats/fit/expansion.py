"""Other curves, fitted by regression on the likelihood's quadratic expansion at a fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdstats._typing import Array
from mdstats.blocks import row_blocks
from mdstats.families.base import Family
from mdstats.fit.covariance import inverse
from mdstats.least_squares import orthonormal
from mdstats.predictor.fitted import Predictor
from mdstats.predictor.hedged import rivals
from mdstats.predictor.turn import Roots, find_apex

_NEW = 1e-10  # the least share of a direction's information that the others must leave to it


class Regressions(NamedTuple):
    """One for each root. The first four fields are those of `Lookalikes`."""

    costs: Array
    shifts: Array
    curves: Array
    covariates: Array
    slopes: Array  # the coefficient of each root's height
    signal: float  # the deviance that the fit's own curve takes away


class Expansion:
    """``dispersion`` is that of the curve's rise from its turn: the variance by ``cov``, the fit's
    own, over that by the ``expected`` inverse information."""

    def __init__(
        self, own: Predictor, cov: Array, family: Family, columns: Sequence[Array]
    ) -> None:
        self._own, self.family, self.whitened = own, family, own.basis.whitened(columns)
        self._eta, jacobian = own.gradient(columns)
        self._pulls = -family.derivatives(self._eta[None]).first[0]
        self.expected = inverse(family.information(self._eta, jacobian))
        self.turn = turn = find_apex(own, self.whitened)
        distances = np.sqrt(turn.squares(turn.scores, turn.vertex))
        distances -= np.average(distances, weights=family.counts)
        rise = jacobian @ (distances if family.counts is None else distances * family.counts)
        self.dispersion = (rise @ cov @ rise) / ((rise @ self.expected @ rise) or np.nan)

    def regress(self, roots: Roots) -> Regressions:
        count = len(self.whitened) - self._own.form.first_covariate
        size, each = count + roots.n_directions + 1, (len(roots.moves), -1)
        columns = np.empty((size, len(self._eta)))
        for span in row_blocks(len(self._eta), size):
            columns[:, span] = rivals(self._own, roots, self.whitened[:, span], self._eta[span])
        gram, pulls = self.family.information(self._eta, columns), columns @ self._pulls
        covariates = orthonormal(gram[:count, :count]) @ np.eye(count, size)
        # From here on, a curve is a combination of the columns with the covariates regressed out.
        apart = np.eye(size - count, size, count) - gram[count:] @ covariates.T @ covariates
        fitted, squares = apart[-1], gram.diagonal()[count:-1, None]
        apart = (apart[:-1] / np.sqrt(np.where(squares > 0, squares, 1.0))).reshape(*each, size)
        values, vectors = np.linalg.eigh(apart @ gram @ apart.swapaxes(1, 2))
        vectors /= np.sqrt(np.where(values > _NEW, values, np.inf))[:, None]
        curves = vectors.swapaxes(1, 2) @ apart
        ends = ((curves @ (gram @ fitted + pulls))[:, None] @ curves)[:, 0]
        shifts = ends - fitted
        slopes = self._own.form.sign * ends[:, count:-1].reshape(len(ends), *each).diagonal()[0]
        # No curve of the model fits better than the fit, so one that seems to has left the model.
        costs = np.abs(((shifts @ gram - 2 * pulls) * shifts).sum(axis=1))
        costs[slopes < 0] = np.inf  # it turns the wrong way
        return Regressions(costs, shifts, curves, covariates, slopes, float(fitted @ gram @ fitted))
