"""Labels and legends that show users' names exactly as they are written."""

import re
import textwrap
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
lazy from matplotlib import font_manager, rcParams

from mdstats._typing import Array, Axes
from mdstats.report.formats import shown

Key = tuple[Any, str]  # a legend's artist, and what it stands for


def literal(text: str) -> dict[str, Any]:
    """Text properties that turn off markup, and add a font for glyphs that the usual one lacks."""
    usual = font_manager.findfont(font_manager.FontProperties())
    missing = _missing(usual, frozenset(text) - {"\n"})
    installed = ((font.name, font.fname) for font in font_manager.fontManager.ttflist)
    fallback = _family_with(missing, tuple(installed)) if missing else []
    families = [*rcParams["font.family"], *fallback]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _missing(path: str, characters: frozenset[str]) -> frozenset[str]:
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
            if "lastresort" in name.lower().replace(" ", "") or _missing(path, characters):
                continue
            # Text is drawn in the family's regular face, which may lack what its bold one has.
            face = font_manager.findfont(font_manager.FontProperties(family=[name]))
            if not _missing(face, characters):
                return [name]
    return []


def unquoted(term: str) -> str:
    """``Q("blood pressure")`` is how a formula spells a name, and not part of the name."""
    return re.sub(r"""\bQ\((["'])(.*?)\1\)""", r"\2", term)


def wrapped(text: str, width: int = 50) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(wrapped(unquoted(x)), **literal(x))
    ax.set_ylabel(wrapped(unquoted(y)), **literal(y))


def label_levels(ax: Axes, levels: list[Any]) -> None:
    names = [wrapped(shown(level)) for level in levels]
    crowded = len(names) * max(map(len, names)) > 56
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    ax.set_xticks(range(len(names)), names, **slant, **literal("".join(names)))
    ax.set_xlim(-0.5, len(names) - 0.5)


def add_legend(ax: Axes, keys: list[Key], skyline: Array | None = None) -> None:
    """Put a legend at the top, raising the frame as little as keeps it clear of the data.

    ``skyline`` has the places and heights to stay above; by default the data fill their bounds.
    """
    if not keys:
        return
    scale, (left, right) = ax.yaxis.get_transform(), ax.get_xlim()
    bottom, top, low = scale.transform(np.array([*ax.get_ylim(), ax.dataLim.y0]))
    # The share of the frame that is clear below the data stays clear.
    low = low if bottom < low < bottom + 0.2 * (top - bottom) else bottom
    floor = (low - bottom) / (top - bottom)
    if skyline is None:
        skyline = np.array([np.linspace(left, right), np.full(50, ax.dataLim.y1)])
    across, heights = (skyline[0] - left) / (right - left), scale.transform(skyline[1]) - low
    choices: list[tuple[float, int, int, str]] = []
    for columns in range(1, min(len(keys), 4) + 1):
        box = _legend(ax, keys, columns, "upper left").get_window_extent()
        width, share = (
            box.width / ax.bbox.width,
            min(box.height / ax.bbox.height + 0.04, 0.8 - floor),
        )
        if width > 1 and choices:
            break
        for side, start in (("left", 0), ("center", (1 - width) / 2), ("right", 1 - width)):
            under = heights[np.abs(across - start - width / 2) < width / 2 + 0.02]
            needed = np.fmax.reduce(under, initial=0.0) / (1 - share - floor)
            choices.append((max(needed, top - bottom), len(choices), columns, side))
    needed, _, columns, side = min(choices)
    _legend(ax, keys, columns, f"upper {side}")
    if 0 < top - bottom < needed:
        ax.set_ylim(
            *scale.inverted().transform(low + needed * np.array([-floor, 1 - floor])), auto=None
        )


def _legend(ax: Axes, keys: list[Key], columns: int, side: Any) -> Any:
    # The labels are set afterwards, as matplotlib may drop one that starts with an underscore.
    legend = ax.legend(
        [artist for artist, _ in keys],
        ["label"] * len(keys),
        loc=side,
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
