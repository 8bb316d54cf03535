"""A cleaned column, which is either float64 numbers or codes into a tuple of levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd
from patsy.util import SortAnythingKey

from mdstats.errors import DataError

# What the values were before cleaning. A "category" came with its own order of levels.
ValueKind = Literal["float", "integer", "boolean", "text", "category", "ordered"]


@dataclass(frozen=True)
class Column:
    """Numbers with NaN for missing or, if there are ``levels``, codes with -1 for missing.

    ``held`` is what cleaning took away: a dtype other than float64, or all of the categories.
    """

    kind: ValueKind
    values: np.ndarray
    levels: tuple[Any, ...] | None = None
    held: str | tuple[Any, ...] | None = None

    def take(self, rows: np.ndarray | None) -> Column:
        return (
            self if rows is None else Column(self.kind, self.values[rows], self.levels, self.held)
        )

    def is_whole(self) -> bool:
        """Whether no value is missing or infinite."""
        if self.levels is None:
            return bool(np.isfinite(self.values).all())
        return bool(self.values.min(initial=0) >= 0)

    def missing(self) -> np.ndarray:
        return np.isnan(self.values) if self.levels is None else self.values < 0

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows at each level."""
        present = self.values if self.is_whole() else self.values[self.values >= 0]
        return np.bincount(present, minlength=len(self.levels or ()))

    def used_levels(self) -> list[Any]:
        """The levels that occur, in order."""
        return list(compress(self.levels or (), self.counts.tolist()))

    def tidied(self) -> Column:
        """With the levels that patsy would choose, less the unused ones."""
        if self.levels is None or self.kind == "boolean":
            return self
        used = self.used_levels()
        if self.kind not in ("category", "ordered"):
            used.sort(key=None if len(set(map(type, used))) == 1 else SortAnythingKey)
        return self.recoded(tuple(used), "")

    def recoded(self, levels: tuple[Any, ...], what: str) -> Column:
        """As codes into ``levels``, refusing any other value."""
        if self.levels == levels:
            return replace(self, levels=levels)
        codes = {level: code for code, level in enumerate(levels)}
        lookup = np.array([*(codes.get(level, -1) for level in self.levels or ()), -1], np.intp)
        column = Column(self.kind, lookup.take(self.values), levels, self.held)
        if not column.is_whole() and (unseen := [v for v in self.used_levels() if v not in codes]):
            raise DataError(
                f"{what} has the unseen level {listed(unseen)}; use one of {listed(levels)}"
            )
        return column

    def as_labels(self) -> np.ndarray:
        """The numbers, or each row's level, with NaN for missing."""
        if self.levels is None:
            return self.values
        return np.fromiter((*self.levels, np.nan), dtype=object).take(self.values)

    def as_variable(self) -> Any:
        """The numbers as an array, or the levels as a Categorical."""
        if self.levels is None:
            return self.values
        categories = pd.Index(list(self.levels), tupleize_cols=False)
        dtype = pd.CategoricalDtype(categories, ordered=self.kind == "ordered")
        return pd.Categorical.from_codes(self.values, dtype=dtype, validate=False)

    def as_series(self, held: Any = None, index: pd.Index | None = None) -> pd.Series:
        """As code in a formula expects it, so that ``~flag`` and ``name.str[0]`` work."""
        if self.kind == "boolean" and self.is_whole():
            return pd.Series(self.values.astype(bool), index)
        if self.kind in ("text", "boolean"):
            return pd.Series(self.as_labels(), index, dtype=object)
        if self.levels is not None and held is not None:
            return pd.Series(self.recoded(held, "the column").as_variable(), index, copy=True)
        series = pd.Series(self.as_variable(), index, copy=True)
        if held == "int64":
            if (self.values % 1 > 0).any():
                raise ValueError("it reads whole numbers, as in the fit; give no fractions")
            return series.astype("int64" if self.is_whole() else "Int64")
        return series.astype("float32") if held == "float32" else series


def listed(values: Sequence[Any], most: int = 8) -> str:
    """The first few ``values``, for a message."""
    shown = ", ".join(repr(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def count_rows(count: int | np.integer) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
