"""From a formula and data to a `Design`: choose the rows once, then evaluate every term on them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment

from mdstats._typing import Array
from mdstats.design.cleaning import check_finite, read_levels, read_numbers, read_variable
from mdstats.design.column import Column, count_rows, listed
from mdstats.design.encoder import Encoder, VariableInfo
from mdstats.design.extras import ExtraNames, Extras, ExtrasReading
from mdstats.design.factor import Factor, Program, fit_factor, tied_to_rows
from mdstats.design.formula import InterceptRule, ParsedFormula, parse
from mdstats.design.layout import Columns, Layout
from mdstats.design.rows import (
    Rows,
    complete_rows,
    describe_gaps,
    find_gaps,
    read_weights,
    select,
)
from mdstats.design.scope import Scope
from mdstats.design.table import as_table
from mdstats.errors import DataError

_MOST_REPEATED = 10_000_000


@dataclass(frozen=True)
class _Source:
    """Where a design came from. ``cleaned`` is keyed by name and by use only inside ``C()``."""

    rows: Rows
    env: EvalEnvironment
    cleaned: dict[tuple[str, bool], Column]
    frequency: bool


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """A model's arrays on the fitted rows. ``variables`` may share memory with ``columns``."""

    layout: Layout
    endog: Array
    columns: Columns
    weights: Array | None
    index: pd.Index
    positions: np.ndarray | None
    n_input: int
    n_excluded: int
    n_missing: int
    n_zero_weight: int
    variables: dict[str, Any]
    encoder: Encoder
    extras: dict[str, Array]
    extra_names: ExtraNames
    strata_levels: tuple[Any, ...]
    _source: _Source

    def align(self, values: Any, what: str) -> np.ndarray:
        """A column name, or one value per input or fitted row, as an array on the fitted rows."""
        return np.array(self._source.rows.align(values, what))

    def align_input(self, values: Any, what: str) -> np.ndarray:
        """As `align`, but on every input row. ``positions`` finds the fitted rows among them."""
        return np.array(Rows(self._source.rows.table).align(values, what))

    def refit(self, formula: str) -> "Design":
        """Another formula on exactly the same rows and weights."""
        source, is_paired = self._source, "failures" in self.extras
        parsed = parse(formula, self.encoder.intercept_rule, is_paired)
        endog = self.endog if parsed.outcome == self.layout.outcome else None
        reading = _Reading(parsed, source.rows, source.env, source.cleaned, endog)
        if complete_rows(reading.gaps) is not None:
            raise DataError(
                f"{formula!r} cannot use the same rows, as values are missing: "
                f"{describe_gaps(reading.gaps)}; drop those rows from the data and fit again"
            )
        counts = self.n_excluded, self.n_missing, self.n_zero_weight
        kept = {k: v for k, v in self.extras.items() if k != "failures" or endog is not None}
        extras = Extras(kept, self.extra_names, self.strata_levels)
        return _assemble(reading, None, self.weights, extras, source.frequency, *counts)


def design_from_formula(
    formula: str,
    data: Any,
    env: EvalEnvironment,
    *,
    subset: Any = None,
    weights: Any = None,
    frequency: bool = False,
    missing: str = "drop",
    intercept: InterceptRule = "written",
    extras: Mapping[str, Any] | None = None,
    paired_outcome: bool = False,
) -> Design:
    """Evaluate ``formula`` on the complete rows of ``data``, with other names from ``env``.

    With ``frequency`` the weights count rows, and means and knots are those of the repeated rows.
    ``extras`` are further per-row values by role, each a column name or an array.
    """
    if missing not in ("drop", "raise"):
        raise ValueError(f'missing must be "drop" or "raise", not {missing!r}')
    parsed = parse(formula, intercept, paired_outcome)
    names = [ref.name for each in parsed.expressions.values() for ref in each.references]
    # A shallow copy keeps the rows in place for align and refit if the caller sorts or drops some.
    table = as_table(data.copy(deep=False) if isinstance(data, pd.DataFrame) else data, names)
    rows = select(table, subset)
    reading = _Reading(parsed, rows, env, {})
    weight = None if weights is None else read_weights(rows, weights)
    gaps = reading.gaps if weight is None else reading.gaps | find_gaps({"(weights)": weight})
    beside = ExtrasReading(rows, extras or {})
    gaps = gaps | find_gaps(beside.columns)
    keep = complete_rows(gaps)
    if keep is not None and missing == "raise":
        raise DataError(
            f'values are missing: {describe_gaps(gaps)}; fill them in, or pass missing="drop"'
        )
    n_excluded = len(table.index) - len(rows)
    n_missing = 0 if keep is None else int(np.count_nonzero(~keep))
    if weight is not None and not weight.values.all():
        keep = weight.values > 0 if keep is None else keep & (weight.values > 0)
    n_kept = len(rows) if keep is None else int(np.count_nonzero(keep))
    counts = n_excluded, n_missing, len(rows) - n_missing - n_kept
    if n_kept == 0:
        raise DataError(_no_rows_message(gaps, *counts))
    kept_weights = None if weight is None else weight.take(keep).values
    return _assemble(reading, keep, kept_weights, beside.on(keep), frequency, *counts)


def restore_design(
    encoder: Encoder,
    endog: Array,
    variables: dict[str, Any],
    weights: Array | None,
    frequency: bool,
    index: pd.Index,
    *,
    extras: Mapping[str, Array] | None = None,
    extra_names: ExtraNames | None = None,
    strata_levels: Iterable[Any] = (),
) -> Design:
    """A design from the fitted rows alone, as a saved fit holds them."""
    frame = pd.DataFrame(variables, index=index, copy=False)
    rows = Rows(as_table(frame, variables))
    return Design(
        layout=encoder.layout,
        endog=endog,
        columns=encoder.encode(frame).columns,
        weights=weights,
        index=index,
        positions=None,
        n_input=len(index),
        n_excluded=0,
        n_missing=0,
        n_zero_weight=0,
        variables=variables,
        encoder=encoder,
        extras=dict(extras or {}),
        extra_names=dict(extra_names or {}),
        strata_levels=tuple(strata_levels),
        _source=_Source(rows, EvalEnvironment([encoder.constants()]), {}, frequency),
    )


def _no_rows_message(gaps: Mapping[str, np.ndarray], excluded: int, missing: int, zero: int) -> str:
    reasons = {
        f"subset leaves out {count_rows(excluded)}": excluded,
        f"values are missing ({describe_gaps(gaps)})": missing,
        f"the weight is 0 in {count_rows(zero)}": zero,
    }
    found = " and ".join(reason for reason, count in reasons.items() if count)
    return f"no rows are left to fit, as {found or 'the data are empty'}; check the data"


class _Reading:
    """A formula's factors with their names resolved, and its variables on the candidate rows."""

    def __init__(
        self,
        formula: ParsedFormula,
        rows: Rows,
        env: EvalEnvironment,
        cleaned: Mapping[tuple[str, bool], Column],
        endog: Array | None = None,
    ) -> None:
        self.formula, self.rows, self.endog = formula, rows, endog
        outcome = formula.outcomes if endog is None else ()
        scope = Scope(rows.table, env.namespace)
        self.programs = {
            name: Program(formula.expressions[name], scope.constants(formula.expressions[name]))
            for name in (*formula.predictors, *outcome)
        }
        self.env = EvalEnvironment([scope.captured, env.namespace])
        self.only_in_c = _only_in_c(self.programs.values())
        self.columns = {
            name: cleaned.get((name, as_levels)) or self._read(name, as_levels, scope.arrays)
            for name, as_levels in self.only_in_c.items()
        }
        self.gaps = find_gaps(self.columns)

    def _read(self, name: str, as_levels: bool, arrays: Mapping[str, Any]) -> Column:
        raw = self.rows.align(arrays[name], repr(name)) if name in arrays else self.rows.read(name)
        outcomes = [self.formula.expressions[outcome] for outcome in self.formula.outcomes]
        if any(each.is_bare and name == each.references[0].name for each in outcomes):
            return Column("float", read_numbers(raw, f"the outcome {name!r}"))
        return read_levels(raw, f"column {name!r}") if as_levels else read_variable(raw, name)


def _only_in_c(programs: Iterable[Program]) -> dict[str, bool]:
    """Each variable, and whether its only use is as the argument of ``C()``."""
    found: dict[str, bool] = {}
    for program in programs:
        for reference in program.inputs:
            found[reference.name] = found.get(reference.name, True) and reference.role == "factor"
    return found


def _assemble(
    reading: _Reading,
    keep: np.ndarray | None,
    weights: Array | None,
    extras: Extras,
    frequency: bool,
    n_excluded: int,
    n_missing: int,
    n_zero_weight: int,
) -> Design:
    formula, rows = reading.formula, reading.rows.keep(keep)
    cleaned = _clean(reading, keep)
    factors, values = {}, {}
    counts = _whole_counts(weights) if frequency else None
    for name in formula.predictors:
        factor, values[name] = fit_factor(reading.programs[name], cleaned, len(rows), counts)
        factors[name] = tied_to_rows(factor, cleaned, values[name])
    names = [ref.name for factor in factors.values() for ref in factor.program.inputs]
    infos = {name: VariableInfo(cleaned[name].kind, cleaned[name].levels) for name in names}
    encoder = Encoder(formula, factors, infos)
    columns = encoder.coding.fill(values, len(rows))
    copies, endog = _bare_columns(encoder, factors, columns), reading.endog
    beside = dict(extras.values)
    if endog is None:
        outcome, *failures = (reading.programs[name] for name in formula.outcomes)
        if failures:
            beside["failures"] = _evaluate_outcome(failures[0], cleaned, len(rows))
        endog = _evaluate_outcome(outcome, cleaned, len(rows))
        if outcome.expression.is_bare:
            copies[outcome.inputs[0].name] = endog
    owned = {name: _owning(column, copies.get(name)) for name, column in cleaned.items()}
    kept = {(name, reading.only_in_c[name]): column for name, column in owned.items()}
    return Design(
        layout=encoder.layout,
        endog=endog,
        columns=columns,
        weights=weights,
        index=rows.index,
        positions=rows.positions,
        n_input=len(rows.table.index),
        n_excluded=n_excluded,
        n_missing=n_missing,
        n_zero_weight=n_zero_weight,
        variables={name: owned[name].as_variable() for name in infos},
        encoder=encoder,
        extras=beside,
        extra_names=extras.names,
        strata_levels=extras.strata_levels,
        _source=_Source(rows, reading.env, kept, frequency),
    )


def _whole_counts(weights: Array | None) -> np.ndarray | None:
    """Counts that are fractions, or too many to repeat, are rounded on a scale that is not."""
    if weights is None:
        return None
    total = weights.sum()
    if (weights % 1).any() or total > _MOST_REPEATED:
        weights = np.ceil(weights * (min(100 * len(weights), _MOST_REPEATED) / total))
    return weights.astype(np.intp)


def _clean(reading: _Reading, keep: np.ndarray | None) -> dict[str, Column]:
    cleaned = {name: column.take(keep).tidied() for name, column in reading.columns.items()}
    for name, column in cleaned.items():
        if column.kind == "float" and (name in reading.gaps or column.levels):
            check_finite(column, f"column {name!r}")
    return cleaned


def _evaluate_outcome(program: Program, cleaned: Mapping[str, Column], rows: int) -> Array:
    factor, values = fit_factor(program, cleaned, rows)
    name = program.expression.name
    if factor.levels is not None:
        if factor.levels != (False, True):
            raise DataError(
                f"the outcome {name} must be numbers, not the levels {listed(factor.levels)}; "
                "recode it"
            )
        return values.astype(np.float64)
    if factor.width != 1:
        raise DataError(f"the outcome {name} has {factor.width} columns; fit one at a time")
    return values[0].copy()


def _bare_columns(
    encoder: Encoder, factors: Mapping[str, Factor], columns: Columns
) -> dict[str, Array]:
    """The column that already holds each numeric variable that is a term by itself."""
    found = {}
    for block, array in zip(encoder.layout.blocks, columns, strict=True):
        for term in block.terms:
            factor = factors.get(term.name)
            if factor and factor.levels is None and factor.program.expression.is_bare:
                found[term.variables[0]] = array[term.start]
    return found


def _owning(column: Column, copy: Array | None) -> Column:
    """``column`` in memory that the caller cannot edit. Codes always are."""
    if column.levels is not None:
        return column
    return Column(column.kind, column.values.copy() if copy is None else copy)
