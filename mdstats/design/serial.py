"""Write the values that a formula depends on as JSON data, and read them back exactly.

Plain numbers, text, booleans and None stand for themselves. patsy's transforms and contrasts are
dicts with a ``kind``, and anything else is ``[tag, ...]``.
"""

import copy
import math
import re
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from importlib import import_module
from types import ModuleType
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from mdstats.design.allowed import import_known, untrusted
from mdstats.design.patsy_objects import describe, rebuild
from mdstats.design.size_limits import MAX_COLUMNS

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAX_EXPONENT = 400
_MAX_PADDED_TEXT = 10_000_000  # characters, as NumPy pads each item to the longest


class UnsavableError(Exception):
    """A value that has no form as data."""


def dump(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if isinstance(value, (np.ndarray, np.generic)):
        return _dump_numpy(value)
    if kind in (float, Decimal):
        return [kind.__name__, str(value)]
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *map(dump, value)]
    if kind is dict:
        return ["dict", *map(dump, value.items())]
    if kind is bytes:
        return ["bytes", value.hex()]
    if kind is range:
        return ["range", value.start, value.stop, value.step]
    if kind is pd.Interval:
        return ["interval", dump(value.left), dump(value.right), value.closed]
    if kind is pd.Timestamp:
        return ["timestamp", value.isoformat(), zone_name(value.tz)]
    if kind in (date, time, datetime):
        return [kind.__name__, value.isoformat()]
    if kind is pd.Period:
        return ["period", value.ordinal, value.freqstr]
    if kind is pd.Timedelta:
        return ["duration", value.isoformat()]
    if kind is timedelta:
        return ["timedelta", value.days, value.seconds, value.microseconds]
    if isinstance(value, ModuleType) and value.__name__ != "__main__":
        return ["module", value.__name__]
    if callable(value):
        return ["import", *_import_path(value)]
    # Only patsy's own contrasts and transforms are known to keep no rows of data.
    if record := describe(value):
        return {key: dump(field) for key, field in record.items()}
    raise UnsavableError(f"it is a {kind.__name__}; use numbers, text, lists or arrays")


def load(data: Any, trust: bool = False) -> Any:
    """Without ``trust``, only known functions are imported, and nothing grows far past its text."""
    if isinstance(data, dict):
        return rebuild({key: load(field, trust) for key, field in data.items()})
    if not isinstance(data, list):
        return data
    tag, *parts = data
    if tag in ("module", "import"):
        return (_import if trust else import_known)(*parts)
    parts = [load(part, trust) for part in parts]
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](parts)
    value = _LOADERS[tag](*parts)
    is_long = tag == "range" and value[MAX_COLUMNS:]
    if not trust and (is_long or (tag == "Decimal" and abs(value.adjusted()) > _MAX_EXPONENT)):
        raise untrusted(f"the huge constant {value!r:.60}")
    return value


def copied(value: Any) -> Any:
    """A value that later edits of ``value`` cannot reach. Code is shared."""
    if callable(value) or isinstance(value, ModuleType):
        return value
    if type(value).__module__.startswith("patsy."):  # its contrasts refuse to be copied whole
        twin = object.__new__(type(value))
        vars(twin).update(copy.deepcopy(vars(value)))
        return twin
    return copy.deepcopy(value)


def zone_name(zone: tzinfo | None) -> str | None:
    """A name that pandas reads as ``zone``, if it has one."""
    if isinstance(zone, timezone):
        return str(timezone(zone.utcoffset(None)))  # without any name of its own, such as KST
    return getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, or pytz's


def read_zone(name: str | None) -> tzinfo | None:
    """The zone that `zone_name` named, or None. pandas would also take the path of a file."""
    if name is None:
        return None
    if offset := re.fullmatch(r"UTC([-+][\d:.]+)?", name):
        return time.fromisoformat(f"00:00{offset[1] or 'Z'}").tzinfo
    try:
        return ZoneInfo(name)
    except LookupError, OSError, ValueError:
        return None


def _load_timestamp(text: str, zone: str | None) -> pd.Timestamp:
    # The text has the offset, which serves if the zone is unknown here.
    moment, found = pd.Timestamp(text), read_zone(zone)
    return moment if found is None else moment.tz_convert(found)


def _dump_numpy(value: Any) -> list[Any]:
    array = np.asarray(value)
    if array.dtype.kind not in "fiubUO":
        raise UnsavableError(f"it has dtype {array.dtype}; use numbers or text")
    if array.dtype.type is np.longdouble:
        # patsy accumulates means in extended precision, which a float would round.
        dtype, items = "longdouble", [np.format_float_scientific(item) for item in array.flat]
    else:
        dtype, items = array.dtype.str, array.ravel().tolist()
    return ["array", dtype, dump(array.shape), dump(items)]


def _load_array(dtype: str, shape: tuple[int, ...], items: list[Any]) -> Any:
    if not (re.fullmatch(r"longdouble|[<>|=][fiubUO]\d*", dtype) and isinstance(items, list)):
        raise ValueError(f"an array cannot have dtype {dtype!r}")
    if "U" in dtype:
        items, dtype = [str(item) for item in items], "U"
        if len(items) * max(map(len, items), default=0) > _MAX_PADDED_TEXT:
            raise ValueError("an array of text is too large")
        array = np.array(items, dtype=dtype)
    else:
        array = np.fromiter(map(np.longdouble, items) if dtype == "longdouble" else items, dtype)
    if max(shape, default=0) > max(len(items), MAX_COLUMNS):
        raise ValueError(f"an array of {len(items)} values cannot have shape {shape}")
    return array.reshape(shape)[()]


def _import_path(value: Any) -> tuple[str, str]:
    """A module and name that give ``value``. Public modules come first, as private ones move."""
    home = getattr(value, "__module__", None) or ""
    for module in ("patsy.builtins", "numpy", "scipy.special", home.partition(".")[0], home):
        if module != "__main__" and module in sys.modules:
            names = [name for name, other in vars(sys.modules[module]).items() if other is value]
            if names:
                return module, min(names, key=lambda name: name != getattr(value, "__name__", ""))
    raise UnsavableError(
        "it is a function that a new process could not import; "
        "move it to a module, or compute the term as a column"
    )


def _import(module: str, name: str | None = None) -> Any:
    return import_module(module) if name is None else getattr(import_module(module), name)


_LOADERS: dict[str, Callable[..., Any]] = {
    "float": float,
    "Decimal": Decimal,
    "dict": lambda *items: dict(items),
    "bytes": bytes.fromhex,
    "range": range,
    "interval": pd.Interval,
    "timestamp": _load_timestamp,
    **{kind.__name__: kind.fromisoformat for kind in (date, time, datetime)},
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "duration": pd.Timedelta,
    "timedelta": timedelta,
    "array": _load_array,
}
