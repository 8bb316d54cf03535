"""Undo what the files of SAS, Stata and SPSS, and a trip through text, do to values."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np

from mdstats.blocks import row_blocks
from mdstats.design.column import Column
from mdstats.errors import DataError

# Values to leave as they are because the formula spells them out, or None to leave all.
Spelled = Collection[Any] | None

# pandas reads 0 in a SAS transport file as 2**-260. A trip through text may round that.
_SAS_ZERO = (5.3976e-79, 5.39761e-79)
# Not "NA" or "None", which are also real answers.
_MISSING_CODE = re.compile(r"\s*(\.[a-zA-Z_]?|nan|NaN|<NA>|NaT)?\s*")


def without_sas_zeros(values: np.ndarray) -> np.ndarray:
    low, high = _SAS_ZERO
    # In blocks, so that the second comparison finds its values in the cache.
    parts = (values[block] for block in row_blocks(len(values), 1))
    if any(np.count_nonzero(part > low) > np.count_nonzero(part >= high) for part in parts):
        return np.where((values > low) & (values < high), 0.0, values)
    return values


def without_stata_codes(raw: Any) -> np.ndarray | None:
    """``raw`` with NaN for Stata's missing values, or None if it has none."""
    values = np.asarray(raw, dtype=object)
    found = np.array([type(value).__name__ == "StataMissingValue" for value in values])
    return np.where(found, np.nan, values) if found.any() else None


def repaired_levels(column: Column, what: str, spelled: Spelled) -> Column:
    """With one spelling for each level, and codes for missing values as missing."""
    levels = column.levels or ()
    if column.kind == "integer":
        return column
    if spelled is None:
        spellings = list(levels)
        is_missing = [isinstance(level, (str, bytes)) and not level.strip() for level in levels]
    else:
        decodes = not any(isinstance(value, bytes) for value in spelled)
        spellings = [v if v in spelled else _spelling(v, what, decodes) for v in levels]
        is_missing = [v not in spelled and _means_missing(v) for v in spellings]
    if not any(is_missing) and all(a is b for a, b in zip(levels, spellings, strict=True)):
        return column
    codes = {level: code for code, level in enumerate(dict.fromkeys(spellings))}
    lookup = [-1 if gone else codes[v] for v, gone in zip(spellings, is_missing, strict=True)]
    return Column(column.kind, np.array([*lookup, -1], np.intp).take(column.values), tuple(codes))


def _spelling(level: Any, what: str, decodes: bool) -> Any:
    if isinstance(level, bytes) and decodes:
        try:
            level = level.decode()
        except UnicodeDecodeError:
            raise DataError(
                f"{what} holds bytes that are not UTF-8, such as {level!r}; "
                'read the file with its encoding, as in encoding="latin-1"'
            ) from None
    if isinstance(level, str):
        return unicodedata.normalize("NFC", level)
    return 0.0 if isinstance(level, float) and _SAS_ZERO[0] < level < _SAS_ZERO[1] else level


def _means_missing(level: Any) -> bool:
    if isinstance(level, str):
        return bool(_MISSING_CODE.fullmatch(level))
    # Arrow tells NaN from null.
    return (
        not level.strip()
        if isinstance(level, bytes)
        else isinstance(level, float) and level != level
    )
