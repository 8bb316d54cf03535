"""The axes to draw on, and the colours to draw with."""

from typing import Any

import numpy as np

from mdstats._typing import Axes, Figure

# Okabe and Ito's colours for colour-blind readers, less the yellow that vanishes on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"
_DASHES = ("-", "--", "-.", ":")
_SINGLE, _PANEL = (6.4, 4.4), (3.7, 3.0)  # inches


def line_style(index: int) -> dict[str, Any]:
    """Dashes change with the colour, so that lines can be told apart in black and white too."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def panels(ax: Any, count: int = 1) -> list[Axes]:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        return _new_panels(count)
    given = list(np.ravel(ax))
    if len(given) != count or not all(hasattr(each, "plot") for each in given):
        raise ValueError(f"this plot needs {count} matplotlib Axes in ax; give that many, or none")
    return given


def _new_panels(count: int) -> list[Axes]:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib; install it: pip install matplotlib") from error
    columns = count if count <= 3 else int(np.ceil(np.sqrt(count)))
    rows = -(-count // columns)
    size = _SINGLE if count == 1 else (columns * _PANEL[0], rows * _PANEL[1])
    figure = pyplot.figure(figsize=size, layout="constrained")
    made = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for ax in made:
        ax.spines[["top", "right"]].set_visible(False)
    return made


def figure_of(ax: Any) -> Figure:
    """The whole figure, even for axes in a subfigure."""
    return ax.figure.figure
