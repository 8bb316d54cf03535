"""Effects on the outcome's own scale: marginal effects, and contrasts between values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mdstats._typing import Array
from mdstats.blocks import one_thread
from mdstats.errors import PredictionWarning, warn
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.covariance import critical_value, describe, two_sided, warn_if_missing
from mdstats.fit.fitted import Fit
from mdstats.inference.averaging import Averaging
from mdstats.inference.reference import check_variable, observed_values, only_extremes, read_at
from mdstats.inference.uncertainty import Uncertainty, uncertainty


@dataclass(frozen=True)
class Contrast:
    """The outcome at one value of a variable, or at several, against another.

    Attributes
    ----------
    estimate, se, pvalue : float, or Series by value
        For a ratio, ``se`` is that of its log.
    conf_int : tuple of those
    measure : str
        "difference", or the kind of ratio.
    errors : str
        Which standard errors it uses.
    """

    description: str
    estimate: Any
    se: Any
    conf_int: tuple[Any, Any]
    pvalue: Any
    alpha: float
    measure: str
    errors: str
    _uncertainty: Uncertainty = field(compare=False)

    def summary_frame(self) -> pd.DataFrame:
        """One row for each value."""
        lower, upper = self.conf_int
        parts = {"estimate": self.estimate, "se": self.se, "lower": lower, "upper": upper}
        return pd.DataFrame({k: pd.Series(v) for k, v in (parts | {"pvalue": self.pvalue}).items()})

    def __repr__(self) -> str:
        (low, high), level = self.conf_int, f"{100 * (1 - self.alpha):g}% CI"
        if np.ndim(self.estimate):
            table = self.summary_frame().drop(columns="se").to_string(float_format="{:.4g}".format)
            found = f", with {level}\n{table}"
        else:
            found = (
                f": {self.estimate:.4g} ({level} {low:.4g} to {high:.4g}, p = {self.pvalue:.3g})"
            )
        return f"{self.description}{found}\nStandard errors: {self.errors}"


@dataclass(frozen=True)
class MarginalEffects:
    """Each variable's effect: a slope, or for a factor each level's difference from the first.

    Attributes
    ----------
    margeff, margeff_se, tvalues, pvalues : Series
        Where the limits come from a profile, ``tvalues`` do too.
    errors : str
        Which standard errors they use.
    """

    margeff: pd.Series
    df: float
    where: str
    errors: str
    _uncertainty: Uncertainty

    @property
    def margeff_se(self) -> pd.Series:
        return pd.Series(self._uncertainty.errors, self.margeff.index)

    @property
    def tvalues(self) -> pd.Series:
        return pd.Series(self._uncertainty.scores(self.margeff.to_numpy()), self.margeff.index)

    @property
    def pvalues(self) -> pd.Series:
        return pd.Series(two_sided(self.tvalues.to_numpy(), self.df), self.margeff.index)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence intervals, in columns 0 and 1."""
        below, above = self._uncertainty.margins(critical_value(alpha, self.df))
        return pd.DataFrame({0: self.margeff - below, 1: self.margeff + above})

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The effects as a table."""
        letter, interval = "z" if self.df == np.inf else "t", self.conf_int(alpha)
        return pd.DataFrame(
            {
                "dy/dx": self.margeff,
                "Std. Err.": self.margeff_se,
                letter: self.tvalues,
                f"Pr(>|{letter}|)": self.pvalues,
                "Conf. Int. Low": interval[0],
                "Conf. Int. Hi.": interval[1],
            }
        )

    def summary(self, alpha: float = 0.05) -> str:
        """The effects as text."""
        table = self.summary_frame(alpha).to_string(float_format="{:.4g}".format)
        return f"Marginal effects, {self.where}\n{table}\nStandard errors: {self.errors}"

    def __repr__(self) -> str:
        return self.summary()


def _with_uncertainty(fit: Fit, totals: Array) -> tuple[Array, Uncertainty]:
    estimates = totals[0]
    with np.errstate(over="ignore", invalid="ignore"):
        found = uncertainty(fit, totals[1:])
    if fit.solution.edges.separated:
        # The stand-in's means are so far out that their derivatives underflow, or overflow.
        found = Uncertainty(np.where(found.errors > 0, found.errors, np.inf))
    warn_if_missing(estimates, found.errors)
    found.errors[np.isnan(estimates)] = np.nan
    return estimates, found


def _effects(model: BoundModel, rows: Averaging, name: str) -> Iterator[tuple[str, Array]]:
    observed = observed_values(model, name)
    if isinstance(observed, pd.Categorical):
        levels = list(model.encoder.variables[name].levels or observed.categories)
        base, *others = rows.means(name, levels).T
        for level, other in zip(levels[1:], others, strict=True):
            yield f"{name}[T.{level}]", other - base
        return
    low, high = observed.min(), observed.max()
    if low < high and only_extremes(observed):
        # Two values show no slope between them, only a difference.
        yield name, rows.means(name, [low, high]) @ [-1, 1] / (high - low)
    else:
        yield name, rows.slope(name)


def _warn_undefined(names: list[str]) -> None:
    if names:
        message = (
            f"no effect is defined for {', '.join(names)}: the curve is a step or vertical at some "
            'rows, or they reach values that the data cannot determine; try at="mean" or contrast()'
        )
        warn(message, PredictionWarning)


@one_thread()
def marginal_effects(
    fit: Fit, at: Any, atexog: Mapping[str, Any] | None, variables: str | Sequence[str] | None
) -> MarginalEffects:
    model, wide = fit.model, fit.for_effects
    if isinstance(at, Mapping):
        at, atexog = "overall", {**at, **(atexog or {})}
    rows = Averaging(wide, at, atexog)
    names = [variables] if isinstance(variables, str) else variables or model.encoder.variables
    with np.errstate(invalid="ignore", over="ignore"):  # a separated fit's means may be infinite
        found = dict(pair for name in names for pair in _effects(model, rows, name))
    totals = np.reshape(list(found.values()), (len(found), 1 + wide.predictor.n_directions)).T
    values, unsure = _with_uncertainty(wide, totals)
    estimates = pd.Series(values, list(found))
    _warn_undefined(list(estimates.index[estimates.isna()]))
    scale = "in hazard ratios to the average row, " * model.specification.free_level
    where = f"{scale}{rows.where}"
    return MarginalEffects(estimates, wide.df_tests, where, describe(wide.errors), unsure)


def _log_ratios(model: BoundModel, totals: Array) -> tuple[Array, str]:
    """Totals whose differences are log ratios, and what those ratios are called."""
    link, means = model.link, totals[0]
    if link.ratio_name:
        with np.errstate(divide="ignore", invalid="ignore"):  # a mean may round to an end
            eta = link.of_mean(means)
            return np.vstack([eta, totals[1:] / link.slope(eta)]), link.ratio_name
    if (means <= 0).any():
        raise ValueError("a mean is not positive, so it has no ratio; use ratio=False")
    name = "risk ratio" if model.family_kind.name == "binomial" else "ratio of means"
    return np.vstack([np.log(means), totals[1:] / means]), name


@one_thread()
def contrast(
    fit: Fit, name: str, a: Any, b: Any, at: Any, alpha: float, ratio: bool | None = None
) -> Contrast:
    model, wide, several = fit.model, fit.for_effects, bool(np.ndim(a))
    check_variable(model, name)
    if np.ndim(b) or not np.size(a):
        raise ValueError("give one value or more as a, and one value to compare them with as b")
    values = [read_at(model, {name: value})[name] for value in [b, *(a if several else [a])]]
    if model.specification.free_level and ratio is False:
        raise ValueError("a Cox model has only hazard ratios; for risks use predict_survival()")
    ratio = ratio or model.specification.free_level
    rows = Averaging(wide, *(("mean", at) if isinstance(at, Mapping) else (at, None)))
    with np.errstate(invalid="ignore", over="ignore"):
        totals = rows.means(name, values)
        totals, measure = _log_ratios(model, totals) if ratio else (totals, "difference")
        estimate, unsure = _with_uncertainty(wide, totals[:, 1:] - totals[:, :1])
    defined = np.isfinite(estimate).all() and not np.isnan(unsure.errors).any()
    _warn_undefined([] if defined else [f"{name} at {a} and {b}"])
    below, above = unsure.margins(critical_value(alpha, wide.df_tests))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        pvalue = two_sided(unsure.scores(estimate), wide.df_tests)
        shown = np.array([estimate, estimate - below, estimate + above])
        shown = np.exp(shown) if ratio else shown
    estimates, low, high, errors, pvalues = (
        pd.Series(each, pd.Index(values[1:], name=name)) if several else float(each[0])
        for each in (*shown, unsure.errors, pvalue)
    )
    outcome, first = model.layout.outcome, f"each {name}" if several else f"{name} = {a}"
    if ratio:
        description = f"{measure.capitalize()} at {first} against {b}"
    else:
        mean = "" if model.least_squares else "Difference in mean "
        description = f"{mean}{outcome} at {first} minus at {b}"
    numbers = estimates, errors, (low, high), pvalues, alpha
    description += f", {rows.where}"
    return Contrast(description, *numbers, measure, describe(wide.errors), unsure)
