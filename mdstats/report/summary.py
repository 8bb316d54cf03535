"""The regression summary, in statsmodels' classes and layout."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.iolib import summary, summary2
from statsmodels.iolib.table import SimpleTable
from statsmodels.iolib.tableformatting import fmt_2cols

from mdstats.families.links import fixed_dispersion
from mdstats.fit.fitted import Fit
from mdstats.inference.coefficients import Coefficients
from mdstats.inference.limit_curve import limit_curve
from mdstats.inference.summary_statistics import SummaryStatistics
from mdstats.predictor.edges import ESTIMATED
from mdstats.report import escape, formats
from mdstats.report.coefficient_tables import coefficient_frame, estimate_tables, long_terms
from mdstats.report.equation import equation
from mdstats.report.formats import TextTable
from mdstats.report.notes import notes, optimum_note

Pairs = list[tuple[str, str]]
_FAMILY_NAMES = {"negativebinomial": "Neg. binomial", "inversegaussian": "Inv. Gaussian"}
_SLIM = (
    "Dep. ",
    "Model",
    "Family",
    "Link",
    "No. ",
    "Cov",
    "Status",
    "R-",
    "Adj",
    "F-",
    "Prob",
    "Dev",
)


@dataclass(frozen=True)
class Content:
    """A summary as plain strings, to be escaped for each format."""

    title: str
    head: tuple[Pairs, Pairs]
    frame: pd.DataFrame
    estimates: list[TextTable]
    foot: tuple[Pairs, Pairs] | None
    equation: str
    latex_equation: str
    notes: list[str]

    def tables(self, clean: Callable[[str], str], title: str | None) -> list[SimpleTable]:
        tables = [_two_columns(self.head, clean, title), *(t.built(clean) for t in self.estimates)]
        return tables if self.foot is None else [*tables, _two_columns(self.foot, clean, None)]

    @property
    def paragraphs(self) -> list[str]:
        return [self.equation, *(f"[{i}] {note}" for i, note in enumerate(self.notes, 1))]

    def as_html(self, title: str, paragraphs: list[str]) -> str:
        return formats.as_html([*self.tables(html.escape, html.escape(title)), *paragraphs])

    def as_latex(self, title: str, paragraphs: list[str]) -> str:
        maths = rf"\({self.latex_equation}\)"
        lines = [maths if text == self.equation else escape.latex(text) for text in paragraphs]
        return formats.as_latex(title, [*self.tables(escape.latex, None), *lines])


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

    def __init__(self, content: Content) -> None:
        super().__init__()
        self._content, self.tables = content, content.tables(str, content.title)
        first, *others = map(formats.filled, content.paragraphs)
        self.add_extra_txt([first, *[""] * bool(others), *others])
        self._own_text: str = self.extra_txt

    def __repr__(self) -> str:
        return str(self)

    def _paragraphs(self) -> list[str]:
        """What ``extra_txt`` holds now, with our own part's lines unbroken."""
        before, own, after = (self.extra_txt or "").partition(self._own_text)
        lines = [*before.split("\n"), *self._content.paragraphs * bool(own), *after.split("\n")]
        return [line for line in lines if line]

    def as_html(self) -> str:
        return self._content.as_html(self._content.title, self._paragraphs())

    def as_latex(self) -> str:
        return self._content.as_latex(self._content.title, self._paragraphs())


class Summary2(summary2.Summary):
    """The same summary in statsmodels' other layout, whose ``tables`` are DataFrames."""

    def __init__(self, content: Content, float_format: str) -> None:
        super().__init__()
        self._content = content
        self.add_title(content.title)
        self.add_dict(dict(content.head[0] + content.head[1]))
        names = ["Coef.", "Std.Err.", *content.estimates[0].headers[3:], "status"]
        table = content.frame.set_axis(names, axis=1)
        if (table.status == ESTIMATED).all():  # otherwise it is the reason for a NaN
            table = table.drop(columns="status")
        self.add_df(table, float_format=float_format)
        for (title, *headers), rows in content.estimates[1:]:
            names = [f"{title}: " * bool(title) + row[0] for row in rows]
            self.add_df(pd.DataFrame([row[1:] for row in rows], names, headers))
        for paragraph in content.paragraphs:
            self.add_text(paragraph)

    def as_html(self) -> str:
        return self._content.as_html(self.title, self.extra_txt)

    def as_latex(self, label: str = "") -> str:
        latex = self._content.as_latex(self.title, self.extra_txt)
        return latex + (f"\n\\label{{{label}}}" if label else "")


def content(
    coefficients: Coefficients,
    statistics: SummaryStatistics,
    yname: str | None,
    xname: Sequence[str] | None,
    title: str | None,
    alpha: float,
    slim: bool,
) -> Content:
    fit, frame = coefficients.fit, coefficient_frame(coefficients, alpha)
    if xname is not None:
        if isinstance(xname, str) or len(xname) != len(frame):
            raise ValueError(f"xname needs a name for each of the {len(frame)} parameters")
        frame.index = pd.Index(list(map(str, xname)))
    curve, folded, yname = limit_curve(fit), long_terms(fit), str(yname or fit.model.layout.outcome)
    left, right = _about_model(fit, yname), _about_fit(fit, statistics)
    if slim:
        left, right = ([p for p in side if p[0].startswith(_SLIM)] for side in (left, right))
    has_foot = fit.model.least_squares and not (fit.exact or slim)
    return Content(
        title or f"{fit.model.kind} Regression Results",
        (left, right),
        frame,
        list(estimate_tables(fit, frame, curve, alpha)),
        _about_residuals(statistics) if has_foot else None,
        equation(fit, curve, False, 4, yname, folded),
        equation(fit, curve, True, 4, yname, folded),
        notes(coefficients, statistics, curve, list(folded)),
    )


def _known(*items: tuple[str, float | None, str]) -> Pairs:
    """The notes say why a statistic is left out."""
    return [
        (f"{label}:", format(value, style))
        for label, value, style in items
        if value is not None and not np.isnan(value)
    ]


def _about_model(fit: Fit, outcome: str) -> Pairs:
    model, totals, kind = fit.model, fit.model.totals, fit.model.family_kind
    pairs = [("Dep. Variable:", outcome), ("Model:", model.kind)]
    if not model.least_squares:
        pairs.append(("Family:", _FAMILY_NAMES.get(kind.name, kind.name.capitalize())))
        ties = kind.options.get("ties")
        pairs.append(("Ties:", ties.capitalize()) if ties else ("Link Function:", kind.link))
    for role in ("status", "entry", "strata", "offset", "exposure"):
        if role in model.extra_names:
            names = np.atleast_1d(model.extra_names[role] or "given")
            pairs.append((f"{role.capitalize()} column:", ", ".join(names)))
    pairs += _known(
        ("No. Observations", totals.nobs, ".10g"),
        ("No. Events", totals.n_events, ".10g"),
        ("Rows dropped", totals.n_missing + totals.n_excluded + totals.n_zero_weight, "d"),
        ("Df Residuals", fit.df_resid, ".10g"),
        ("Df Model", fit.df_model, "g"),
    )
    pairs += [
        ("Covariance Type:", fit.errors.kind),
        ("Status:", fit.solution.edges.status),
        ("Optimum:", optimum_note(fit)),
    ]
    return pairs if model.weight_kind == "none" else [*pairs, ("Weights:", model.weight_kind)]


def _about_fit(fit: Fit, statistics: SummaryStatistics) -> Pairs:
    kind = fit.model.family_kind
    likelihood = [
        ("Log-Likelihood", fit.llf, ".2f"),
        ("AIC", fit.aic, ".2f"),
        ("BIC", fit.bic, ".2f"),
    ]
    tests = [
        ("F-statistic", statistics.fvalue, "#.4g"),
        ("Prob (F-statistic)", statistics.f_pvalue, "#.3g"),
        *likelihood,
    ]
    if fit.model.least_squares:
        pairs = _known(
            ("R-squared", fit.rsquared, ".3f"), ("Adj. R-squared", fit.rsquared_adj, ".3f")
        )
        tests.append(("Residual SD", np.sqrt(fit.scale), "#.4g"))
        return pairs + ([(f"{t[0]}:", "exact fit") for t in tests] if fit.exact else _known(*tests))
    return _known(
        ("Deviance", fit.solution.deviance, ".2f"),
        ("Null deviance", statistics.null_deviance, ".2f"),
        ("Pearson chi2", statistics.pearson_chi2, ".2f"),
        ("Scale", None if fixed_dispersion(kind) else fit.scale, "#.4g"),
        ("Alpha (fixed)", kind.options.get("alpha"), "g"),
        ("Variance power", kind.options.get("var_power"), "g"),
        ("Prob (no effects)", statistics.f_pvalue, "#.3g"),
        *likelihood,
    )


def _about_residuals(statistics: SummaryStatistics) -> tuple[Pairs, Pairs]:
    return (
        _known(
            ("Skew", statistics.skew, ".3f"),
            ("Kurtosis", statistics.kurtosis, ".3f"),
            ("Durbin-Watson", statistics.durbin_watson, ".3f"),
        ),
        _known(
            ("Jarque-Bera (JB)", statistics.jarque_bera, ".3f"),
            ("Prob(JB)", statistics.jarque_bera_pvalue, "#.3g"),
        ),
    )
