"""The loss with the covariates always at their best, for models that have many of them.

For a given root their coefficients are a linear regression. Taking them out of Newton's method
makes a step's cost linear in their number rather than cubic.
"""

from dataclasses import dataclass, replace

import numpy as np

from mdstats.predictor import radicand
from mdstats._typing import Array
from mdstats.predictor.coordinates import Polynomial
from mdstats.optimize.whitened_data import WhitenedData, Sums
from mdstats.optimize.objective import ScoreObjective

MANY_COVARIATES = 30


@dataclass(frozen=True, eq=False)
class Concentrated(ScoreObjective):
    """``data`` and the points leave out the covariates, which ``whole`` has."""

    whole: WhitenedData

    def sums(
        self, data: WhitenedData, working: Array, members: Array, softness: Array | None
    ) -> Sums:
        f, gradient = radicand.evaluate(data.form, working, data.columns, data.products)
        if softness is not None and not self.walled:
            f += softness[:, None]
        root = np.sqrt(f.clip(0))
        rest = data.outcome - self._best_coefs(root) @ self.whole.covariates
        sums = super().sums(replace(data, outcome=rest), working, np.arange(len(rest)), softness)
        slope = radicand.root_slope(root) * (1.0 if data.weights is None else data.weights)
        cross = (gradient * slope[:, None]) @ self.whole.covariates.T
        absorbed = cross @ self.whole.covariate_inverse @ cross.swapaxes(1, 2)
        return sums._replace(hessian=sums.hessian - absorbed)

    def completed(self, theta: Array) -> Array:
        """The points with their covariates' coefficients."""
        f = radicand.evaluate(self.data.form, self.coefficients(theta), self.data.columns).value
        return np.concatenate([theta, self._best_coefs(np.sqrt(f.clip(0)))], axis=1)

    def _best_coefs(self, root: Array) -> Array:
        whole = self.whole
        rest = (whole.outcome - root) * (1.0 if whole.weights is None else whole.weights)
        return np.asarray(rest @ whole.covariates.T @ whole.covariate_inverse)


def concentrated(data: WhitenedData, polynomial: Polynomial, walled: bool) -> Concentrated:
    form = data.form
    inside = form.loadings.shape[1]
    bare = replace(data, form=replace(form, first_covariate=inside), columns=data.columns[:inside])
    return Concentrated(bare, polynomial, walled, data)
