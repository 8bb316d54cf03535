"""The loss as a function of the mean. It knows nothing of how the mean is made."""

import numpy as np

from mdstats._typing import Array


def squared_error(
    outcome: Array, mean: Array, weights: Array | None
) -> tuple[Array, Array, Array | None]:
    """Half the weighted sum of squares, and each row's first and second derivative in the mean.

    A second derivative of ``None`` stands for 1 at every row, which saves a pass over the data.
    """
    error = mean - outcome
    slope = error if weights is None else error * weights
    return 0.5 * (slope[:, None, :] @ error[:, :, None])[:, 0, 0], slope, weights


def gaussian_loglike(ssr: float, nobs: float, log_weights: float = 0.0) -> float:
    """Gaussian log-likelihood at the best error variance, ``ssr / nobs``."""
    return float(-0.5 * nobs * (np.log(2 * np.pi * ssr / nobs) + 1) + 0.5 * log_weights)
