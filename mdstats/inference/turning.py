"""Where the fitted curve turns, and where the data say that the turn can be."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.fit.fitted import Fit
from mdstats.inference.binned import BinnedCurve
from mdstats.inference.curve import Curve
from mdstats.inference.curve_table import curve_estimates
from mdstats.inference.exposure import Exposure, group_rows, mean_direction
from mdstats.inference.level_interval import level_interval
from mdstats.inference.nadir import NadirProfile, nadir_profile
from mdstats.inference.nonlinearity import form_pvalue
from mdstats.inference.reference import observed_values, only_extremes, read_at
from mdstats.inference.shape import ShapeTest, binned_curve, two_lines

_SHAPES = {"minimum": "U", "maximum": "inverted U"}
OPPOSITE_KIND = {"minimum": "maximum", "maximum": "minimum"}
WHOLE_LINE = (-np.inf, np.inf)
_CLEAR_SWING = 3.0  # standard errors, by which the curve must come back for another turn to count
_WIDTH = 88


@dataclass(frozen=True)
class TurningPoint:
    """Where the fitted curve turns, and whether the data bear that out.

    Attributes
    ----------
    estimate : float
        The fitted curve's turn, in the variable's own units; NaN if it does not turn.
    conf_int : tuple of float
        Holds for any U or inverted U; with ``method="model"`` it is ``model_conf_int``. A side
        that reaches the end of the data is infinite.
    model_conf_int : tuple of float
        Assumes that the fitted curve has the right form.
    kind : {"minimum", "maximum", "none"}
    inside : bool
        Whether the point lies within the variable's range in the data.
    verdict : str
        That of ``shape``.
    shape : ShapeTest
    others : tuple of float
        Further turning points inside the data, which a spline or a polynomial can have.
    form_pvalue : float
        For the fitted curve's form, against a spline. ``form_rejected`` if it is below ``alpha``.
    data_estimate : float
        The turn of the best U of any form; NaN if neither the model nor the data turn.
    data_kind : {"minimum", "maximum", "none"}
        What ``data_estimate`` and ``data_conf_int``, the default interval, are about.
    """

    variable: str
    estimate: float
    kind: str
    inside: bool
    shape: ShapeTest
    alpha: float
    others: tuple[float, ...]
    method: str | None
    model_conf_int: tuple[float, float]
    data_conf_int: tuple[float, float]
    data_estimate: float
    data_kind: str
    form_pvalue: float
    held: str
    profile: NadirProfile | None = field(compare=False)

    @property
    def conf_int(self) -> tuple[float, float]:
        return self.model_conf_int if self.method == "model" else self.data_conf_int

    @property
    def verdict(self) -> str:
        return self.shape.verdict

    @property
    def supported(self) -> bool:
        """Whether the shape test confirms a turn of this kind inside the data."""
        return self.inside and self.verdict == _SHAPES.get(self.kind)

    @property
    def form_rejected(self) -> bool:
        return self.form_pvalue < self.alpha

    def __repr__(self) -> str:
        name, level, lines = self.variable, f"{100 * (1 - self.alpha):g}% CI", []
        if self.form_rejected:
            preferred = f"a {self.data_kind} at {name} = {self.data_estimate:.5g}"
            if self.profile is None or self.data_estimate in self.profile.points[[0, -1]]:
                preferred = "no turn inside their range"
            lines.append(
                f"The data reject the fitted curve's form (p = {self.form_pvalue:.2g}); "
                f"they prefer {preferred}."
            )
        if self.kind == "none":
            lines.append(f"The fitted curve has no turning point in {name}.")
        else:
            where = "inside" if self.inside else "outside"
            lines.append(
                f"{self.kind.capitalize()} at {name} = {self.estimate:.5g}, {where} the data"
            )
        intervals = []
        if self.data_kind != "none":
            assumed = f"assuming only one {self.data_kind}, of any {_SHAPES[self.data_kind]} shape"
            intervals.append(f"  {level} {describe_range(self.data_conf_int)}, {assumed}")
        if self.kind != "none":
            assumed = "assuming the fitted curve's form"
            intervals.append(f"  {level} {describe_range(self.model_conf_int)}, {assumed}")
        lines += intervals[::-1] if self.method == "model" else intervals
        if self.held:
            lines.append(fill(self.held, _WIDTH, initial_indent="  ", subsequent_indent="  "))
        if self.others:
            lines.append(f"The curve also turns at {', '.join(f'{x:.5g}' for x in self.others)}.")
        if self.kind != "none" and not self.supported:
            lines.append("The data do not confirm this turn: it may come from the curve's form.")
        return "\n".join([*lines, repr(self.shape)])


def describe_range(ends: tuple[float, float]) -> str:
    if not np.isfinite(ends).any():
        return "unbounded"
    return " to ".join(f"{end:.5g}" if np.isfinite(end) else "unbounded" for end in ends)


@one_thread()
def turning_point(
    fit: Fit,
    var: str,
    at: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    method: str | None = None,
    rows: Array | None = None,
) -> TurningPoint:
    """The data's own answers come from the group that ``at`` names, unless ``rows`` are given."""
    if method not in (None, "model"):
        raise ValueError(f'method is {method!r}; use "model", or None for any U or inverted U')
    curve, at = Curve(fit, var, at), read_at(fit.model, at)
    if var in at:
        raise ValueError(f"{var!r} varies along the curve, so leave it out of at=")
    exposure = Exposure(curve, group_rows(fit.model, at) if rows is None else rows)
    binned = binned_curve(exposure)
    shape, turns = two_lines(exposure, binned, alpha), curve.turns()
    if mean_direction(fit.model) < 0:
        turns = [(point, OPPOSITE_KIND[kind]) for point, kind in turns]
    estimate, kind, by_model = np.nan, "none", WHOLE_LINE
    if turns and not _undetermined(curve, turns[0][0]):
        estimate, kind = curve.deepest(turns)
        by_model = (estimate, estimate) if fit.exact else level_interval(curve, estimate, alpha)
    others = tuple(point for point, _ in turns if point != estimate and kind != "none")
    # The data may show the other kind of turn, or one that the fitted curve lacks.
    kinds = [
        k for k, shown in _SHAPES.items() if k == kind or (shown == shape.verdict and not others)
    ]
    data_kind, profile, form = kind, None, 1.0
    if isinstance(binned, BinnedCurve):
        form = form_pvalue(exposure)
        narrowed = _between_other_turns(binned, estimate, others, at)
        profiles = {k: nadir_profile(narrowed, 1.0 if k == "minimum" else -1.0) for k in kinds}
        if profiles:
            data_kind, profile = min(profiles.items(), key=lambda item: item[1].loss)
    by_data = by_model if fit.exact else profile.interval(alpha) if profile else WHOLE_LINE
    return TurningPoint(
        *(var, estimate, kind, curve.low <= estimate <= curve.high, shape, alpha, others, method),
        *(by_model, by_data, profile.estimate if profile else np.nan, data_kind, form),
        *(_held(exposure, at), profile),
    )


def _undetermined(curve: Curve, point: float) -> bool:
    """A variable with two values, for one, says nothing of the curve between them."""
    predictor = curve.fit.predictor
    beside = curve.cells(np.array([point, (curve.low + curve.high) / 2])).columns
    no_curve = only_extremes(curve.observed) or curve.fit.model.totals.centered_tss == 0
    return bool(
        no_curve or (predictor.undetermined(beside).all() and not predictor.unidentified.size)
    )


def _between_other_turns(
    binned: BinnedCurve, estimate: float, others: tuple[float, ...], at: Mapping[str, Any]
) -> BinnedCurve:
    """A curve that clearly turns back is a U only up to there."""
    if not others:
        return binned
    curve = binned.exposure.curve
    rows = np.arange(len(curve.observed))[binned.exposure.rows]
    observed, kept = curve.observed[rows], np.ones(len(rows), dtype=bool)
    for side, end in ((-1, curve.low), (1, curve.high)):
        beyond = sorted((x for x in others if side * x > side * estimate), reverse=side < 0)
        if beyond:
            swing = curve_estimates(curve.fit, curve.name, [[*beyond, end][1]], beyond[0], at)
            if abs(swing.uncertainty.scores(swing.values)[0]) > _CLEAR_SWING:
                kept &= side * observed <= side * beyond[0]
    narrowed = binned if kept.all() or not kept.any() else binned_curve(Exposure(curve, rows[kept]))
    return binned if isinstance(narrowed, str) else narrowed


def _is_continuous(values: Any) -> bool:
    return not (isinstance(values, pd.Categorical) or only_extremes(values))


def _held(exposure: Exposure, at: Mapping[str, Any]) -> str:
    """Where the other variables are, in words."""
    model, row = exposure.curve.fit.model, exposure.curve.row
    rest = [name for name in model.design.variables if name != exposure.name and name not in at]
    numbers = [name for name in rest if _is_continuous(observed_values(model, name))]
    places = [f"{name} = {value}" for name, value in at.items()]
    places += [f"{name} = {row.typical[name]:.4g} (mean)" for name in numbers]
    places += [f"{name} averaged over its levels" for name in rest if name not in numbers]
    text = f"Held at: {', '.join(places)}." if places else ""
    if (count := exposure.spread.total + exposure.n_strays) < model.totals.nobs * (1 - 1e-9):
        text += f" The shape, and the interval for any shape, use this group's {count:,.0f} rows."
    return text
