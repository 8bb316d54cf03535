"""The regression summary, in statsmodels' classes and layout."""

import html
import textwrap
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.iolib import summary, summary2
from statsmodels.iolib.table import SimpleTable
from statsmodels.iolib.tableformatting import fmt_2cols, fmt_params

from mdstats.fit.fitted import Fit
from mdstats.inference.coefficients import Coefficients
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.predictor.edges import ESTIMATED, UNIDENTIFIED
from mdstats.report import escape
from mdstats.report.equation import equation
from mdstats.report.notes import axis_labels, notes, optimum_note

_WIDTH = 78
Pairs = list[tuple[str, str]]


def coefficient_frame(coefficients: Coefficients, alpha: float) -> pd.DataFrame:
    """``coef`` is what a parameter tends to at a limit, and NaN where it is not identified."""
    fit, intervals = coefficients.fit, coefficients.intervals(alpha)
    marks = np.array(fit.solution.marks)
    coef = np.where(marks == UNIDENTIFIED, np.nan, fit.solution.limiting_params)
    letter = "t" if fit.errors.use_t else "z"
    columns = {
        "coef": coef,
        "std err": fit.bse,
        letter: fit.tvalues,
        f"P>|{letter}|": coefficients.pvalues(),
        "ci_lower": intervals[:, 0],
        "ci_upper": intervals[:, 1],
        "status": marks.tolist(),
    }
    return pd.DataFrame(columns, index=fit.model.names)


@dataclass(frozen=True)
class _Content:
    """A summary as plain strings, to be escaped for each format."""

    title: str
    head: tuple[Pairs, Pairs]
    headers: list[str]
    rows: list[list[str]]
    foot: tuple[Pairs, Pairs] | None
    equation: str
    latex_equation: str
    notes: list[str]

    def tables(self, clean: Callable[[str], str] = str) -> list[SimpleTable]:
        rows = [[clean(cell) for cell in row] for row in self.rows]
        coefficients = SimpleTable(
            [row[1:] for row in rows],
            [clean(header) for header in self.headers],
            [row[0] for row in rows],
            txt_fmt=fmt_params,
        )
        tables = [_two_columns(self.head, clean, clean(self.title)), coefficients]
        return tables if self.foot is None else [*tables, _two_columns(self.foot, clean, None)]

    def numbered_notes(self) -> list[str]:
        return [f"[{number}] {note}" for number, note in enumerate(self.notes, 1)]

    def lines(self) -> list[str]:
        parts = [self.equation, *[""] * bool(self.notes), *self.numbered_notes()]
        return [
            textwrap.fill(
                part,
                _WIDTH,
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )
            for part in parts
        ]

    def as_html(self) -> str:
        tables = "\n".join(table.as_html() for table in self.tables(html.escape))
        text = [self.equation, *self.numbered_notes()]
        paragraphs = "\n".join(f"<p>{html.escape(line)}</p>" for line in text)
        # The classes stop a notebook from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{tables}\n{paragraphs}\n</div>'

    def as_latex(self) -> str:
        tables = self.tables(escape.latex)
        tables[0].title = None
        parts = [rf"\begin{{center}}\textbf{{{escape.latex(self.title)}}}\end{{center}}"]
        parts += [table.as_latex_tabular(replacements={}) for table in tables]
        parts.append(rf"\noindent\({self.latex_equation}\)")
        parts += [rf"\noindent {escape.latex(note)}" for note in self.numbered_notes()]
        return "\n\n".join(parts)


def _two_columns(
    sides: tuple[Pairs, Pairs], clean: Callable[[str], str], title: str | None
) -> SimpleTable:
    length = max(map(len, sides))
    tables = []
    for indent, side in zip(("", "  "), sides, strict=True):
        side = side + [("", "")] * (length - len(side))
        stubs = [f"{indent}{clean(label)}".ljust(21 if indent else 0) for label, _ in side]
        cells = [[clean(value)] for _, value in side]
        tables.append(SimpleTable(cells, None, stubs, title=title, txt_fmt=fmt_2cols))
    tables[0].extend_right(tables[1])
    return tables[0]


class Summary(summary.Summary):
    """statsmodels' summary, with users' names kept as text in HTML and LaTeX."""

    def __init__(self, content: _Content) -> None:
        super().__init__()
        self._content, self.tables = content, content.tables()
        self.add_extra_txt(content.lines())

    def __repr__(self) -> str:
        return str(self)

    def as_html(self) -> str:
        return self._content.as_html()

    def as_latex(self) -> str:
        return self._content.as_latex()


class Summary2(summary2.Summary):
    """The same summary in statsmodels' other layout, whose ``tables`` are DataFrames."""

    def __init__(self, content: _Content, coefficients: pd.DataFrame, float_format: str) -> None:
        super().__init__()
        self._content = content
        self.add_title(content.title)
        self.add_dict(dict(content.head[0] + content.head[1]))
        table = coefficients.drop(columns="status")
        table.columns = ["Coef.", "Std.Err.", *content.headers[2:]]
        self.add_df(table, float_format=float_format)
        for line in (content.equation, *content.numbered_notes()):
            self.add_text(line)

    def as_html(self) -> str:
        return self._content.as_html()

    def as_latex(self, label: str = "") -> str:
        return self._content.as_latex() + (f"\n\\label{{{label}}}" if label else "")


def content(
    coefficients: Coefficients, statistics: SummaryStatistics, alpha: float, title: str | None
) -> _Content:
    fit, frame = coefficients.fit, coefficient_frame(coefficients, alpha)
    return _Content(
        title or f"{fit.model.kind} Regression Results",
        (_about_model(fit), _about_fit(fit, statistics)),
        [*frame.columns[:4], f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"],
        _coefficient_rows(fit, frame),
        None if fit.exact else _about_residuals(statistics),
        equation(fit, False, 4),
        equation(fit, True, 4),
        notes(fit),
    )


def _about_model(fit: Fit) -> Pairs:
    model, errors = fit.model, fit.errors
    dropped = model.totals.n_missing + model.totals.n_excluded + model.totals.n_zero_weight
    pairs = [
        ("Dep. Variable:", model.layout.outcome),
        ("Model:", model.kind),
        ("No. Observations:", f"{model.totals.nobs:.10g}"),
        ("Rows dropped:", str(dropped)),
        ("Df Residuals:", f"{fit.df_resid:.10g}"),
        ("Df Model:", f"{fit.df_model:g}"),
        ("Covariance Type:", errors.kind),
        ("Status:", fit.solution.edges.status),
        ("Optimum:", optimum_note(fit)),
    ]
    return pairs if model.weight_kind == "none" else [*pairs, ("Weights:", model.weight_kind)]


def _about_fit(fit: Fit, statistics: SummaryStatistics) -> Pairs:
    def shown(value: float, style: str) -> str:
        return "exact fit" if fit.exact else _number(value, style)

    return [
        ("R-squared:", _number(fit.rsquared, ".3f")),
        ("Adj. R-squared:", _number(fit.rsquared_adj, ".3f")),
        ("F-statistic:", shown(statistics.fvalue, "#.4g")),
        ("Prob (F-statistic):", shown(statistics.f_pvalue, "#.3g")),
        ("Log-Likelihood:", shown(fit.llf, ".2f")),
        ("AIC:", shown(fit.aic, ".2f")),
        ("BIC:", shown(fit.bic, ".2f")),
        ("Residual SD:", shown(np.sqrt(fit.scale), "#.4g")),
    ]


def _about_residuals(statistics: SummaryStatistics) -> tuple[Pairs, Pairs]:
    return (
        [
            ("Skew:", _number(statistics.skew, ".3f")),
            ("Kurtosis:", _number(statistics.kurtosis, ".3f")),
            ("Durbin-Watson:", _number(statistics.durbin_watson, ".3f")),
        ],
        [
            ("Jarque-Bera (JB):", _number(statistics.jarque_bera, ".3f")),
            ("Prob(JB):", _number(statistics.jarque_bera_pvalue, "#.3g")),
        ],
    )


def _number(value: float, style: str | None = None) -> str:
    if np.isnan(value):
        return "--"
    plain = value == 0 or 0.01 <= abs(value) < 1e5
    return format(value, style or (".4f" if plain else ".4g"))


def _coefficient_rows(fit: Fit, frame: pd.DataFrame) -> list[list[str]]:
    layout, spans = fit.model.layout, fit.model.specification.spans
    titles = [*axis_labels(fit), "correlations", "outside the root"]
    rows = []
    for title, span in zip(titles, spans, strict=True):
        if layout.axes and span.stop > span.start:
            rows.append([f"-- {textwrap.shorten(title, 24, placeholder=' ...)')}", *[""] * 6])
        part = frame.iloc[span]
        for name, unit, row in zip(
            part.index, fit.solution.units[span], part.to_numpy(), strict=True
        ):
            coef, error, statistic, pvalue, low, high, mark = row
            cells = ["not ident." if mark == UNIDENTIFIED else mark, "", "", "", ""]
            if mark == ESTIMATED and fit.exact:
                coef, cells[0] = coef * (abs(coef) > 1e-9 * unit) + 0.0, "exact"
            elif mark == ESTIMATED:
                tests = (
                    _number(statistic, ".3f" if abs(statistic) < 1e4 else ".3g"),
                    _number(pvalue, ".3f"),
                )
                cells = [_number(error), *tests, _number(low), _number(high)]
            rows.append([name, _number(coef), *cells])
    return rows
