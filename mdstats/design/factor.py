"""Evaluate one factor of a formula, and remember what it learnt from the fitted rows."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from patsy.builtins import C

from mdstats.design.cleaning import read_levels, read_values
from mdstats.design.column import Column, count_rows, listed
from mdstats.design.program import Program
from mdstats.design.size_limits import MAX_COLUMNS
from mdstats.design.table import as_raw, is_sequence
from mdstats.errors import DataError, FormulaError

_MarkedCategorical = type(C(()))


@dataclass(frozen=True)
class Factor:
    """A fitted factor: ``width`` columns of numbers, or ``levels`` with a patsy contrast."""

    program: Program
    width: int = 1
    levels: tuple[Any, ...] | None = None
    contrast: Any = None
    only_on: int | None = None  # if a row's value depends on other rows: the fitted inputs' digest

    def evaluate(self, variables: Mapping[str, Column], rows: int) -> np.ndarray:
        """Codes into the levels, or numbers shaped (width, rows)."""
        name = self.program.expression.name
        if self.only_on is not None and self.only_on != _digest(self.program, variables):
            refuse_other_rows(name)
        value = _interpret(self.program.run(variables), name, rows)
        if isinstance(value, Column) and self.levels is not None:
            return value.recoded(self.levels, name).values
        if isinstance(value, Column) or self.levels is not None or len(value) != self.width:
            raise DataError(f"{name} gives other columns than it did in the fit; make it a column")
        return value


def fit_factor(
    program: Program,
    variables: Mapping[str, Column],
    rows: int,
    counts: np.ndarray | None = None,
    room: int = MAX_COLUMNS,
) -> tuple[Factor, np.ndarray]:
    """Learn a factor from the fitted rows, each ``counts`` times, and give its values there."""
    name = program.expression.name
    check_reads_data(program, rows)
    program.learn(variables, counts, room)
    result = program.run(variables)
    value = _interpret(result, name, rows)
    if not isinstance(value, Column):
        return Factor(program, width=len(value)), value
    is_marked = isinstance(result, _MarkedCategorical)
    if is_marked and result.levels is not None:
        value = value.recoded(tuple(pd.Index(result.levels).tolist()), name)
    else:
        value = value if value is result else value.tidied()
        _check_levels(value, name)
        value = _with_integer_levels(value, program, variables)
    contrast = result.contrast if is_marked else None
    return Factor(program, levels=value.levels, contrast=contrast), value.values


def tied_to_rows(factor: Factor, variables: Mapping[str, Column], values: np.ndarray) -> Factor:
    """Mark a factor like ``I(x - x.mean())``, which gives its extreme rows other values alone."""
    program = factor.program
    if program.expression.is_bare or all(ref.role == "factor" for ref in program.inputs):
        return factor
    inputs = {ref.name: variables[ref.name] for ref in program.inputs}
    extremes = {int(end) for c in inputs.values() for end in (c.values.argmin(), c.values.argmax())}
    size = 1e-9 * np.abs(values[..., sorted(extremes)]).max()
    for row in extremes:
        alone = {name: column.take(np.array([row, row])) for name, column in inputs.items()}
        try:
            change = factor.evaluate(alone, 2) - values[..., [row]]
            same = bool((abs(change) <= size).all())
        except DataError, FormulaError:
            same = False
        if not same:
            return replace(factor, only_on=_digest(program, variables))
    return factor


def _digest(program: Program, variables: Mapping[str, Column]) -> int:
    return digest([reference.name for reference in program.inputs], variables)


def digest(names: list[str], variables: Mapping[str, Column]) -> int:
    values = np.concatenate([variables[name].values.astype("<f8") for name in names])
    return zlib.crc32(np.where(np.isnan(values), np.nan, values).astype("<f8").tobytes())


def refuse_other_rows(name: str) -> NoReturn:
    raise DataError(
        f"{name} depends on the whole column, so it has no value at other rows; "
        "use center(), standardize() or fixed numbers, or make it a column of the data"
    )


def check_reads_data(program: Program, rows: int) -> None:
    """Refuse rows that hide in a constant: they would be saved, and reused for any new data."""
    expression = program.expression
    for reference in expression.references:
        value: Any = program.constants.get(reference.slot)
        if reference.role != "setting" and is_sequence(value) and len(value) == rows:
            raise DataError(
                f"{reference.name!r} has a value for each fitted row, but not for each row of "
                "the data; make it a column of the data"
            )
    if not program.inputs:
        raise FormulaError(
            f"{expression.name} does not give one value per row of the data; "
            "name a column in it, or write 1 for a constant",
            expression.origin,
        )


def check_computed(values: np.ndarray, name: str) -> None:
    """Refuse NaN and infinities, in numbers shaped (columns, rows), that a term has made."""
    if not np.isfinite(values).all():
        undefined = np.count_nonzero(np.isnan(values).any(axis=0))
        infinite = np.count_nonzero(np.isinf(values).any(axis=0))
        refuse_values(name, "NaN" if undefined else "infinite", undefined or infinite)


def refuse_values(name: str, problem: str, count: int | np.integer) -> None:
    raise DataError(
        f"{name} is {problem} in {count_rows(count)} with complete data; "
        "change the term, or leave those rows out"
    )


def _interpret(result: Any, name: str, rows: int) -> Column | np.ndarray:
    """The result of a factor's code as levels, or as finite numbers shaped (columns, rows)."""
    is_marked = isinstance(result, _MarkedCategorical)
    data = result.data if is_marked else result
    if isinstance(data, Column):
        if data.levels is not None:
            return data
        return read_levels(data.values, name, None) if is_marked else data.values[None]
    if not is_sequence(data) or len(data) != rows:
        raise DataError(f"{name} does not give one value per row; make it a column of the data")
    if np.ndim(data) == 2 and not is_marked:
        return _matrix(np.asarray(data), name)
    column = (read_levels if is_marked else read_values)(as_raw(data, name), name, None)
    if column.levels is None:
        check_computed(column.values[None], name)
        return column.values[None]
    if not column.is_whole():
        refuse_values(name, "missing", np.count_nonzero(column.missing()))
    return column


def _matrix(data: np.ndarray, name: str) -> np.ndarray:
    if data.dtype.kind not in "fiub":
        raise DataError(f"{name} gives a table that is not all numbers; make each column a term")
    values = data.T.astype(np.float64, copy=False)
    check_computed(values, name)
    return values


def _check_levels(column: Column, name: str) -> None:
    levels = column.levels or ()
    if len(levels) > MAX_COLUMNS:
        raise DataError(
            f"{name} has {len(levels):,} levels and the limit is {MAX_COLUMNS:,} columns; "
            "group its levels, or leave it out if it is an identifier"
        )
    if column.kind != "text":
        return
    spellings: dict[str, list[Any]] = {}
    for level in levels:
        spellings.setdefault(str(level).strip().casefold(), []).append(level)
    if alike := [level for group in spellings.values() if len(group) > 1 for level in group]:
        raise DataError(
            f"{name} has levels that differ only by case or spaces: {listed(alike)}; spell them "
            "one way, or make the column a Categorical if they really are different"
        )


def _with_integer_levels(
    column: Column, program: Program, variables: Mapping[str, Column]
) -> Column:
    """Name the levels of ``C(age // 10)`` 1, 2 as patsy does, though the sums were in floats."""
    levels = column.levels or ()
    if (
        column.kind == "float"
        and program.expression.keeps_integers
        and all(variables[reference.name].kind == "integer" for reference in program.inputs)
        and all(float(level).is_integer() for level in levels)
    ):
        return Column("integer", column.values, tuple(int(level) for level in levels))
    return column
