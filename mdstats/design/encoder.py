"""Build a fitted model's columns for new rows, and save what that takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from patsy import Origin

from mdstats.design import serial, state
from mdstats.design.cleaning import check_finite, read_levels, read_numbers
from mdstats.design.coding import code_formula
from mdstats.design.column import Column, ValueKind, listed
from mdstats.design.computed import Computed
from mdstats.design.factor import Factor
from mdstats.design.formula import ParsedFormula, parse
from mdstats.design.layout import Columns
from mdstats.design.program import Program
from mdstats.design.rows import complete_rows, find_gaps
from mdstats.design.scope import advice
from mdstats.design.table import Table, as_table
from mdstats.errors import DataError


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
    """The right-hand side of a fitted formula, with its levels, means and knots but no rows.

    ``computed`` says how to make those of the ``variables`` that are code, such as ``x.shift(1)``.
    """

    def __init__(
        self,
        formula: ParsedFormula,
        factors: Mapping[str, Factor],
        variables: dict[str, VariableInfo],
        computed: Mapping[str, Computed],
        repairs_values: bool = True,
    ) -> None:
        self.formula, self.parsed = formula.text, formula
        self.intercept_rule = formula.intercept_rule
        self.factors, self.variables, self.computed = factors, variables, computed
        self.repairs_values = repairs_values
        self.takes_arrays = False
        self.coding = code_formula(formula, factors)
        self.layout = self.coding.layout
        self.trusted = all(program.trusted for program in self._programs())

    def encode(self, data: Any) -> Encoded:
        """Encode a frame, a dict, a Series as one row, or an array that has only one reading."""
        inputs = [name for each in self.computed.values() for name in each.kinds]
        table = as_table(self._named(data), [*self.variables, *inputs])
        made = {name: self._compute(table, name) for name in self.computed}
        columns = {
            name: made.get(name) or self._read(table, name, info.levels)
            for name, info in self.variables.items()
        }
        gaps = find_gaps(columns)
        complete = complete_rows(gaps)
        rows = len(table.index) if complete is None else int(np.count_nonzero(complete))
        if rows == 0:
            return Encoded(self.coding.allocate(0), complete, table.index)
        variables = {name: self._conform(name, columns[name].take(complete)) for name in columns}
        for name in gaps:
            check_finite(variables[name], f"column {name!r}")
        for name, column in made.items():
            if column is None:
                self.computed[name].check_supplied(variables)
        values = {name: factor.evaluate(variables, rows) for name, factor in self.factors.items()}
        return Encoded(self.coding.fill(values, rows), complete, table.index)

    def levels(self, factor: str) -> tuple[Any, ...]:
        """The levels of a factor of the formula, such as ``C(site)``."""
        return self.factors[factor].levels or ()

    def reads_as_factor(self, variable: str) -> bool:
        """Whether any term has no value between those of ``variable``, as with ``C(variable)``."""
        return any(
            ref.role == "factor" or factor.program.held.get(variable) == "int64"
            for factor in self.factors.values()
            for ref in factor.program.inputs
            if ref.name == variable
        )

    def constants(self) -> dict[str, Any]:
        """The names in the formula that are not variables, with the values that they had."""
        return {
            ref.name: program.constants[ref.slot]
            for program in self._programs()
            for ref in program.expression.references
            if ref.slot in program.constants
        }

    def to_state(self) -> dict[str, Any]:
        """Everything that `from_state` needs, as JSON data."""
        return {
            "format": state.FORMAT,
            "formula": self.formula,
            "intercept": self.intercept_rule,
            "repairs_values": self.repairs_values,
            "takes_arrays": self.takes_arrays,
            "variables": [
                {"name": name, "kind": v.kind, "levels": state.dump_levels(v.levels, name)}
                for name, v in self.variables.items()
            ],
            "computed": [state.computed_state(each) for each in self.computed.values()],
            "factors": [state.factor_state(factor) for factor in self.factors.values()],
        }

    @classmethod
    def from_state(cls, saved: Mapping[str, Any], trust: bool = False) -> Encoder:
        """Rebuild an encoder. Only with ``trust`` may it import and run whatever it names."""
        formula = parse(saved["formula"], saved["intercept"], paired_outcome=True)
        variables = {
            entry["name"]: VariableInfo(entry["kind"], serial.load(entry["levels"], trust))
            for entry in saved["variables"]
        }
        origin = Origin(formula.text, 0, len(formula.text))
        computed = {v["code"]: state.read_computed(v, origin, trust) for v in saved["computed"]}
        factors = {
            name: state.read_factor(entry, formula.expressions[name], computed, trust)
            for name, entry in zip(formula.predictors, saved["factors"], strict=True)
        }
        encoder = cls(formula, factors, variables, computed, saved["repairs_values"])
        encoder.takes_arrays = saved["takes_arrays"]
        return encoder

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder.from_state, (self.to_state(), self.trusted)

    def _programs(self) -> list[Program]:
        holders: list[Factor | Computed] = [*self.factors.values(), *self.computed.values()]
        return [holder.program for holder in holders]

    def _named(self, data: Any) -> Any:
        """Give names to a plain array, if it cannot be in another order or be the model's exog."""
        needs = (self.computed[n].kinds if n in self.computed else [n] for n in self.variables)
        names = list(dict.fromkeys(name for need in needs for name in need))
        if isinstance(data, pd.Series) and names == [data.name] and data.name not in data.index:
            return data.to_frame()
        if isinstance(data, (list, tuple)):
            if data and isinstance(data[0], Mapping):
                return pd.DataFrame(data)
            data = np.array(data, dtype=object)
        if not isinstance(data, np.ndarray) or data.dtype.names:
            return data
        if data.ndim == 1 and len(names) == 1:
            return {names[0]: data}
        data = np.atleast_2d(data)
        if self.takes_arrays and data.shape[1:] == (len(names) + 1,) and (data[:, 0] == 1).all():
            data = data[:, 1:]  # the intercept's column
        is_own_column = (
            len(names) < 2
            and not self.computed
            and all(
                factor.program.expression.is_bare and not factor.levels
                for factor in self.factors.values()
            )
        )
        if data.shape[1:] != (len(names),) or not (self.takes_arrays or is_own_column):
            raise DataError(
                f"an array of shape {data.shape} does not say which variable is which; pass a "
                f"DataFrame or dict with the names {listed(names)}"
            )
        return dict(zip(names, data.T, strict=True)) or pd.DataFrame(index=range(len(data)))

    def _compute(self, table: Table, name: str) -> Column | None:
        """A computed variable from its inputs, or None if the data supply it ready made."""
        computed = self.computed[name]
        can_compute = computed.only_on is None and all(n in table.names for n in computed.kinds)
        if name in table.names and not can_compute:
            return None
        inputs = {}
        for each, kind in computed.kinds.items():
            column = self._read(table, each, None if kind in ("float", "integer") else ())
            is_flag = kind == "boolean"
            column = column.recoded((False, True), f"column {each!r}") if is_flag else column
            inputs[each] = Column(kind, column.values, column.levels)
        column = computed.evaluate(inputs, table.index)
        return self._read(
            as_table({name: column.as_labels()}, ()), name, self.variables[name].levels
        )

    def _read(self, table: Table, name: str, levels: tuple[Any, ...] | None) -> Column:
        if name not in table.names:
            hint = advice(name, table)
            raise DataError(f"the model needs the column {name!r}, which the data lack; {hint}")
        raw, what = table.read(name), f"column {name!r}"
        if levels is None:
            return Column("float", read_numbers(raw, what, () if self.repairs_values else None))
        if self.repairs_values:
            spelled = (p.spelled() for p in self._programs() if name in p.names)
            return read_levels(raw, what, set(levels).union(*spelled))
        if isinstance(raw.dtype, pd.DatetimeTZDtype) and not getattr(levels[0], "tzinfo", None):
            raw = raw.tz_convert(None)  # 0.1.0 read the zoned times of polars so
        return read_levels(raw, what, None)

    def _conform(self, name: str, column: Column) -> Column:
        info = self.variables[name]
        if info.levels is not None:
            column = column.recoded(info.levels, f"column {name!r}")
        return Column(info.kind, column.values, info.levels)
