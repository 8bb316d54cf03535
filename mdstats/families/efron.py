"""Means over the k-th of d tied failures, at a cost that grows only as the log of d.

With f = k / d and u = 1 / (1 - f D / S), each term is smooth in k but for a pole at or just past
k = d. So the last terms are summed as they are, and the others by Gauss's rule for sums, in panels
that are each as long as they are far from the pole. That is exact but for rounding.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from mdstats._typing import Array

_NODES = 10  # in a panel


@lru_cache(maxsize=4096)
def _panel(length: int) -> Array:
    """Nodes and weights for a sum over ``range(length)``, by Golub and Welsch's method."""
    if length <= _NODES:
        return np.array([np.arange(length), np.ones(length)])
    j = np.arange(1, _NODES)
    steps = j / 2 * np.sqrt((float(length) ** 2 - j * j) / (4 * j * j - 1))
    nodes, vectors = np.linalg.eigh(np.diag(steps, -1))
    return np.array([nodes + (length - 1) / 2, length * vectors[0] ** 2])


@lru_cache(maxsize=4096)
def _rule(size: int) -> Array:
    """The values of f, and their shares of a mean."""
    panels, done = [], 0
    while done < size:
        length = min(max(done, _NODES), size - done)
        done += length
        panels.append(_panel(length) + np.array([[size - done], [0]]))
    return np.concatenate(panels, axis=1) / size


class Ties(NamedTuple):
    """The nodes of every tie, end to end."""

    fractions: Array
    weights: Array
    counts: Array  # of each tie's nodes

    @classmethod
    def of(cls, sizes: Array) -> Self:
        distinct, kinds = np.unique(sizes.ravel(), return_inverse=True)
        rules = [_rule(size) for size in distinct.tolist()]
        lengths = np.array([rule.shape[1] for rule in rules], dtype=np.intp)
        counts = lengths[kinds]
        shifts = np.repeat(np.cumsum(lengths)[kinds] - np.cumsum(counts), counts)
        table = np.concatenate([np.zeros((2, 0)), *rules], axis=1)
        fractions, weights = table.take(np.arange(len(shifts)) + shifts, axis=1)
        return cls(fractions, weights, counts)

    def means(self, shares: Array) -> Array:
        """Of log u, u, f u, u^2, f u^2 and f^2 u^2, where D / S is ``shares``.

        Those are (members, ties), and the sizes were shaped like them or were shared by members.
        """
        if not shares.size:
            return np.empty((6, *shares.shape))
        f, starts = self.fractions, np.cumsum(self.counts) - self.counts
        u = 1 / (1 - f * np.repeat(shares.reshape(-1, len(starts)), self.counts, axis=1))
        fu = f * u
        terms = np.array([np.log(u), u, fu, u * u, fu * u, fu * fu])
        terms *= self.weights
        return np.add.reduceat(terms, starts, axis=2).reshape((6, *shares.shape))
