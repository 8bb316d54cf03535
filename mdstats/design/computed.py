"""Code that needs rows which the model drops, such as ``x.shift(1)`` or ``z.fillna(0)``.

It runs on the whole column before any row is dropped. Its result then counts as a variable, whose
name is the code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mdstats.design.cleaning import read_values
from mdstats.design.column import Column, ValueKind
from mdstats.design.factor import check_reads_data, digest, refuse_other_rows, refuse_values
from mdstats.design.program import Program
from mdstats.design.table import as_raw, is_sequence
from mdstats.errors import DataError, FormulaError

_ROUNDING = 1e-9
Variables = Mapping[str, Column]


@dataclass(frozen=True)
class Computed:
    """``only_on`` is the digest of the inputs, if a row's value depends on other rows.
    ``shared_on`` is that of the fitted rows of the inputs that the model also uses elsewhere."""

    program: Program
    kinds: dict[str, ValueKind]
    only_on: int | None = None
    shared_on: int | None = None

    def evaluate(self, inputs: Variables, index: pd.Index) -> Column:
        if self.only_on is not None and self.only_on != digest(list(self.kinds), inputs):
            refuse_other_rows(self.program.expression.name)
        return _column(self.program, inputs, index)

    def beside(self, variables: Variables) -> Computed:
        """For a model with these variables. A lag does not move with the variable's own row."""
        shared = [name for name in self.kinds if name in variables]
        is_lag = self.program.expression.traits.words - {"groupby"} == {"shift"}
        is_free = not shared or (is_lag and not _strict(self.program))
        return replace(self, shared_on=None if is_free else digest(shared, variables))

    def check_supplied(self, variables: Variables) -> None:
        """Refuse to hold this variable still while a column that it is made of moves."""
        if self.shared_on is not None and self.shared_on != self.beside(variables).shared_on:
            refuse_other_rows(self.program.expression.name)


def compute(
    program: Program, variables: Variables, index: pd.Index, keep: np.ndarray | None
) -> tuple[Computed, Column] | None:
    """``program`` on all rows, or None if it does as well on the rows in ``keep`` alone."""
    traits, name = program.expression.traits, program.expression.name
    inputs = {each: variables[each] for each in program.names}
    is_tied, is_sure = traits.lags, traits.fills or traits.lags
    may_fill = any(not inputs[each].is_whole() for each in traits.lenient & inputs.keys())
    if not is_sure and (keep is None or not keep.any() or (traits.is_elementwise and not may_fill)):
        return None
    gaps = any_missing(list(inputs.values()), len(index))
    if is_sure:
        program.learn(inputs)
    else:
        alone = attempt(program, taken(inputs, keep))
        whole = attempt(program, inputs, index, learn=False)
        if alone is None or whole is None or all(each.missing().all() for each in whole):
            return None
        is_tied = not same(alone, [each.take(keep) for each in whole])
        is_tied = is_tied or (len(whole) == 1 and _differs_alone(program, inputs, whole[0]))
        spoilt = any_missing([*whole, *(inputs[each] for each in _strict(program))], len(index))
        if not (is_tied or (gaps & ~spoilt).any()):
            return None
    check_reads_data(program, len(index))
    column = _column(program, inputs, index)
    is_tied = is_tied or _differs_alone(program, inputs, column)
    if not is_tied and (lost := np.count_nonzero(column.missing() & ~gaps)):
        refuse_values(name, "NaN", lost)
    kinds = {each: inputs[each].kind for each in inputs}
    return Computed(program, kinds, digest(list(kinds), inputs) if is_tied else None), column


def _strict(program: Program) -> list[str]:
    return [name for name in program.names if name not in program.expression.traits.lenient]


def _column(program: Program, inputs: Variables, index: pd.Index) -> Column:
    name, result = program.expression.name, program.run(inputs, index)
    if not is_sequence(result) or len(result) != len(index) or np.size(result) != len(index):
        raise DataError(f"{name} does not give one value per row; make it a column of the data")
    column = read_values(as_raw(result, name), name, program.spelled())
    spoilt = any_missing([inputs[each] for each in _strict(program)], len(index))
    blank = np.nan if column.levels is None else -1
    return replace(column, values=np.where(spoilt, blank, column.values))


def _differs_alone(program: Program, inputs: Variables, column: Column) -> bool:
    """Whether an extreme or missing row gets another value when it is the only one."""
    rows = set()
    for each in inputs.values():
        values = np.nan_to_num(each.values)
        rows |= {values.argmin(), values.argmax(), each.missing().argmax()}
    for row in rows:
        twice = np.array([row, row])
        alone = attempt(program, taken(inputs, twice), learn=False)
        if not column.missing()[row] and not (alone and same(alone, [column.take(twice)])):
            return True
    return False


def taken(variables: Variables, rows: np.ndarray | None) -> dict[str, Column]:
    return {name: column.take(rows) for name, column in variables.items()}


def any_missing(columns: list[Column], rows: int) -> np.ndarray:
    return np.logical_or.reduce([np.zeros(rows, bool), *(column.missing() for column in columns)])


def attempt(
    program: Program, inputs: Variables, index: pd.Index | None = None, learn: bool = True
) -> list[Column] | None:
    """The columns that ``program`` gives, or None if it fails. The real run reports failures."""
    rows = len(next(iter(inputs.values())).values)
    try:
        if learn:
            program.learn(inputs)
        result = program.run(inputs, index)
        if not is_sequence(result) or len(result) != rows:
            return None
        parts: Any = np.asarray(result).T if np.ndim(result) == 2 else [result]
        return [read_values(as_raw(part, ""), "", program.spelled()) for part in parts]
    except DataError, FormulaError:
        return None


def same(first: list[Column], second: list[Column], tolerance: float = _ROUNDING) -> bool:
    pairs = zip(first, second, strict=True)
    return len(first) == len(second) and all(_same_column(a, b, tolerance) for a, b in pairs)


def _same_column(a: Column, b: Column, tolerance: float) -> bool:
    if a.levels is not None or b.levels is not None:
        first, second = (pd.Series(each.as_labels(), dtype=object) for each in (a, b))
        return bool(first.equals(second))
    finite = np.abs(a.values[np.isfinite(a.values)])
    size = np.median(finite) if len(finite) else 0
    return np.allclose(a.values, b.values, tolerance, tolerance * size, equal_nan=True)
