"""Labels and legends that show users' names exactly as they are written."""

import re
import textwrap
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend

Key = tuple[Any, str]  # a legend's artist, and what it stands for


def literal(text: str) -> dict[str, Any]:
    """Text properties that turn off markup, and add a font for glyphs that the usual one lacks."""
    from matplotlib import font_manager, rcParams

    usual = font_manager.findfont(font_manager.FontProperties())
    missing = _missing(usual, frozenset(text) - {"\n"})
    installed = ((font.name, font.fname) for font in font_manager.fontManager.ttflist)
    fallback = _family_with(missing, tuple(installed)) if missing else []
    families = [*rcParams["font.family"], *fallback]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _missing(path: str, characters: frozenset[str]) -> frozenset[str]:
    from matplotlib import font_manager

    font = font_manager.get_font(path)
    return frozenset(each for each in characters if not font.get_char_index(ord(each)))


@lru_cache(maxsize=64)
def _family_with(characters: frozenset[str], installed: tuple[tuple[str, str], ...]) -> list[str]:
    sans_first = sorted(
        installed, key=lambda font: ("Sans" not in font[0], "Gothic" not in font[0])
    )
    for name, path in sans_first:
        # matplotlib's list can name fonts that have since been removed.
        with suppress(OSError, RuntimeError):
            # Last Resort claims every character, and draws each as a box.
            if "lastresort" not in name.lower().replace(" ", "") and not _missing(path, characters):
                return [name]
    return []


def shown(value: Any) -> str:
    """A level as it is, and a number or a date without needless digits."""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def unquoted(term: str) -> str:
    """``Q("blood pressure")`` is how a formula spells a name, and not part of the name."""
    return re.sub(r"""\bQ\((["'])(.*?)\1\)""", r"\2", term)


def percent(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def wrapped(text: str, width: int = 44) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def label_axes(ax: "Axes", x: str, y: str) -> None:
    ax.set_xlabel(wrapped(unquoted(x)), **literal(x))
    ax.set_ylabel(wrapped(unquoted(y)), **literal(y))


def label_levels(ax: "Axes", levels: list[Any]) -> None:
    names = [wrapped(shown(level)) for level in levels]
    crowded = len(names) * max(map(len, names)) > 56
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    ax.set_xticks(range(len(names)), names, **slant, **literal("".join(names)))
    ax.set_xlim(-0.5, len(names) - 0.5)


def add_legend(ax: "Axes", keys: list[Key]) -> None:
    """Put a legend in a strip kept clear above the data, so that it hides none of them."""
    if not keys:
        return
    for columns in range(min(len(keys), 4), 0, -1):
        box = _legend(ax, keys, columns).get_window_extent()
        if box.width <= ax.bbox.width:
            break
    share = min(box.height / ax.bbox.height + 0.04, 0.8)
    bottom, top = ax.get_ylim()
    needed = bottom + (ax.dataLim.y1 - bottom) / (1 - share)
    if bottom < top < needed:
        ax.set_ylim(bottom, needed, auto=None)


def _legend(ax: "Axes", keys: list[Key], columns: int) -> "Legend":
    # The labels are set afterwards, as matplotlib may drop one that starts with an underscore.
    legend = ax.legend(
        [artist for artist, _ in keys],
        ["label"] * len(keys),
        loc="upper left",
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
        columnspacing=1.2,
    )
    legend.set_in_layout(False)
    # An average letter is a little over half as wide as the font's size.
    letter = 0.55 * legend.prop.get_size_in_points() * ax.figure.dpi / 72
    width = max(int(ax.bbox.width / letter) - 6, 20)
    for text, (_, label) in zip(legend.get_texts(), keys, strict=True):
        text.set(text=wrapped(label, width), **literal(label))
    return legend
