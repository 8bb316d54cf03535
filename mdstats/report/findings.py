"""What a paper's results paragraph says of one variable, as a plain value that prints."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdstats.inference.hypothesis import Joint
from mdstats.report.formats import Document, TextTable, percent, shown

_NUMBERS = ("estimate", "lower", "upper", "pvalue")


class AssociationTest(Joint):
    """The test of every term that reads one variable, with its ``pvalue``."""

    def __repr__(self) -> str:
        return f"P for association: {self.pvalue:.3g} ({self.method} test on {self.df:g} df)"


class Turn(NamedTuple):
    """Where one curve turns. With a ``kind`` of "none" it has no estimate."""

    group: Any  # the value of ``by``, or None for all rows
    kind: str
    estimate: float
    lower: float
    upper: float
    inside: bool
    verdict: str  # of the shape test
    supported: bool  # that test confirms the turn
    preferred: float = np.nan  # the data's own turn, where their interval leaves out the estimate

    def described(self, alpha: float) -> str:
        if self.kind == "none":
            return "the fitted curve does not turn"
        interval = f"{percent(alpha)} CI {_range(self.lower, self.upper)}"
        place = shown(self.estimate)
        if not np.isnan(self.preferred):
            place += f", but the data put it at {shown(self.preferred)}"
        return f"{self.kind} at {place} ({interval})"


@dataclass(frozen=True, eq=False, repr=False)
class Report(Document):
    """One variable's results, with ``as_text``, ``as_html``, ``as_latex`` and ``to_frame``.

    Attributes
    ----------
    nobs, n_events : float
        ``n_events`` is None for an outcome that has none.
    pvalues : dict
        For "association" and "non-linearity" and, with ``by``, for "unequal curves" and "unequal
        turns". A test that cannot be made is left out, and ``notes`` says why.
    turns : list of Turn
        Each curve's ``group``, ``kind``, ``estimate``, ``lower``, ``upper`` and shape ``verdict``.
    table : DataFrame
        That of `curve`, with the reference in ``table.attrs["ref"]``.
    differences : DataFrame or None
        Between the groups' turns.
    rivals : DataFrame or None
        That of `compare_alternatives`, for this variable.
    notes : list of str
    """

    variable: str
    outcome: str
    nobs: float
    n_events: float | None
    pvalues: dict[str, float]
    turns: list[Turn]
    table: pd.DataFrame
    alpha: float
    notes: list[str]
    by: str | None = None
    differences: pd.DataFrame | None = None
    rivals: pd.DataFrame | None = None

    def _label(self, group: Any) -> str:
        return "" if group is None else f"{self.by} = {shown(group)}"

    def _curve_rows(self) -> Iterator[tuple[Any, ...]]:
        """By position, as the variable may share its name with another column."""
        for row in self.table.itertuples(index=False, name=None):
            yield row if self.by else (None, *row)

    def _parts(self) -> Iterator[TextTable | str]:
        events = "" if self.n_events is None else f", {self.n_events:,.10g} events"
        yield f"{self.nobs:,.10g} rows{events}. Errors: {self.table.attrs['errors']}."
        for name, pvalue in self.pvalues.items():
            yield f"P for {name}: {_pvalue(pvalue)}"
        for turn in self.turns:
            whose = "" if turn.group is None else f" for {self._label(turn.group)}"
            turns = turn.kind != "none"
            outside = ", outside the data" * (turns and not turn.inside)
            doubt = ", so the turn is not confirmed" * (turns and not turn.supported)
            yield f"Turn{whose}: {turn.described(self.alpha)}{outside}"
            yield f"Shape{whose}: {turn.verdict}{doubt}"
        for name, estimate, lower, upper, pvalue in self._differences():
            size = f"{shown(estimate)} ({percent(self.alpha)} CI {_range(lower, upper)})"
            result = f"{size}, P {_pvalue(pvalue, '= ')}"
            yield f"Turn, {name}: {'one does not turn' if np.isnan(estimate) else result}"
        yield self._curve_table()
        if self.rivals is not None:
            yield _rivals_table(self.rivals)
        yield from (f"[{number}] {note}" for number, note in enumerate(self.notes, 1))

    def _differences(self) -> Iterator[tuple[Any, ...]]:
        if self.differences is not None:
            for group, other, *values in self.differences.itertuples(index=False):
                yield f"{shown(group)} less {shown(other)}", *values

    def _curve_table(self) -> TextTable:
        attrs, rows = self.table.attrs, []
        for group, value, estimate, lower, upper, pvalue in self._curve_rows():
            ref = attrs["ref"][group] if isinstance(attrs["ref"], dict) else attrs["ref"]
            cells = [_figure(estimate), f"{_figure(lower)} to {_figure(upper)}", _pvalue(pvalue)]
            if np.isnan(estimate):
                cells = ["undefined", "", ""]
            elif value == ref:
                cells[1:] = "reference", ""
            rows.append([self._label(group)] * bool(self.by) + [shown(value), *cells])
        headers = [self.variable, attrs["measure"], f"{percent(self.alpha)} CI", "P"]
        return TextTable([""] * bool(self.by) + headers, rows)

    def _title(self) -> str:
        return f"{self.outcome} on {self.variable}" + f", by {self.by}" * bool(self.by)

    def to_frame(self) -> pd.DataFrame:
        """Every figure, one a row. A cell is NaN where its column does not apply to the row."""
        rows: list[dict[str, Any]] = [{"quantity": "rows", "estimate": self.nobs}]

        def add(quantity: str, detail: Any, *values: float, group: Any = None) -> None:
            numbers = zip(_NUMBERS, values, strict=False)
            rows.append({"group": group, "quantity": quantity, "detail": detail, **dict(numbers)})

        if self.n_events is not None:
            add("events", "", self.n_events)
        rows += [{"quantity": name, "pvalue": pvalue} for name, pvalue in self.pvalues.items()]
        for turn in self.turns:
            add("turn", turn.kind, turn.estimate, turn.lower, turn.upper, group=turn.group)
            add("shape", turn.verdict, group=turn.group)
        for name, *values in self._differences():
            add("turn difference", name, *values)
        for group, value, *values in self._curve_rows():
            add(self.table.attrs["measure"], value, *values, group=group)
        if self.rivals is not None:
            for name, gap in self.rivals.delta_aic.dropna().items():
                add("AIC above best", name, gap)
        columns = ["group"] * bool(self.by) + ["quantity", "detail", *_NUMBERS]
        return pd.DataFrame(rows, columns=columns).fillna({"detail": ""})

    summary_frame = to_frame


def _rivals_table(rivals: pd.DataFrame) -> TextTable:
    # "Estimated" is said of correlations, so it means nothing without the orthogonal rival.
    if not any(name.startswith("MDVLM orthogonal") for name in rivals.index):
        rivals = rivals.rename(lambda name: name.replace("MDVLM estimated", "MDVLM U"))
    rows = [
        [str(name), *(["", ""] if np.isnan(gap) else [f"{k:g}", f"{gap:.1f}"]), verdict]
        for name, k, gap, verdict in rivals[["k", "delta_aic", "verdict"]].itertuples()
    ]
    return TextTable(["model", "parameters", "AIC above best", "verdict"], rows)


def _range(lower: float, upper: float) -> str:
    ends = [shown(float(end)) if np.isfinite(end) else "unbounded" for end in (lower, upper)]
    return " to ".join(ends) if np.isfinite([lower, upper]).any() else "unbounded"


def _figure(value: float) -> str:
    if not np.isfinite(value):
        return "unbounded"
    return f"{value:.2f}" if value == 0 or 0.1 <= abs(value) < 1e3 else shown(float(f"{value:.3g}"))


def _pvalue(value: float, equals: str = "") -> str:
    if np.isnan(value):
        return "untestable"
    return "< 0.001" if value < 0.001 else f"{equals}{value:.3f}"
