"""The bootstrap: by rows, by clusters, or by wild residuals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from mdstats._typing import Array
from mdstats.fit.clusters import group_codes
from mdstats.fit.covariance import check_alpha
from mdstats.fit.fitted import Fit
from mdstats.optimize import Problem, Search, refit_batch
from mdstats.progress import run_tasks

_BATCH_VALUES, _LARGEST_BATCH = 200_000, 250


@dataclass(frozen=True, repr=False)
class Bootstrap:
    """The estimates from resampled data.

    Attributes
    ----------
    params : DataFrame
        One row per successful replicate, signed like the original fit.
    bse : Series
        Their standard deviations; infinite for a parameter that diverged in some replicate.
    n_failed : int
        Replicates left out, because they lacked a level of a factor or did not converge.
    n_limit : int
        Replicates, kept, that ended at a limit.
    """

    params: pd.DataFrame
    estimate: pd.Series
    method: str
    n_failed: int
    n_limit: int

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
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return (
            f"Bootstrap by {self.method}: {len(self.params):,} replicates, of which "
            f"{self.n_limit:,} at a limit; {self.n_failed:,} failed\n{self.summary_frame()}"
        )


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws copies of the data. It holds only arrays, so that it can go to other processes."""

    wild: bool
    groups: Array | None
    counts: Array | None
    weights: Array | None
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
        if self.groups is None and self.counts is not None:
            total = self.counts.sum()
            drawn = rng.multinomial(round(total), self.counts / total, size) / self.counts
        else:
            units = len(self.fitted) if self.groups is None else self.groups.max() + 1
            picks = rng.integers(units, size=(size, units)) + units * np.arange(size)[:, None]
            drawn = np.bincount(picks.ravel(), minlength=size * units).reshape(size, -1) * 1.0
            drawn = drawn if self.groups is None else drawn[:, self.groups]
        return np.asarray(drawn)


def resampler(fit: Fit, wild: bool, groups: Array | None, null: Array | None = None) -> Resampler:
    """Wild residuals are taken about the fit, or about the means ``null`` of a smaller model."""
    model = fit.model
    fitted = fit.fitted if null is None else null
    residuals = (model.design.endog - fitted) * np.sqrt(model.totals.nobs / (fit.df_resid or 1))
    return Resampler(wild, groups, model.counts, model.weights, fitted, residuals)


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
    codes = None
    if method != "rows":
        codes = fit_groups(fit) if groups is None else group_codes(model, groups)
    if method == "cluster" and codes is None:
        raise ValueError('method="cluster" needs groups, as in groups="site"')
    draw = resampler(fit, method == "wild", codes)
    batch = int(np.clip(_BATCH_VALUES // len(draw.fitted), 1, _LARGEST_BATCH))
    shared = model.problem, fit.optimum, draw, _is_fragile(model.problem, draw)
    parts = run_batches(_replicates, shared, nrep, batch, seed, n_jobs, progress)
    params, endless = (np.concatenate(part) for part in zip(*parts, strict=True))
    kept = ~np.isnan(params).any(axis=1)
    params[endless] = np.copysign(np.inf, params[endless])
    params[:, ~fit.regular] = np.nan
    return Bootstrap(
        pd.DataFrame(params[kept], columns=model.names),
        pd.Series(fit.solution.params, model.names),
        "wild residuals" if draw.wild else "rows" if codes is None else "clusters",
        int((~kept).sum()),
        int(endless[kept].any(axis=1).sum()),
    )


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
    streams = np.random.default_rng(seed).spawn(len(sizes))
    tasks = [(*shared, stream, size) for stream, size in zip(streams, sizes, strict=True)]
    return run_tasks(function, tasks, "Bootstrap", n_jobs, progress, sizes)


def _is_fragile(problem: Problem, draw: Resampler) -> bool:
    """Whether some column rests on so few rows or clusters that a resample may lose them all."""
    if draw.wild:
        return False
    data = problem.data
    leverage = np.einsum("ij,ij->j", data.columns, data.columns) / data.n_rows
    leverage = leverage if data.weights is None else leverage * data.weights
    if draw.groups is not None:
        return bool(np.bincount(draw.groups, leverage).max() > 1 / 25)
    return bool((leverage if draw.counts is None else leverage / draw.counts).max() > 1 / 25)


def _replicates(
    problem: Problem, found: Search, draw: Resampler, fragile: bool, rng: Generator, size: int
) -> tuple[Array, Array]:
    if draw.wild:
        outcomes = draw.outcomes(rng, size)
        return refit_batch(problem, found, outcomes, None)
    weights = draw.row_weights(rng, size)
    params, endless = refit_batch(problem, found, None, weights)
    if fragile:
        params[_loses_rank(problem, weights)] = np.nan
    return params, endless


def _loses_rank(problem: Problem, weights: Array) -> Array:
    structure, columns = problem.basis.structure, problem.data.columns
    constant = sum(structure.widths)
    parts = [[*range(span.start, span.stop), constant] for span in structure.column_spans]
    lost = np.zeros(len(weights), dtype=bool)
    for part in [*parts, list(range(constant, len(columns)))]:
        own = columns[part]
        full = np.linalg.matrix_rank(own @ own.T, 1e-9 * own.shape[1], hermitian=True)
        grams = np.array([(own * row) @ own.T for row in weights])
        lost |= np.linalg.matrix_rank(grams, 1e-9 * own.shape[1], hermitian=True) < full
    return lost
