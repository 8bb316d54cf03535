"""What a report or a plot is about: one fit or, in `pooling`, several as one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.inference.curve import Curve
from mdstats.inference.curve_table import curve_table
from mdstats.inference.group_turns import GroupTurns, turning_points_by
from mdstats.inference.nonlinearity import NonlinearityTest, nonlinearity_test
from mdstats.inference.terms import Joint, association_test
from mdstats.inference.turning import TurningPoint, turning_point


class Subject(NamedTuple):
    """Each function is its namesake in `inference`, less the first argument.

    The first of ``fits`` gives the data to draw. Its rows are the first of ``model``'s.
    """

    model: BoundModel
    fits: Sequence[Fit]
    curve: Callable[..., Curve]
    table: Callable[..., pd.DataFrame]
    turning_point: Callable[..., TurningPoint]
    turning_points_by: Callable[..., GroupTurns]
    association_test: Callable[..., Joint]
    nonlinearity_test: Callable[..., NonlinearityTest]


def single(fit: Fit) -> Subject:
    return Subject(
        fit.model,
        [fit],
        curve=partial(Curve, fit),
        table=partial(curve_table, fit),
        turning_point=partial(turning_point, fit),
        turning_points_by=partial(turning_points_by, fit),
        association_test=partial(association_test, fit),
        nonlinearity_test=partial(nonlinearity_test, fit),
    )
