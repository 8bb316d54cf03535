"""Resolve a formula's names, and read its variables on the rows that might be fitted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdstats.design.cleaning import (
    check_not_numbers,
    read_levels,
    read_numbers,
    read_values,
    refuse_mostly_numbers,
    text_as_numbers,
)
from mdstats.design.column import Column
from mdstats.design.computed import Computed, compute
from mdstats.design.encoder import Encoder
from mdstats.design.expression import Expression, read_expression
from mdstats.design.formula import ParsedFormula
from mdstats.design.program import Program
from mdstats.design.rows import Rows, find_gaps
from mdstats.design.scope import Scope
from mdstats.design.traits import cores
from mdstats.design.views import held_types, inputs_as_text


@dataclass(frozen=True)
class Source:
    """What a design keeps in order to refit: of the caller's names, only those that it used.

    ``cleaned`` is keyed by name and by use only inside ``C()``.
    """

    rows: Rows
    names: Mapping[str, Any]
    cleaned: dict[tuple[str, bool], Column]
    frequency: bool


class Reading:
    """A formula's factors with their names resolved, and its variables on the candidate rows.

    A refit reads its terms as the ``parent`` encoder did.
    """

    def __init__(
        self,
        formula: ParsedFormula,
        source: Source,
        parent: Encoder | None = None,
        with_outcome: bool = True,
    ) -> None:
        self.formula, self.source, self.parent = formula, source, parent
        self.computed: dict[str, Computed] = dict(parent.computed) if parent else {}
        self._scope = Scope(source.rows.table, source.names, self.computed)
        names = (*formula.predictors, *(formula.outcomes if with_outcome else ()))
        self.programs = {name: self._program(formula.expressions[name]) for name in names}
        self._cores = self._find_cores()
        self._texts: dict[str, Column] = {}
        self.columns = {name: self._read(name, c) for name, c in only_in_c(self._all()).items()}
        self._choose_views()

    @property
    def used_names(self) -> dict[str, Any]:
        return self._scope.captured | self._scope.arrays

    def compute_columns(self, keep: np.ndarray | None) -> bool:
        """Turn code that needs more rows than ``keep`` into variables. Says if there was any."""
        for name, core in self._cores.items():
            if found := compute(core, self.columns, self.source.rows.index, keep):
                self.computed[name], self.columns[name] = found
        if self.computed:
            for name, old in self.programs.items():
                self.programs[name] = self._program(old.expression, old.held)
            self.columns = {name: self.columns[name] for name in only_in_c(self._all())}
        return bool(self.computed)

    def gaps(self) -> dict[str, np.ndarray]:
        return find_gaps(self.columns)

    def _all(self) -> Iterable[Program]:
        return self.programs.values()

    def _program(self, expression: Expression, held: Mapping[str, Any] | None = None) -> Program:
        if self.computed:
            expression = read_expression(expression.name, expression.origin, self.computed)
        trusted = self.parent is None or self.parent.trusted
        return Program(expression, self._scope.constants(expression), held, trusted)

    def _find_cores(self) -> dict[str, Program]:
        found = {}
        for name, program in self.programs.items():
            is_known = self.parent is not None and name in self.parent.factors
            if not (program.expression.is_bare or is_known):
                for code in cores(name):
                    found[code] = self._program(read_expression(code, program.expression.origin))
        return {code: core for code, core in found.items() if core.inputs}

    def _read(self, name: str, in_c: bool) -> Column:
        cleaned, rows, arrays = self.source.cleaned, self.source.rows, self._scope.arrays
        if (name, in_c) in cleaned:
            return cleaned[name, in_c]
        other = cleaned.get((name, not in_c))
        if other and (name in self.computed or (in_c and other.levels is not None)):
            return other
        raw = rows.align(arrays[name], repr(name)) if name in arrays else rows.read(name)
        users = [program for program in self._all() if name in program.names]
        bare = {program.expression.name for program in users if program.expression.is_bare}
        if bare.intersection(self.formula.outcomes):
            return Column("float", read_numbers(raw, f"the outcome {name!r}"))
        spelled = {v for p in users if not p.expression.is_bare for v in p.spelled()}
        column = (read_levels if in_c else read_values)(raw, f"column {name!r}", spelled)
        if bare and column.kind in ("category", "ordered"):
            check_not_numbers(column, name, on_axis=not bare.isdisjoint(self.formula.on_axes))
        is_factor = any(r.name == name and r.role == "factor" for p in users for r in p.inputs)
        if column.kind != "text" or is_factor or (numbers := text_as_numbers(column)) is None:
            return column
        self._texts[name] = column
        return numbers

    def _choose_views(self) -> None:
        for core in self._cores.values():
            for name in inputs_as_text(core, self.columns, self._texts):
                self.columns[name] = self._texts.pop(name)
        for name, text in self._texts.items():
            if not self.columns[name].is_whole():
                refuse_mostly_numbers(text, name)
        for core in self._cores.values():
            core.held = held_types(core, self.columns)
        for name, program in self.programs.items():
            if self.parent is not None and name in self.parent.factors:
                program.held = self.parent.factors[name].program.held
            elif not program.expression.is_bare:
                for code in self._cores.keys() & set(cores(name)):
                    program.held |= self._cores[code].held


def only_in_c(programs: Iterable[Program]) -> dict[str, bool]:
    """Each variable, and whether its only use is as the argument of ``C()``."""
    found: dict[str, bool] = {}
    for program in programs:
        for reference in program.inputs:
            found[reference.name] = found.get(reference.name, True) and reference.role == "factor"
    return found
