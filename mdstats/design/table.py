"""One view of the containers that data arrive in: pandas, polars, Arrow, dicts and arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from mdstats.errors import DataError

# One column as it was given: a 1-D NumPy array or pandas extension array.
Raw = Any
_MOST_COPIED_CELLS = 1_000_000
_SAMPLED_ROWS = 2_000


@dataclass(frozen=True)
class Table:
    """Named columns and their rows. ``has_labels`` is False if the index only counts the rows.

    ``sample`` holds every ``step``-th row of data that were too large to copy.
    """

    data: Any
    names: Collection[Any]
    index: pd.Index
    has_labels: bool
    sample: Any = None
    step: int = 1

    def read(self, name: str) -> Raw:
        """The column ``name``, without copying where possible."""
        values = self.data[name]
        if isinstance(values, pd.DataFrame):
            raise DataError(f"the data have several columns named {name!r}; rename or drop some")
        rows = len(self.index)
        if not is_sequence(values):
            is_number = isinstance(values, (int, float, np.number))
            return np.full(rows, values, dtype=None if is_number else object)
        if len(values) != rows:
            raise DataError(
                f"column {name!r} has {len(values):,} values but the data have {rows:,} rows; "
                "give every column the same length"
            )
        raw = as_raw(values, f"column {name!r}")
        if self.sample is not None and name in self.sample:
            before = as_raw(self.sample[name], name)
            if not pd.Series(raw[:: self.step]).equals(pd.Series(before)):
                raise DataError(
                    f"column {name!r} has changed since the model was built; "
                    "build the model again, or pass the values themselves"
                )
        return raw


def protected(table: Table) -> Table:
    """``table`` out of reach of later edits or, if that is costly, able to notice them."""
    data, rows = table.data, len(table.index)
    if isinstance(data, pd.DataFrame):
        return as_table(data.copy(deep=False), ())  # pandas copies on write
    if _is_polars(data, "DataFrame"):
        return replace(table, data=data.clone())
    data = {name: data[name] for name in table.names}
    editable = (np.ndarray, list, pd.Series, ExtensionArray)
    exposed = {name: v for name, v in data.items() if isinstance(v, editable) and is_sequence(v)}
    data |= {name: v.clone() for name, v in data.items() if _is_polars(v, "Series")}
    if rows * len(data) <= _MOST_COPIED_CELLS:
        return replace(table, data=data | {name: v.copy() for name, v in exposed.items()})
    step = max(rows // _SAMPLED_ROWS, 1) | 1  # odd, so that alternating rows are both seen
    sample = {name: getattr(v, "iloc", v)[::step].copy() for name, v in exposed.items()}
    return replace(table, data=data, sample=sample, step=step)


def as_table(data: Any, wanted: Collection[str]) -> Table:
    """View ``data`` as a table. A dict takes its length from the ``wanted`` entries."""
    if isinstance(data, pd.DataFrame):
        return Table(data, data.columns, data.index, has_labels=True)
    if isinstance(data, Mapping):
        return _from_mapping(dict(data), wanted)
    if isinstance(data, pd.Series):
        return _from_row(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Table(data, data.dtype.names, pd.RangeIndex(len(data)), has_labels=False)
    if _is_polars(data, "DataFrame"):
        return Table(data, data.columns, pd.RangeIndex(len(data)), has_labels=False)
    if _is_arrow(data) and hasattr(data, "column_names"):
        return Table(data, data.column_names, pd.RangeIndex(len(data)), has_labels=False)
    raise DataError(
        "data must be a pandas, polars or Arrow table, a dict of columns or a structured array, "
        f"not a {type(data).__name__}"
    )


def is_sequence(values: Any) -> bool:
    if isinstance(values, (np.ndarray, pd.Series)):
        return values.ndim > 0
    return hasattr(values, "__len__") and not isinstance(values, (str, bytes, Mapping, set, type))


def as_raw(values: Any, what: str) -> Raw:
    """Any sequence as one 1-D array."""
    if isinstance(values, (pd.Series, pd.Index)):
        return values.values if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, ExtensionArray):
        return values
    if _is_polars(values, "DataFrame") and values.width == 1:
        values = values.to_series()
    if _is_polars(values, "Series"):
        return _from_polars(values)
    if _is_arrow(values) and hasattr(values, "type"):
        is_view = str(values.type) == "string_view"  # which pandas cannot work on
        return pd.arrays.ArrowExtensionArray(values.cast("large_string") if is_view else values)
    if np.ma.is_masked(values):
        values = np.where(values.mask, None, values.data)
    # As objects, since NumPy would turn the NaN in ["a", nan] into text.
    array = np.asarray(values, dtype=object if isinstance(values, (list, tuple)) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{what} has shape {array.shape}; it must be one column of values")
    return array


def _from_mapping(data: dict[Any, Any], wanted: Collection[str]) -> Table:
    columns = {name: data[name] for name in wanted if is_sequence(data.get(name))}
    columns = columns or {name: values for name, values in data.items() if is_sequence(values)}
    indexes = [(name, v.index) for name, v in columns.items() if isinstance(v, pd.Series)]
    if not indexes:
        rows = len(next(iter(columns.values()))) if columns else 1
        return Table(data, data, pd.RangeIndex(rows), has_labels=False)
    first, index = indexes[0]
    for name, other in indexes[1:]:
        if not other.equals(index):
            raise DataError(
                f"{first!r} and {name!r} have different indexes; align them, "
                "or pass .to_numpy() to pair rows by position"
            )
    return Table(data, data, index, has_labels=True)


def _from_row(row: pd.Series) -> Table:
    if row.index.has_duplicates:
        repeated = row.index[row.index.duplicated()][0]
        raise DataError(f"a Series is read as one row, but has {repeated!r} twice; pass a frame")
    data = dict(row.items())
    return Table(data, data, pd.Index([0 if row.name is None else row.name]), has_labels=True)


def _is_polars(value: Any, class_name: str) -> bool:
    # By name, so that polars is neither needed nor imported.
    return type(value).__name__ == class_name and type(value).__module__.startswith("polars")


def _is_arrow(value: Any) -> bool:
    return type(value).__module__.startswith("pyarrow")


def _from_polars(series: Any) -> Raw:
    if type(series.dtype).__name__ == "Enum":
        return pd.Categorical(series.to_numpy(), categories=series.dtype.categories.to_list())
    if series.dtype.is_integer() and series.null_count():
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if zone := getattr(series.dtype, "time_zone", None):
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(zone).array
    return series.to_numpy()
