"""Find where cleaning a column would change what a formula's code makes of it.

Code normally sees float64, which cannot overflow, and text that is all numbers as numbers. It sees
the column as the caller holds it if a trial shows that this matters, as in ``arm == '2'``.
"""

from itertools import combinations
from typing import Any

import numpy as np

from mdstats.design.cleaning import as_number
from mdstats.design.column import Column
from mdstats.design.computed import Variables, attempt, same
from mdstats.design.program import Program
from mdstats.design.traits import words_in

_MOST_COMBINED = 4
_SEEING_TYPES = frozenset({"astype", "map", "apply", "transform"})
_SEEING_TEXT = frozenset({"str", "string", "category", "decode"})
_RECODING = frozenset({"replace", "map", "mask", "fillna"})
_COMPARING = words_in("isin between eq ne lt le gt ge cut digitize equal astype map replace")
_OVERFLOW = 2.0**63
_FLOAT32_ROUNDING = 1e-4


def inputs_as_text(program: Program, numbers: Variables, texts: Variables) -> tuple[str, ...]:
    """Which inputs the code needs as in ``texts``, though they could be read as ``numbers``."""
    names, traits = [name for name in program.names if name in texts], program.expression.traits
    if not names:
        return ()
    spelled = program.spelled()
    words = {*traits.words, *spelled, *(ref.name for ref in program.expression.references)}
    others = [numbers[name] for name in program.names if name not in names]
    if not (
        traits.is_foreign
        or words & _SEEING_TEXT
        or any(as_number(text) is not None for text in spelled)
        or any(spelled.intersection(texts[name].levels or ()) for name in names)
        or (traits.compares and not spelled and any(each.kind == "text" for each in others))
    ):
        return ()
    inputs = {name: numbers[name] for name in program.names}
    usual = attempt(program.fresh({}), inputs)
    sizes = range(len(names), 0, -1) if len(names) <= _MOST_COMBINED else (len(names), 1)
    for chosen in (chosen for size in sizes for chosen in combinations(names, size)):
        found = _telling(program, inputs | {name: texts[name] for name in chosen})
        if found is None or (usual is not None and same(usual, found)):
            continue
        # 2 * x runs on text too, but nobody means it.
        is_garbled = found[0].kind == "text" and usual is not None and usual[0].levels is None
        if not is_garbled or traits.words & _RECODING:
            return chosen
    return ()


def held_types(program: Program, variables: Variables) -> dict[str, Any]:
    """The categories, and any dtypes that matter, of the inputs of ``program``."""
    inputs = {name: variables[name] for name in program.names}
    held = {name: column.held for name, column in inputs.items() if column.held is not None}
    categories = {name: each for name, each in held.items() if isinstance(each, tuple)}
    traits = program.expression.traits
    may_matter = {
        "int64": traits.is_foreign or traits.words & _SEEING_TYPES or traits.needs_integers,
        "float32": traits.compares or traits.is_foreign or traits.words & _COMPARING,
    }
    dtypes = {
        name: each for name, each in held.items() if isinstance(each, str) and may_matter[each]
    }
    if not dtypes:
        return categories
    usual = attempt(program.fresh(categories), inputs)
    found = attempt(program.fresh(categories | dtypes), inputs)
    does_well = (
        usual and found and (same(usual, found, _FLOAT32_ROUNDING) or _would_overflow(usual))
    )
    return categories if found is None or does_well else categories | dtypes


def _would_overflow(columns: list[Column]) -> bool:
    return any((np.abs(column.values) >= _OVERFLOW).any() for column in columns)


def _telling(program: Program, inputs: Variables) -> list[Column] | None:
    """The code's result, unless it fails or is the same in every row."""
    found = attempt(program.fresh({}), inputs)
    present = [column.values[~column.missing()] for column in found or ()]
    return found if any((values != values[:1]).any() for values in present) else None
