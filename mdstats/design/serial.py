"""Write the values that a formula depends on as JSON data, and read them back exactly.

Plain numbers, text, booleans and None stand for themselves. Anything else is ``[tag, ...]``.
"""

import copy
import math
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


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
    if kind.__module__.startswith("patsy."):
        return ["patsy", dump(kind), dump(vars(value))]
    raise UnsavableError(f"it is a {kind.__name__}; use numbers, text, lists or arrays")


def load(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    tag, *parts = data
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](map(load, parts))
    return _LOADERS[tag](*map(load, parts))


def copied(value: Any) -> Any:
    """A value that later edits of ``value`` cannot reach. Code is shared."""
    if callable(value) or isinstance(value, ModuleType):
        return value
    if type(value).__module__.startswith("patsy."):  # its contrasts refuse to be copied whole
        return _load_patsy(type(value), copy.deepcopy(vars(value)))
    return copy.deepcopy(value)


def zone_name(zone: tzinfo | None) -> str | None:
    """A name that pandas reads as ``zone``, if it has one."""
    if isinstance(zone, timezone):
        return str(zone)
    return getattr(zone, "key", None) or getattr(zone, "zone", None)  # zoneinfo's, or pytz's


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
    if dtype == "longdouble":
        items = [np.longdouble(item) for item in items]
    return np.array(items, dtype=dtype).reshape(shape)[()]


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


def _load_patsy(kind: Any, attributes: dict[str, Any]) -> Any:
    value = kind.__new__(kind)
    vars(value).update(attributes)
    return value


_LOADERS: dict[str, Callable[..., Any]] = {
    "float": float,
    "Decimal": Decimal,
    "dict": lambda *items: dict(items),
    "bytes": bytes.fromhex,
    "range": range,
    "interval": pd.Interval,
    "timestamp": lambda text, zone: pd.Timestamp(text, tz=zone),
    **{kind.__name__: kind.fromisoformat for kind in (date, time, datetime)},
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "duration": pd.Timedelta,
    "timedelta": timedelta,
    "array": _load_array,
    "module": import_module,
    "import": lambda module, name: getattr(import_module(module), name),
    "patsy": _load_patsy,
}
