"""Per-row values that a model takes beside its formula: status, entry, strata, offset, exposure."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from mdstats._typing import Array
from mdstats.design.cleaning import check_finite, read_levels, read_numbers
from mdstats.design.column import Column
from mdstats.design.rows import Rows

ExtraNames = dict[str, str | tuple[str, ...] | None]


@dataclass(frozen=True)
class Extras:
    """Values on the fitted rows by role, the columns they came from, and the strata's labels."""

    values: dict[str, Array]
    names: ExtraNames
    strata_levels: tuple[Any, ...]


class ExtrasReading:
    """The extras on the candidate rows. ``columns`` is keyed as messages name them."""

    def __init__(self, rows: Rows, given: Mapping[str, Any]) -> None:
        self.columns: dict[str, Column] = {}
        self._names: ExtraNames = {}
        self._labels: dict[str, list[str]] = {}
        for role, value in given.items():
            if value is None:
                continue
            several = role == "strata" and _are_names(value, rows)
            name = value if isinstance(value, str) else None
            self._names[role] = tuple(value) if several else name
            self._labels[role] = [
                self._read(rows, role, v) for v in (value if several else [value])
            ]

    def _read(self, rows: Rows, role: str, value: Any) -> str:
        is_name = isinstance(value, str)
        label, what = (f"{value} ({role})", f"{role} {value!r}") if is_name else (f"({role})", role)
        if role != "strata" and isinstance(value, Real):
            value = np.full(len(rows), float(value))
        raw = rows.align(value, role)
        if role == "strata":
            self.columns[label] = read_levels(raw, what)
        else:
            self.columns[label] = Column("float", np.array(read_numbers(raw, what)))
            check_finite(self.columns[label], what)
        return label

    def on(self, keep: np.ndarray | None) -> Extras:
        values: dict[str, Array] = {}
        levels: tuple[Any, ...] = ()
        for role, labels in self._labels.items():
            columns = [self.columns[label].take(keep) for label in labels]
            if role == "strata":
                values[role], levels = _crossed([column.tidied() for column in columns])
            else:
                values[role] = columns[0].values
        return Extras(values, self._names, levels)


def _are_names(value: Any, rows: Rows) -> bool:
    """Whether a list names columns, as against giving each row's label."""
    if not (isinstance(value, (list, tuple)) and value and all(isinstance(v, str) for v in value)):
        return False
    is_per_row = len(value) in (len(rows), len(rows.table.index))
    return not is_per_row or all(name in rows.table.names for name in value)


def _crossed(columns: list[Column]) -> tuple[np.ndarray, tuple[Any, ...]]:
    """Codes and labels of the combinations that occur, in order."""
    codes = np.zeros(len(columns[0].values), dtype=np.intp)
    for column in columns:
        cells = codes * len(column.levels or ()) + column.values
        _, first, codes = np.unique(cells, return_index=True, return_inverse=True)
    labels = [[(c.levels or ())[code] for code in c.values[first]] for c in columns]
    return codes, tuple(labels[0] if len(columns) == 1 else zip(*labels, strict=True))
