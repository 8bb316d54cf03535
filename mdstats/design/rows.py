"""Which of the caller's rows are fitted, and how other per-row values line up with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mdstats.design.cleaning import check_finite, read_numbers, read_values
from mdstats.design.column import Column, count_rows
from mdstats.design.scope import advice
from mdstats.design.table import Raw, Table, as_raw, is_sequence
from mdstats.errors import DataError


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, in its order. ``positions`` is None for all of them."""

    table: Table
    positions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.table.index if self.positions is None else self.positions)

    @cached_property
    def index(self) -> pd.Index:
        return self._trim(self.table.index)

    def keep(self, mask: np.ndarray | None) -> Rows:
        if mask is None or mask.all():
            return self
        kept = np.flatnonzero(mask) if self.positions is None else self.positions[mask]
        return Rows(self.table, kept)

    def read(self, name: str) -> Raw:
        return self._trim(self.table.read(name))

    def align(self, values: Any, what: str) -> Raw:
        """A column name, a Series, or a value for each of the table's or these rows, on these."""
        if isinstance(values, str):
            if values not in self.table.names:
                hint = advice(values, self.table)
                raise DataError(f"{what}: the data have no column {values!r}; {hint}")
            return self.read(values)
        if not is_sequence(values):
            raise DataError(f"{what} must be a column name or one value per row, not {values!r}")
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        raw = as_raw(values, what)
        if isinstance(values, pd.Series) and self.table.has_labels:
            return self._match(raw, values.index, what)
        if len(raw) == len(self.table.index):
            return self._trim(raw)
        if len(raw) == len(self):
            return raw
        raise DataError(
            f"{what} has {len(raw):,} values but the data have "
            f"{count_rows(len(self.table.index))}; give one value per row"
        )

    def _trim(self, values: Any) -> Any:
        return values if self.positions is None else values.take(self.positions)

    def _match(self, raw: Raw, index: pd.Index, what: str) -> Raw:
        if index.equals(self.table.index):
            return self._trim(raw)
        if index.equals(self.index):
            return raw
        if index.is_unique and self.table.index.is_unique and index.nlevels == self.index.nlevels:
            found = index.get_indexer(self.index)
            if (found >= 0).all():
                return raw.take(found)
        raise DataError(
            f"the index of {what} does not match the data's; align them, "
            "or pass .to_numpy() to pair rows by position"
        )


def select(table: Table, subset: Any) -> Rows:
    """The rows chosen by a boolean mask or by index labels."""
    rows = Rows(table)
    if subset is None:
        return rows
    if not (is_sequence(subset) or isinstance(subset, slice)):
        raise DataError(f"subset must be a boolean mask or index labels, not {subset!r}")
    if not isinstance(subset, (slice, list, tuple, range, pd.Series, pd.Index)):
        subset = as_raw(subset, "subset")
    if not isinstance(subset, slice) and infer_dtype(subset, skipna=True) == "boolean":
        return rows.keep(read_values(rows.align(subset, "subset"), "subset").values == 1)
    try:
        positions = pd.Series(np.arange(len(rows)), index=table.index).loc[subset].to_numpy()
    except (KeyError, TypeError) as error:
        raise DataError(
            f"subset has labels that the index lacks ({error}); use a boolean mask"
        ) from None
    counts = np.bincount(positions, minlength=len(rows))
    if (counts > 1).any():
        raise DataError("subset names some rows more than once; use a boolean mask, or weights")
    return rows.keep(counts > 0)


def read_weights(rows: Rows, weights: Any) -> Column:
    """The weights on ``rows``, with NaN where they are missing."""
    what = f"weights {weights!r}" if isinstance(weights, str) else "weights"
    column = Column("float", np.array(read_numbers(rows.align(weights, "weights"), what)))
    if negative := np.count_nonzero(column.values < 0):
        raise DataError(f"{what} are negative in {count_rows(negative)}; weights must be 0 or more")
    check_finite(column, what)
    return column


def find_gaps(columns: Mapping[str, Column]) -> dict[str, np.ndarray]:
    """The missing rows of each column that has missing or infinite values."""
    return {name: column.missing() for name, column in columns.items() if not column.is_whole()}


def complete_rows(gaps: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """A mask of the rows with no gap, or None if that is all of them."""
    masks = [mask for mask in gaps.values() if mask.any()]
    return ~np.logical_or.reduce(masks) if masks else None


def describe_gaps(gaps: Mapping[str, np.ndarray]) -> str:
    counts = {name: np.count_nonzero(mask) for name, mask in gaps.items()}
    return ", ".join(f"{name!r} in {count_rows(count)}" for name, count in counts.items() if count)
