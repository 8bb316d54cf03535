"""A pandas index as plain data."""

from typing import Any

import numpy as np
import pandas as pd

from mdstats.design import serial


def index_record(index: pd.Index) -> dict[str, Any]:
    levels = [_level_record(index.get_level_values(level)) for level in range(index.nlevels)]
    return {"levels": levels, "multiple": isinstance(index, pd.MultiIndex)}


def read_index(record: dict[str, Any], size: int, trust: bool) -> pd.Index:
    levels = [
        _read_level(each, trust).rename(serial.load(each["name"], trust))
        for each in record["levels"]
    ]
    if any(len(level) != size for level in levels):
        raise ValueError("the rows and their labels differ in number")
    return pd.MultiIndex.from_arrays(levels) if record["multiple"] else levels[0]


def _label(value: Any) -> Any:
    """A label of a type that has no form as data keeps its text."""
    try:
        return serial.dump(value)
    except serial.UnsavableError:
        return None if pd.isna(value) is True else str(value)


def _level_record(index: pd.Index) -> dict[str, Any]:
    record: dict[str, Any] = {"name": _label(index.name)}
    if isinstance(index, pd.RangeIndex):
        return record | {"range": [index.start, index.stop, index.step]}
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        zone = serial.zone_name(index.tz) or "UTC"
        return record | {"utc": index.tz_convert(None).to_numpy(), "zone": zone}
    if isinstance(index, pd.PeriodIndex):
        return record | {"ordinals": index.asi8, "period": index.freqstr}
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "biufmM":
        return record | {"array": index.to_numpy()}
    return record | {"labels": [_label(value) for value in index.tolist()]}


def _read_level(record: dict[str, Any], trust: bool) -> pd.Index:
    if "range" in record:
        return pd.RangeIndex(*record["range"])
    if "utc" in record:
        return pd.DatetimeIndex(record["utc"], tz="UTC").tz_convert(
            serial.read_zone(record["zone"]) or "UTC"
        )
    if "ordinals" in record:
        return pd.PeriodIndex.from_ordinals(record["ordinals"], freq=record["period"])
    if "array" in record:
        return pd.Index(record["array"])
    return pd.Index([serial.load(label, trust) for label in record["labels"]], tupleize_cols=False)
