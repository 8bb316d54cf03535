"""Build a fitted model's columns for new rows, and save what that takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdstats.design import serial
from mdstats.design.cleaning import check_finite, read_levels, read_numbers
from mdstats.design.coding import code_formula
from mdstats.design.column import Column, ValueKind, listed
from mdstats.design.factor import Factor, Program
from mdstats.design.formula import ParsedFormula, parse
from mdstats.design.layout import Columns
from mdstats.design.rows import complete_rows, find_gaps
from mdstats.design.scope import suggestion
from mdstats.design.table import Table, as_table
from mdstats.errors import DataError, FormulaError


@dataclass(frozen=True)
class VariableInfo:
    """A variable of the right-hand side. ``levels`` is None if it enters as a number."""

    kind: ValueKind
    levels: tuple[Any, ...] | None


@dataclass(frozen=True)
class Encoded:
    """Columns for the complete rows. ``complete`` marks them in ``index``, or is None for all."""

    columns: Columns
    complete: np.ndarray | None
    index: pd.Index


class Encoder:
    """The right-hand side of a fitted formula, with its levels, means and knots but no rows."""

    def __init__(
        self,
        formula: ParsedFormula,
        factors: Mapping[str, Factor],
        variables: dict[str, VariableInfo],
    ) -> None:
        self.formula = formula.text
        self.parsed = formula
        self.intercept_rule = formula.intercept_rule
        self.variables = variables
        self.coding = code_formula(formula, factors)
        self.layout = self.coding.layout
        self._factors = factors

    def encode(self, data: Any) -> Encoded:
        """Encode a frame, a dict, a Series as one row, or an array of the variables in order."""
        table = as_table(self._named(data), self.variables)
        columns = {name: self._read(table, name) for name in self.variables}
        gaps = find_gaps(columns)
        complete = complete_rows(gaps)
        rows = len(table.index) if complete is None else int(np.count_nonzero(complete))
        if rows == 0:
            return Encoded(self.coding.allocate(0), complete, table.index)
        variables = {name: self._conform(name, columns[name].take(complete)) for name in columns}
        for name in gaps:
            check_finite(variables[name], f"column {name!r}")
        values = {name: factor.evaluate(variables, rows) for name, factor in self._factors.items()}
        return Encoded(self.coding.fill(values, rows), complete, table.index)

    def levels(self, factor: str) -> tuple[Any, ...]:
        """The levels of a factor of the formula, such as ``C(site)``."""
        return self._factors[factor].levels or ()

    def reads_as_factor(self, variable: str) -> bool:
        """Whether any term takes ``variable`` as the argument of ``C()``."""
        inputs = (ref for factor in self._factors.values() for ref in factor.program.inputs)
        return any(ref.name == variable and ref.role == "factor" for ref in inputs)

    def constants(self) -> dict[str, Any]:
        """The names in the formula that are not variables, with the values that they had."""
        programs = [factor.program for factor in self._factors.values()]
        return {
            ref.name: program.constants[ref.slot]
            for program in programs
            for ref in program.expression.references
            if ref.slot in program.constants
        }

    def to_state(self) -> dict[str, Any]:
        """Everything that `from_state` needs, as JSON data."""
        return {
            "formula": self.formula,
            "intercept": self.intercept_rule,
            "variables": [
                {
                    "name": name,
                    "kind": info.kind,
                    "levels": _dump(info.levels, f"a level of {name}"),
                }
                for name, info in self.variables.items()
            ],
            "factors": [_factor_state(factor) for factor in self._factors.values()],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], trust: bool = False) -> "Encoder":
        """Rebuild an encoder. This imports and runs what the formula names, as pickle would."""
        formula = parse(state["formula"], state.get("intercept", "written"), paired_outcome=True)
        variables = {
            entry["name"]: VariableInfo(entry["kind"], serial.load(entry["levels"]))
            for entry in state["variables"]
        }
        factors = {
            name: _restore_factor(formula, name, entry)
            for name, entry in zip(formula.predictors, state["factors"], strict=True)
        }
        return cls(formula, factors, variables)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder.from_state, (self.to_state(),)

    def _named(self, data: Any) -> Any:
        """Give the variables' names to the columns of a plain array."""
        names = list(self.variables)
        if isinstance(data, pd.Series) and names == [data.name] and data.name not in data.index:
            return data.to_frame()
        if isinstance(data, (list, tuple)):
            if data and isinstance(data[0], Mapping):
                return pd.DataFrame(data)
            data = np.array(data, dtype=object)
        if not isinstance(data, np.ndarray) or data.dtype.names:
            return data
        if data.ndim == 1:
            data = data[:, None] if len(names) == 1 else data[None]
        if data.ndim != 2 or data.shape[1] != len(names):
            raise DataError(
                f"the array has shape {data.shape}; give one column for each of {listed(names)}"
            )
        return dict(zip(names, data.T, strict=True)) or pd.DataFrame(index=range(len(data)))

    def _read(self, table: Table, name: str) -> Column:
        if name not in table.names:
            hint = suggestion(name, table.names)
            raise DataError(f"the model needs the column {name!r}, which the data lack; {hint}")
        if self.variables[name].levels is None:
            return Column("float", read_numbers(table.read(name), f"column {name!r}"))
        return read_levels(table.read(name), f"column {name!r}")

    def _conform(self, name: str, column: Column) -> Column:
        info = self.variables[name]
        if info.levels is not None:
            column = column.recoded(info.levels, f"column {name!r}")
        return Column(info.kind, column.values, info.levels)


def _dump(value: Any, what: str) -> Any:
    try:
        return serial.dump(value)
    except serial.UnsavableError as error:
        raise FormulaError(f"cannot save {what}: {error}") from None


def _factor_state(factor: Factor) -> dict[str, Any]:
    program, name = factor.program, factor.program.expression.name
    return {
        "name": name,
        # Keyed by the place of the name among all the names in the factor's code.
        "constants": [
            [place, _dump(program.constants[ref.slot], f"{ref.name!r} in {name}")]
            for place, ref in enumerate(program.expression.references)
            if ref.slot in program.constants
        ],
        "transforms": [_dump(each, f"the transform in {name}") for each in program.transforms],
        "width": factor.width,
        "levels": _dump(factor.levels, f"a level of {name}"),
        "only_on": factor.only_on,
        "contrast": _dump(factor.contrast, f"the contrast of {name}"),
    }


def _restore_factor(formula: ParsedFormula, name: str, state: Mapping[str, Any]) -> Factor:
    expression = formula.expressions[name]
    slots = [reference.slot for reference in expression.references]
    constants = {slots[place]: serial.load(value) for place, value in state["constants"]}
    program = Program(expression, constants)
    for transform, saved in zip(program.transforms, state["transforms"], strict=True):
        transform.__dict__ = vars(serial.load(saved))
    levels, contrast = serial.load(state["levels"]), serial.load(state["contrast"])
    return Factor(program, state["width"], levels, contrast, state["only_on"])
