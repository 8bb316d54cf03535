"""The bootstrap: by rows, by clusters, by a survey's design, or by wild residuals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from statsmodels.tools.sm_exceptions import ConvergenceWarning

from mdstats._typing import Array
from mdstats.errors import warn
from mdstats.fit.clusters import group_codes
from mdstats.fit.covariance import check_alpha
from mdstats.fit.fitted import Fit
from mdstats.fit.survey import rao_wu
from mdstats.inference import lost_levels
from mdstats.optimize import Problem, Search, refit_batch
from mdstats.progress import run_tasks

_BATCH_VALUES, _LARGEST_BATCH = 200_000, 250
_MANY_FAILED = 0.05


@dataclass(frozen=True, repr=False)
class Bootstrap:
    """The estimates from resampled data.

    Attributes
    ----------
    params : DataFrame
        One row per successful replicate, signed like the original fit. A parameter is NaN in a
        replicate that lacks a level which it needs.
    bse : Series
        Their standard deviations; infinite for a parameter that diverged in some replicate.
    n_failed : int
        Replicates left out, because they did not converge.
    n_limit : int
        Replicates, kept, that ended at a limit.
    notes : Series
        For each parameter that is NaN in some or all replicates, the reason.
    """

    params: pd.DataFrame
    estimate: pd.Series
    method: str
    n_failed: int
    n_limit: int
    notes: pd.Series

    @property
    def bse(self) -> pd.Series:
        endless = np.isinf(self.params).any()
        return self.params.mask(np.isinf(self.params)).std().mask(endless, np.inf)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Percentile intervals, in columns 0 and 1."""
        check_alpha(alpha)
        far = np.finfo(float).max / 4
        ends = self.params.clip(-far, far).quantile([alpha / 2, 1 - alpha / 2]).T
        return ends.mask(ends.abs() > 1e-6 * far, ends * np.inf).set_axis([0, 1], axis=1)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The original estimates with the bootstrap's standard errors and intervals."""
        ends = self.conf_int(alpha)
        columns = {
            "coef": self.estimate,
            "std err": self.bse,
            "ci_lower": ends[0],
            "ci_upper": ends[1],
        }
        frame = pd.DataFrame(columns)
        notes = self.notes.reindex(frame.index, fill_value="")
        return frame.assign(note=notes) if len(self.notes) else frame

    def __repr__(self) -> str:
        return (
            f"Bootstrap by {self.method}: {len(self.params):,} replicates, of which "
            f"{self.n_limit:,} at a limit; {self.n_failed:,} failed\n"
            f"{self.summary_frame().to_string(max_rows=60)}"
        )


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws copies of the data. It holds only arrays, so that it can go to other processes."""

    wild: bool
    groups: Array | None
    counts: Array | None
    strata: Array | None
    fitted: Array
    residuals: Array

    def outcomes(self, rng: Generator, size: int) -> Array:
        """Residuals with random signs: one per cluster, or per observation."""
        if self.groups is not None:
            signs = rng.choice([-1.0, 1.0], (size, self.groups.max() + 1))[:, self.groups]
        elif self.counts is not None:
            whole = np.maximum(self.counts.round(), 1).astype(int)
            signs = 2 * rng.binomial(whole, 0.5, (size, len(whole))) / whole - 1
        else:
            signs = 2.0 * rng.integers(2, size=(size, len(self.fitted)), dtype=np.int8) - 1
        return np.asarray(self.fitted + self.residuals * signs)

    def row_weights(self, rng: Generator, size: int) -> Array:
        drawn: Array
        if self.strata is not None:
            drawn = rao_wu(self.strata, rng, size)[:, self.groups]
        elif self.groups is None and self.counts is not None:
            total = self.counts.sum()
            drawn = rng.multinomial(round(total), self.counts / total, size) / self.counts
        else:
            units = len(self.fitted) if self.groups is None else self.groups.max() + 1
            picks = rng.integers(units, size=(size, units)) + units * np.arange(size)[:, None]
            drawn = np.bincount(picks.ravel(), minlength=size * units).reshape(size, -1) * 1.0
            drawn = drawn if self.groups is None else drawn[:, self.groups]
        return np.asarray(drawn)


def resampler(fit: Fit, wild: bool, groups: Array | None) -> Resampler:
    """If ``groups`` are the fit's own PSUs, they are drawn within their strata."""
    model, errors = fit.model, fit.errors
    strata = errors.strata if errors.groups and groups is errors.groups[0] else None
    residuals = fit.residuals * np.sqrt(model.totals.nobs / (fit.df_resid or 1))
    return Resampler(wild, groups, model.counts, strata, fit.eta, residuals)


def fit_groups(fit: Fit) -> Array | None:
    """The clusters that a resample must keep together."""
    if fit.errors.kind == "HAC" or len(fit.errors.groups) > 1:
        raise ValueError(
            "the bootstrap cannot keep serial or two-way dependence; name the clusters with groups="
        )
    return fit.errors.groups[0] if fit.errors.groups else None


def check_count(count: Any, what: str) -> None:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 2:
        raise ValueError(f"{what} is {count!r}; give a whole number of replicates, such as 2000")


def bootstrap(
    fit: Fit,
    nrep: int,
    method: str | None,
    groups: Any,
    seed: Any,
    n_jobs: int | None,
    progress: bool,
) -> Bootstrap:
    check_count(nrep, "nrep")
    if method not in (None, "rows", "cluster", "wild"):
        raise ValueError(f'method is {method!r}; use "rows", "cluster" or "wild"')
    if method == "rows" and groups is not None:
        raise ValueError('method="rows" takes no groups; use "cluster" or "wild"')
    model = fit.model
    if method == "wild" and not model.least_squares:
        raise ValueError(
            f'method="wild" flips additive errors, which a {model.family_kind.name} model does not '
            'have; use "rows" or "cluster"'
        )
    codes = None
    if method != "rows":
        codes = fit_groups(fit) if groups is None else group_codes(model, groups)
    if method == "cluster" and codes is None:
        raise ValueError('method="cluster" needs groups, as in groups="site"')
    draw = resampler(fit, method == "wild", codes)
    batch = int(np.clip(_BATCH_VALUES // len(draw.fitted), 1, _LARGEST_BATCH))
    units = np.arange(len(draw.fitted)) if codes is None else codes
    fragile = lost_levels.is_fragile(model.problem, units)
    shared = model.problem, fit.optimum, fit.solution.params, draw, fragile
    parts = run_batches(_replicates, shared, nrep, batch, seed, n_jobs, progress)
    params, endless, lacking = (np.concatenate(part) for part in zip(*parts, strict=True))
    kept = ~np.isnan(params).any(axis=1)
    if (n_failed := int((~kept).sum())) > _MANY_FAILED * nrep:
        message = (
            f"{n_failed:,} of {nrep:,} bootstrap replicates did not converge, and the rest may not "
            "stand for them; use conf_int(), or a simpler formula"
        )
        warn(message, ConvergenceWarning)
    params[endless] = np.copysign(np.inf, params[endless])
    lone = fragile and lost_levels.lone_parameters(model.problem, units)
    notes = _notes(fit, lacking[kept].sum(axis=0), lone, "row" if codes is None else "cluster")
    params[lacking | lone | ~fit.regular] = np.nan
    resampled = "rows" if codes is None else "clusters" if draw.strata is None else "survey design"
    return Bootstrap(
        pd.DataFrame(params[kept], columns=model.names),
        pd.Series(fit.solution.limiting_params, model.names),
        "wild residuals" if draw.wild else resampled,
        n_failed,
        int(endless[kept].any(axis=1).sum()),
        notes if kept.sum() > 1 else pd.Series("too few replicates converged", model.names),
    )


def _notes(fit: Fit, n_lacking: Array, lone: Array | bool, unit: str) -> pd.Series:
    notes = np.array([f"level absent from {n:,} replicates" * bool(n) for n in n_lacking], object)
    notes[lone] = f"rests on one {unit}: use fit.bse"
    notes = np.where(fit.regular, notes, fit.solution.marks)
    return pd.Series(notes, fit.model.names)[notes != ""]


def run_batches(
    function: Callable[..., Any],
    shared: tuple[Any, ...],
    count: int,
    batch: int,
    seed: Any,
    n_jobs: int | None,
    progress: bool,
) -> list[Any]:
    """``function(*shared, rng, size)`` for each batch, with a random stream of its own."""
    sizes = [min(batch, count - start) for start in range(0, count, batch)]
    # Spawning from the caller's generator would ignore its state.
    entropy = np.random.default_rng(seed).integers(2**32, size=4)
    streams = np.random.default_rng(entropy).spawn(len(sizes))
    tasks = [(*shared, stream, size) for stream, size in zip(streams, sizes, strict=True)]
    return run_tasks(function, tasks, "Bootstrap", n_jobs, progress, sizes)


def _replicates(
    problem: Problem,
    found: Search,
    estimate: Array,
    draw: Resampler,
    fragile: bool,
    rng: Generator,
    size: int,
) -> tuple[Array, Array, Array]:
    """The parameters, which of them diverge, and which lack a level."""
    lacking = np.zeros((size, len(estimate)), dtype=bool)
    if draw.wild:
        return *refit_batch(problem, found, draw.outcomes(rng, size), None), lacking
    repeats = draw.row_weights(rng, size)
    if fragile:
        params, endless, lacking = lost_levels.refit(problem, found, repeats)
    else:
        params, endless = refit_batch(problem, found, None, repeats)
    endless |= lost_levels.separated(problem, draw.fitted, params - estimate, repeats) & ~lacking
    return params, endless, lacking
