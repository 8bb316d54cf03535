"""A family's ordinary regression on given columns, for pilots and for tests on the side."""

import numpy as np

from mdstats._typing import Array
from mdstats.families.base import Family
from mdstats.least_squares import regress, ridge_solve

_MOST_HALVINGS = 30
_DAMPING = 1e-10


def fit_columns(
    family: Family,
    columns: Array,
    start: Array | None = None,
    precision: float = 1e-10,
    iterations: int = 25,
) -> Array:
    """Coefficients by Fisher scoring, from the predictor ``start`` if there is one at hand.

    It stops once a step would gain less than ``precision`` of the deviance. A separated column gets
    a large finite coefficient.
    """
    for stage in family.softened[:-1]:
        start = fit_columns(stage, columns, start, precision, iterations) @ columns
    family = (family, *family.softened)[-1]
    coefs = regress(columns, *family.working(start))
    if family.least_squares:
        return coefs
    local = family.derivatives((coefs @ columns)[None])
    if local.loss[0] == np.inf:
        # A link that bounds the mean: the flat predictor is within the bounds.
        response, weights = family.working()
        coefs = regress(columns, np.full_like(response, np.average(response, weights=weights)))
        local = family.derivatives((coefs @ columns)[None])
    # Columns that the likelihood ignores, as Cox's does a constant, must not follow its rounding.
    damping = np.diag(_DAMPING * np.einsum("ij,ij->i", columns, columns))
    damping *= np.abs(local.first).mean()
    for _ in range(iterations):
        gradient = columns @ local.first[0]
        step = -ridge_solve(family.information(coefs @ columns, columns) + damping, gradient)
        if -gradient @ step <= precision * abs(local.loss[0]):
            return coefs + step
        for _ in range(_MOST_HALVINGS):
            trial = family.derivatives(((coefs + step) @ columns)[None])
            if trial.loss[0] <= local.loss[0]:
                break
            step /= 2
        else:
            break
        coefs, local = coefs + step, trial
    return coefs
