"""Turn a column of any dtype into numbers or levels, and refuse what is neither."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mdstats.design.column import Column, ValueKind, listed
from mdstats.design.expression import quote
from mdstats.design.repairs import Spelled, repaired_levels, without_sas_zeros, without_stata_codes
from mdstats.design.table import Raw
from mdstats.errors import DataError

_NUMBER_KINDS: dict[str, ValueKind] = {
    "f": "float",
    "i": "integer",
    "u": "integer",
    "floating": "float",
    "mixed-integer-float": "float",
    "decimal": "float",
    "empty": "float",
    "integer": "integer",
}
_DATES = ("M", "datetime64", "datetime", "date", "time", "period")
_REFUSED = {
    **dict.fromkeys(
        _DATES, "dates or times; compute numbers from them as a column, or use C() for a factor"
    ),
    **dict.fromkeys(
        ("m", "timedelta64", "timedelta"),
        "durations; make a column of numbers from them, as with .dt.days, or use C() for a factor",
    ),
    **dict.fromkeys(("c", "complex"), "complex numbers; use their real and imaginary parts"),
}
# Text that was meant as a number, such as "1,5", "<0.1" or "12%".
_NUMBER_LIKE = re.compile(r"\s*[<>$]?\s*[-+]?[.,]?\d[\d.,]*\s*%?\s*")
# A Categorical of more numbers than this is more likely a measurement than a set of groups.
_MOST_NUMBERED_GROUPS = 12


def text_as_numbers(column: Column) -> Column | None:
    """Text that is all or mostly numbers as those, with NaN for the rest. None for other text."""
    numbers, others = _parse_levels(column)
    if others and not _is_mostly_numbers(column, others):
        return None
    return Column("float", without_sas_zeros(numbers).take(column.values))


def refuse_mostly_numbers(column: Column, name: str) -> None:
    if others := _parse_levels(column)[1]:
        raise DataError(
            f"column {name!r} is mostly numbers but also holds {listed(others, 3)}; correct "
            f"such values or make them NaN, or write C({quote(name)}) if it is a factor"
        )


def check_not_numbers(column: Column, name: str, on_axis: bool) -> None:
    """Refuse a Categorical that is a measurement, as one value label in Stata or SPSS makes it."""
    levels = column.used_levels()
    labels = [level for level in levels if not isinstance(level, Real)]
    count = sum(as_number(level) is not None for level in levels)
    if labels and 2 * len(labels) < len(levels):
        problem = f"numbers with value labels such as {listed(labels, 3)}"
        remedy = "read the file with convert_categoricals=False"
    elif on_axis and count > max(_MOST_NUMBERED_GROUPS, len(levels) / 2):
        words = [level for level in labels if as_number(level) is None]
        problem = f"{count:,} numbers" + (f" and {listed(words, 3)}" if words else "")
        remedy = "convert it with pd.to_numeric"
    else:
        return
    raise DataError(
        f"column {name!r} is a Categorical of {problem}; for a slope, {remedy}, "
        f"and for a factor write C({quote(name)})"
    )


def read_labels(raw: Raw, what: str) -> np.ndarray:
    """A new array of cleaned values, in which NaN or NaT marks the missing ones."""
    if isinstance(raw, np.ndarray) and raw.dtype.kind in "iubmM":
        return raw.copy()
    if _NUMBER_KINDS.get(_type_of(raw)) == "float" and raw.dtype != object:
        return np.array(read_numbers(raw, what))
    column = read_levels(raw, what)
    labels = column.as_labels()
    if _type_of_levels(column.levels or ()) in ("floating", "integer", "boolean"):
        # As floats, long identifiers would merge.
        return np.array(labels.tolist()) if column.is_whole() else labels
    return labels


def read_numbers(raw: Raw, what: str, spelled: Spelled = ()) -> np.ndarray:
    """Values that have to be numbers, as float64. Booleans are 0 and 1."""
    column = read_values(raw, what, spelled)
    if column.levels is None:
        return column.values
    numbers, others = _parse_levels(column)
    if others:
        raise DataError(
            f"{what} must be numbers but holds {listed(others, 3)}; "
            "recode such values as numbers or NaN"
        )
    return (numbers if spelled is None else without_sas_zeros(numbers)).take(column.values)


def read_values(raw: Raw, what: str, spelled: Spelled = ()) -> Column:
    """Numbers if the values are of a numeric type, and otherwise levels."""
    found = _type_of(raw)
    _check_type(found, what)
    kind = _NUMBER_KINDS.get(found)
    if kind is None:
        column = read_levels(raw, what, spelled)
        if column.kind == "text":
            _check_type(_type_of_levels(column.levels or ()), what)
        if column.kind in ("float", "integer"):  # a dtype that hides it, such as Arrow's decimals
            return Column(column.kind, _parse_levels(column)[0].take(column.values))
        return column
    if not isinstance(raw, np.ndarray):
        values = raw.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        values = np.where(pd.isna(raw), np.nan, raw) if raw.dtype == object else raw
        values = values.astype(np.float64, copy=False)
    if kind == "integer":
        return Column(kind, values, held="int64")
    if found == "f" and getattr(raw.dtype, "itemsize", 8) == 4:
        return Column(kind, values, held="float32")
    return Column(kind, values if spelled is None else without_sas_zeros(values))


def read_levels(raw: Raw, what: str, spelled: Spelled = ()) -> Column:
    """Any values as levels, found in one pass. Blank text is missing."""
    if isinstance(raw.dtype, pd.ArrowDtype) and raw.dtype.type is pd.CategoricalDtype.type:
        raw = _from_dictionary(raw.__arrow_array__())
    if isinstance(raw, pd.Categorical):
        codes, levels = raw.codes.astype(np.intp), raw.categories.tolist()
        column = Column("ordered" if raw.ordered else "category", codes, tuple(levels))
        column = repaired_levels(column, what, spelled)
        return replace(column, held=column.levels)
    if isinstance(raw, np.ndarray) and raw.dtype == bool:
        return Column("boolean", raw.astype(np.intp), (False, True))
    codes, levels = _factorize(raw, what)
    level_type = _type_of_levels(levels)
    if level_type == "boolean":
        return Column("boolean", np.array([*levels, -1], dtype=np.intp)[codes], (False, True))
    column = Column(_NUMBER_KINDS.get(level_type, "text"), codes, tuple(levels))
    return repaired_levels(column, what, spelled)


def _from_dictionary(array: Any) -> Raw:
    if any(chunk.dictionary.null_count for chunk in array.chunks):  # no category may be null
        return pd.arrays.ArrowExtensionArray(array.cast(array.type.value_type))
    return array.to_pandas().array


def check_finite(column: Column, what: str) -> None:
    """Refuse infinities in a column that has no missing values."""
    if column.levels is None:
        count = np.count_nonzero(np.isinf(column.values))
    else:
        count = np.count_nonzero(np.isinf(_parse_levels(column)[0]).take(column.values))
    if count:
        raise DataError(
            f"{what} is infinite in {count:,} of its rows; correct those values, "
            "or make them NaN to drop the rows"
        )


def _type_of(raw: Raw) -> str:
    is_objects = isinstance(raw, np.ndarray) and raw.dtype == object
    return infer_dtype(raw, skipna=True) if is_objects else raw.dtype.kind


def _type_of_levels(levels: Iterable[Any]) -> str:
    return _type_of(np.fromiter(levels, dtype=object))


def _check_type(found: str, what: str) -> None:
    if found in _REFUSED:
        raise DataError(f"{what} holds {_REFUSED[found]}")


def _factorize(raw: Raw, what: str) -> tuple[np.ndarray, list[Any]]:
    if isinstance(raw, np.ndarray) and raw.dtype.kind in "mM":
        raw = pd.Index(raw)  # NumPy would list nanoseconds as plain integers
    try:
        codes, uniques = pd.factorize(raw)
    except TypeError, NotImplementedError:
        if (plain := without_stata_codes(raw)) is not None:
            return _factorize(plain, what)
        raise DataError(f"{what} holds lists or the like; give it one value in each row") from None
    return codes, [_plain(level) for level in uniques.tolist()]


def _plain(level: Any) -> Any:
    # NumPy would name a column [T.np.int64(2)].
    return level.item() if isinstance(level, (np.number, np.bool_, np.str_)) else level


def _parse_levels(column: Column) -> tuple[np.ndarray, list[Any]]:
    """Each level as a number, with a last NaN for code -1, and the used levels that are not."""
    levels = column.levels or ()
    numbers = np.full(len(levels) + 1, np.nan)
    others = []
    for code in np.flatnonzero(column.counts):
        number = as_number(levels[code])
        if number is None:
            others.append(levels[code])
        else:
            numbers[code] = number
    return numbers, others


def as_number(value: Any) -> float | None:
    # Python reads the label "1_2" as twelve.
    if not (isinstance(value, str) and "_" in value):
        with suppress(TypeError, ValueError, OverflowError):
            return float(value)
    return None


def _is_mostly_numbers(column: Column, others: list[Any]) -> bool:
    """Whether most rows, or most distinct values, are numbers or were meant to be."""
    words = {value for value in others if not _NUMBER_LIKE.fullmatch(str(value))}
    is_word = np.array([level in words for level in column.levels or ()])
    has_few_words = 2 * len(words) < np.count_nonzero(column.counts)
    return bool(has_few_words or 2 * column.counts[is_word].sum() < column.counts.sum())
