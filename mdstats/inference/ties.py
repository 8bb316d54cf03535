"""Ties that rounding must not break, or units and row order would decide them."""

import numpy as np

from mdstats._typing import Array

TIED = 1e-7  # of the size of what is compared


def first_least(values: Array) -> Array:
    """Along the last axis, the first place that ties with the least value."""
    ceiling = values.min(axis=-1, keepdims=True) + TIED * np.abs(values).max()
    return np.asarray(np.argmax(values <= ceiling, axis=-1))
