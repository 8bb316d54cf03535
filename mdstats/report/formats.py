"""Numbers as text, and tables and paragraphs as plain text, HTML or LaTeX."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from statsmodels.iolib.table import SimpleTable
from statsmodels.iolib.tableformatting import fmt_params

from mdstats.report import escape

_WIDTH = 78


class TextTable(NamedTuple):
    """Plain strings, to be escaped for each format. Each row starts with its name."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]

    def built(self, clean: Callable[[str], str] = str) -> SimpleTable:
        headers, *rows = ([clean(cell) for cell in row] for row in (self.headers, *self.rows))
        cells, stubs = [row[1:] for row in rows], [row[0] for row in rows]
        table = SimpleTable(cells, headers[1:], stubs, txt_fmt=fmt_params)
        if headers[0]:
            table[0][0].data, table[0][0].datatype = headers[0], "stub"
        return table


class Document(ABC):
    """A title over tables and paragraphs, which prints in every format."""

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _parts(self) -> Iterable[TextTable | str]: ...

    def as_text(self) -> str:
        parts = (filled(p) if isinstance(p, str) else f"\n{p.built()}\n" for p in self._parts())
        return "\n".join([self._title(), "", *parts]).replace("\n\n\n", "\n\n").rstrip()

    def as_html(self) -> str:
        parts = (p if isinstance(p, str) else p.built(html.escape) for p in self._parts())
        return as_html([self._title(), *parts])

    def as_latex(self) -> str:
        """As LaTeX, which needs the package booktabs."""
        clean = escape.latex
        parts = (clean(p) if isinstance(p, str) else p.built(clean) for p in self._parts())
        return as_latex(self._title(), parts)

    __repr__ = as_text
    _repr_html_ = as_html


def number(value: float, style: str | None = None) -> str:
    if np.isnan(value):
        return "--"
    plain = value == 0 or 0.01 <= abs(value) < 1e5
    return format(value, style or (".4f" if plain else ".4g"))


def shown(value: Any) -> str:
    """A level as it is, and a number or a date without needless digits."""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def percent(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def joined(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def filled(paragraph: str) -> str:
    return textwrap.fill(
        paragraph, _WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def as_html(parts: Iterable[SimpleTable | str]) -> str:
    """The tables have been escaped, and the paragraphs have not."""
    lines = (f"<p>{html.escape(p)}</p>" if isinstance(p, str) else p.as_html() for p in parts)
    # The classes stop a notebook from reading dollar signs in names as mathematics.
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *lines, "</div>"])


def as_latex(title: str, parts: Iterable[SimpleTable | str]) -> str:
    """Everything but the title has been escaped."""
    lines = [rf"\begin{{center}}\textbf{{{escape.latex(title)}}}\end{{center}}"]
    for part in parts:
        is_text = isinstance(part, str)
        lines.append(rf"\noindent {part}" if is_text else part.as_latex_tabular(replacements={}))  # type: ignore[union-attr]
    return "\n\n".join(lines)
