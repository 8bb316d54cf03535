"""What a report or a plot is about: one fit or, in `pooling`, several as one."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd

from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.inference.curve import Curve
from mdstats.inference.curve_table import curve_table
from mdstats.inference.turning import TurningPoint, turning_point


class Subject(NamedTuple):
    """Each function is its namesake in `inference`, less the first argument.

    ``fit`` gives the data to draw. Its rows are the first of ``model``'s.
    """

    model: BoundModel
    fit: Fit
    curve: Callable[..., Curve]
    table: Callable[..., pd.DataFrame]
    turning_point: Callable[..., TurningPoint]
    name: str = "fit"
    data_note: str = ""


def single(fit: Fit) -> Subject:
    parts = partial(Curve, fit), partial(curve_table, fit), partial(turning_point, fit)
    return Subject(fit.model, fit, *parts)
