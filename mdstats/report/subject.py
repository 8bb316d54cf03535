"""What a report or a plot is about: one fit or, in `pooling`, several as one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from mdstats.fit.bound_model import BoundModel
from mdstats.fit.fitted import Fit
from mdstats.inference.curve import Curve
from mdstats.inference.curve_table import curve_table
from mdstats.inference.group_turns import turning_points_by
from mdstats.inference.nonlinearity import nonlinearity_test
from mdstats.inference.terms import association_test
from mdstats.inference.turning import turning_point


class Subject(NamedTuple):
    """Each function is its namesake in `inference`, less the first argument.

    The first of ``fits`` gives the data to draw. Its rows are the first of ``model``'s.
    """

    model: BoundModel
    fits: Sequence[Fit]
    curve: Callable[..., Any]
    table: Callable[..., Any]
    turning_point: Callable[..., Any]
    turning_points_by: Callable[..., Any]
    association_test: Callable[..., Any]
    nonlinearity_test: Callable[..., Any]


def single(fit: Fit) -> Subject:
    functions: Any = Curve, curve_table, turning_point, turning_points_by
    functions += association_test, nonlinearity_test
    return Subject(fit.model, [fit], *(partial(each, fit) for each in functions))
