"""The model as the optimiser sees it: groups of axes of one kind, each axis reduced to a score."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from mdstats._typing import Array
from mdstats.predictor.quadratic import Form


@dataclass(frozen=True)
class AxisGroup:
    """The axes of one kind. ScoreSource 0 is the constant 1; axes with an intercept come first."""

    sign: int
    scores: tuple[int, ...]
    n_intercepts: int
    corr: tuple[tuple[float, ...], ...] | None  # None: estimated, or a single axis
    constant: bool  # has a constant axis

    @property
    def size(self) -> int:
        return len(self.scores)

    @cached_property
    def span(self) -> slice:
        return slice(self.scores[0], self.scores[-1] + 1) if self.scores else slice(0, 0)

    @cached_property
    def metric(self) -> Array:
        """The fixed correlations; all ones where they are estimated, to show what is linked."""
        return np.ones((self.size, self.size)) if self.corr is None else np.array(self.corr)

    @cached_property
    def inverse(self) -> Array:
        """The inverse of the fixed correlations of the axes that have an intercept."""
        count = self.n_intercepts
        return np.linalg.pinv(self.metric[:count, :count], 1e-9) if count else np.zeros((0, 0))

    @cached_property
    def orthogonal(self) -> bool:
        return np.count_nonzero(self.metric) == self.size

    @cached_property
    def tied(self) -> bool:
        """Whether the linear part of ``f`` is restricted by more than the curvature."""
        singular = self.corr is not None and np.linalg.eigvalsh(self.metric)[0] < 1e-9
        return bool(singular or self.metric[: self.n_intercepts, self.n_intercepts :].any())


@dataclass(frozen=True)
class Structure:
    groups: tuple[AxisGroup, ...]  # real, then imaginary if there are any
    widths: tuple[int, ...]  # whitened columns behind each score after the constant
    outer_intercept: bool
    sign: float = 1.0  # of the root. A cap's axes count as real, under a root that is subtracted
    bend_range: tuple[float, float] | None = None  # of the score, if the curve is lopsided

    @cached_property
    def raised(self) -> bool:
        """Whether the root's height trades off against an intercept outside it."""
        return self.outer_intercept and self.has_constant

    @property
    def mixed(self) -> bool:
        return len(self.groups) == 2

    @cached_property
    def tied(self) -> bool:
        """Whether the model has no relaxation that is useful to the search."""
        return not self.has_constant or any(group.tied for group in self.groups)

    @property
    def has_constant(self) -> bool:
        return any(group.constant or group.n_intercepts for group in self.groups)

    @property
    def can_cross(self) -> bool:
        """Whether there is a lone real axis, which can pass through 0 inside the data."""
        return self.groups[0].size == self.groups[0].n_intercepts == 1

    @cached_property
    def sign_patterns(self) -> int:
        """How many choices of the slopes' signs differ, which takes a fixed correlation."""
        linked = [g.size for g in self.groups if g.corr is not None and not g.orthogonal]
        return int(2 ** (sum(linked) - len(linked)))

    @cached_property
    def convex(self) -> bool:
        """Whether the relaxed model is a convex set of ``P``."""
        plain = all(group.corr is None or group.orthogonal for group in self.groups)
        return plain and not self.tied and max(self.widths, default=1) == 1

    @cached_property
    def column_spans(self) -> list[slice]:
        ends = np.cumsum((0, *self.widths)).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @cached_property
    def form(self) -> Form:
        """Columns are laid out as: each axis, the constant, the covariates."""
        constant = sum(self.widths)
        loadings = np.zeros((len(self.widths) + 1, constant + 1))
        loadings[0, constant] = 1.0
        free: list[tuple[int, int]] = []
        for score, span in enumerate(self.column_spans, 1):
            if span.stop - span.start == 1:
                loadings[score, span.start] = 1.0
            else:
                free += [(score, column) for column in range(span.start, span.stop)]
        first_covariate = constant + (not self.outer_intercept)
        return Form(
            index_pairs(self._pairs()),
            loadings,
            index_pairs(free),
            first_covariate,
            self.raised,
            self.sign,
        )

    def _pairs(self) -> list[tuple[int, int]]:
        pairs = [(0, 0)] if self.has_constant else []
        for group in self.groups:
            for index, score in enumerate(group.scores):
                linked = group.metric[index] != 0
                if linked[: group.n_intercepts].any():
                    pairs.append((0, score))
                pairs += [(score, b) for b in group.scores[index:] if linked[b - group.scores[0]]]
        return pairs

    def with_real_constant(self) -> Structure:
        return shared(replace(self, groups=(replace(self.groups[0], constant=True),)))


def index_pairs(pairs: list[tuple[int, int]]) -> Array:
    return np.array(pairs, dtype=np.intp).reshape(-1, 2).T


@lru_cache(maxsize=256)
def shared(structure: Structure) -> Structure:
    """One instance per structure, so that what it caches is worked out once."""
    return structure
