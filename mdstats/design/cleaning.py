"""Turn a column of any dtype into numbers or levels, and refuse what is neither."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mdstats.design.column import Column, ValueKind, listed
from mdstats.design.expression import quote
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
        _DATES, "dates or times; convert them to days since a start, or use C() for a factor"
    ),
    **dict.fromkeys(
        ("m", "timedelta64", "timedelta"),
        "durations; convert them, as with .dt.days, or use C() for a factor",
    ),
    **dict.fromkeys(("c", "complex"), "complex numbers; use their real and imaginary parts"),
}
# Text that was meant as a number, such as "1,5", "<0.1" or "12%".
_NUMBER_LIKE = re.compile(r"\s*[<>$]?\s*[-+]?[.,]?\d[\d.,]*\s*%?\s*")


def read_variable(raw: Raw, name: str) -> Column:
    """A column of the data: numbers wherever its values are numbers, however they are stored."""
    column = read_values(raw, f"column {name!r}")
    if column.kind != "text":
        return column
    numbers, others = _parse_levels(column)
    if not others:
        return Column("float", numbers.take(column.values))
    if _is_mostly_numbers(column, others):
        raise DataError(
            f"column {name!r} is mostly numbers but also holds {listed(others, 3)}; correct "
            f"such values or make them NaN, or write C({quote(name)}) if it is a factor"
        )
    return column


def read_numbers(raw: Raw, what: str) -> np.ndarray:
    """Values that have to be numbers, as float64. Booleans are 0 and 1."""
    column = read_values(raw, what)
    if column.levels is None:
        return column.values
    numbers, others = _parse_levels(column)
    if others:
        raise DataError(
            f"{what} must be numbers but holds {listed(others, 3)}; "
            "recode such values as numbers or NaN"
        )
    return numbers.take(column.values)


def read_values(raw: Raw, what: str) -> Column:
    """Numbers if the values are of a numeric type, and otherwise levels."""
    found = _type_of(raw)
    _check_type(found, what)
    kind = _NUMBER_KINDS.get(found)
    if kind is None:
        column = read_levels(raw, what)
        if column.kind == "text":
            _check_type(_type_of_levels(column.levels or ()), what)
        if column.kind in ("float", "integer"):  # a dtype that hides it, such as Arrow's decimals
            return Column(column.kind, _parse_levels(column)[0].take(column.values))
        return column
    if not isinstance(raw, np.ndarray):
        return Column(kind, raw.to_numpy(dtype=np.float64, na_value=np.nan))
    if raw.dtype == object:
        raw = np.where(pd.isna(raw), np.nan, raw)
    return Column(kind, raw.astype(np.float64, copy=False))


def read_levels(raw: Raw, what: str) -> Column:
    """Any values as levels, found in one pass. Blank text is missing."""
    if isinstance(raw.dtype, pd.ArrowDtype) and raw.dtype.type is pd.CategoricalDtype.type:
        raw = raw.__arrow_array__().to_pandas().array
    if isinstance(raw, pd.Categorical):
        kind: ValueKind = "ordered" if raw.ordered else "category"
        return _without_blanks(kind, raw.codes.astype(np.intp), raw.categories.tolist())
    if isinstance(raw, np.ndarray) and raw.dtype == bool:
        return Column("boolean", raw.astype(np.intp), (False, True))
    codes, levels = _factorize(raw, what)
    level_type = _type_of_levels(levels)
    if level_type == "boolean":
        return Column("boolean", np.array([*levels, -1], dtype=np.intp)[codes], (False, True))
    return _without_blanks(_NUMBER_KINDS.get(level_type, "text"), codes, levels)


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
    except (TypeError, NotImplementedError):
        raise DataError(f"{what} holds lists or the like; give it one value in each row") from None
    return codes, [_plain(level) for level in uniques.tolist()]


def _plain(level: Any) -> Any:
    # NumPy 2 would name a column [T.np.int64(2)].
    return level.item() if isinstance(level, (np.number, np.bool_, np.str_)) else level


def _without_blanks(kind: ValueKind, codes: np.ndarray, levels: list[Any]) -> Column:
    blank = [isinstance(level, (str, bytes)) and not level.strip() for level in levels]
    if any(blank):
        codes = np.where(np.array([*blank, True])[codes], -1, codes)
    return Column(kind, codes, tuple(levels))


def _parse_levels(column: Column) -> tuple[np.ndarray, list[Any]]:
    """Each level as a number, with a last NaN for code -1, and the used levels that are not."""
    levels = column.levels or ()
    numbers = np.full(len(levels) + 1, np.nan)
    others = []
    for code in np.flatnonzero(np.bincount(column.values + 1)[1:]):
        number = _as_number(levels[code])
        if number is None:
            others.append(levels[code])
        else:
            numbers[code] = number
    return numbers, others


def _as_number(value: Any) -> float | None:
    # Python reads the label "1_2" as twelve.
    if not (isinstance(value, str) and "_" in value):
        with suppress(TypeError, ValueError):
            return float(value)
    return None


def _is_mostly_numbers(column: Column, others: list[Any]) -> bool:
    """Whether most rows, or most distinct values, are numbers or were meant to be."""
    words = {value for value in others if not _NUMBER_LIKE.fullmatch(str(value))}
    is_word = np.array([level in words for level in column.levels or ()])
    counts = np.bincount(column.values + 1, minlength=len(is_word) + 1)[1:]
    has_few_words = 2 * len(words) < np.count_nonzero(counts)
    return bool(has_few_words or 2 * counts[is_word].sum() < counts.sum())
