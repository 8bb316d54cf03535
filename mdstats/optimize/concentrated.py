"""Least squares with the covariates always at their best, for models that have many of them.

For a given root their coefficients are a linear regression. Taking them out of Newton's method
makes a step's cost linear in their number rather than cubic.
"""

from dataclasses import dataclass, replace

import numpy as np

from mdstats._typing import Array
from mdstats.least_squares import cross
from mdstats.optimize.objective import ScoreObjective
from mdstats.optimize.whitened_data import Sums, WhitenedData
from mdstats.predictor import quadratic, root
from mdstats.predictor.polynomial import Polynomial

MANY_COVARIATES = 30


@dataclass(frozen=True, eq=False)
class Concentrated(ScoreObjective):
    """``data`` and the points leave out the covariates, which ``whole`` has."""

    whole: WhitenedData

    def sums(
        self, data: WhitenedData, summed: Array, members: Array, softness: Array | None
    ) -> Sums:
        form, whole = data.form, self.whole
        f, gradient = quadratic.evaluate(form, summed, data.columns, data.products)
        if softness is not None and not self.walled:
            f += softness[:, None]
        own = root.evaluate(form, summed, f, np.inf)
        rest = data.outcome - self._best_coefs(own) @ whole.covariates
        sums = super().sums(replace(data, outcome=rest), summed, np.arange(len(rest)), softness)
        jacobian = root.jacobian(
            form, data.columns, gradient, own.value, root.slope(form, own.length)
        )
        shared = cross(jacobian, data.weights, whole.covariates) @ whole.to_orthonormal.T
        return sums._replace(hessian=sums.hessian - cross(shared, None))

    def completed(self, theta: Array) -> Array:
        """The points with their covariates' coefficients."""
        form, coefs = self.data.form, self.coefficients(theta)
        f = quadratic.evaluate(form, coefs, self.data.columns).value
        return np.concatenate(
            [theta, self._best_coefs(root.evaluate(form, coefs, f, np.inf))], axis=1
        )

    def _best_coefs(self, own: root.Root) -> Array:
        whole = self.whole
        moments = cross(
            whole.outcome - whole.form.sign * own.value, whole.weights, whole.covariates
        )
        return np.asarray(moments @ whole.to_orthonormal.T @ whole.to_orthonormal)


def concentrated(data: WhitenedData, polynomial: Polynomial, walled: bool) -> Concentrated:
    form = data.form
    inside = form.loadings.shape[1]
    bare = replace(data, form=replace(form, first_covariate=inside), columns=data.columns[:inside])
    return Concentrated(bare, polynomial, walled, data)
