"""Read the ``corr`` argument into a matrix over the axes."""

from collections.abc import Mapping
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from mdstats._typing import Array
from mdstats.design.layout import Block, Layout

_FORMS = 'corr must be "estimate", a number from -1 to 1, or a dict like {("real1", "real2"): 0.5}'


def read_corr(corr: Any, layout: Layout) -> Array | None:
    """The fixed correlations between all axes, or None if they are to be estimated."""
    if isinstance(corr, str) and corr == "estimate":
        return None
    if isinstance(corr, Mapping):
        pairs = _named_pairs(corr, layout)
    else:
        value = _checked(corr, "corr")
        indexed = combinations(enumerate(layout.axes), 2)
        pairs = {(i, j): value for (i, a), (j, b) in indexed if _obstacle(a, b) is None}
    matrix = np.eye(len(layout.axes))
    for (i, j), value in pairs.items():
        matrix[i, j] = matrix[j, i] = value
    if len(pairs) > 1 and np.linalg.eigvalsh(matrix)[0] < -1e-12:
        raise ValueError(
            f"no axes can have the correlations in corr={corr!r}, as their matrix is not "
            "positive semidefinite; use values nearer 0, or give the other pairs too"
        )
    return matrix


def _checked(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not -1 <= float(value) <= 1:
        raise ValueError(f"{what} is {value!r}; {_FORMS}")
    return float(value)


def _obstacle(a: Block, b: Block) -> str | None:
    if a is b:
        return "an axis has correlation 1 with itself"
    if a.kind != b.kind:
        return "real and imaginary axes are always orthogonal"
    if not (a.columns and b.columns):
        return "a constant axis is always orthogonal"
    return None


def _named_pairs(corr: Mapping[Any, Any], layout: Layout) -> dict[tuple[int, int], float]:
    places = {axis.name: place for place, axis in enumerate(layout.axes)}
    pairs: dict[tuple[int, int], float] = {}
    for key, given in corr.items():
        if not (isinstance(key, tuple) and len(key) == 2 and all(name in places for name in key)):
            raise ValueError(
                f"corr has the key {key!r}; each key must be a pair of this model's axes "
                f"({', '.join(places) or 'it has none'})"
            )
        value = _checked(given, f"corr[{key!r}]")
        i, j = sorted(places[name] for name in key)
        if obstacle := _obstacle(layout.axes[i], layout.axes[j]):
            if value != (i == j):
                raise ValueError(f"corr sets {key!r} to {value}, but {obstacle}; leave it out")
        elif pairs.setdefault((i, j), value) != value:
            raise ValueError(f"corr gives {key!r} two different values; keep one")
    return pairs
