"""Timing, and the simulated data that is timed."""

import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

import mdstats as md

TWO_AXES = "y ~ real(x1) + imag(x2)"
COVARIATES = " + ".join([*(f"z{i}" for i in range(1, 10)), "sex"])
FOUR_AXES = f"wide ~ real(x1) + real(x2) + imag(x3) + imag(x4) + {COVARIATES}"
LARGE = 1_000_000
U = "real(1) + real(x) + z"
SURVEY = {"cov_type": "survey", "cov_kwds": {"strata": "stratum", "psu": "psu"}}
_LONG = 0.5  # seconds: a second run would differ by little
TRUTH = {
    f"y ~ {U}": np.array([1, -4, 0.8, 0.3]),
    TWO_AXES: np.array([12, 1, -8, 1.8]),
    FOUR_AXES: np.array([5, 2, 8, 1.5, -4, 1, -2, 0.6, 0.3, 0.4, 1, *[0.2] * 9]),
}


class Race(NamedTuple):
    work: str
    peer: str
    ours: float
    theirs: float
    goal: float  # our time over theirs, at most


def seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The least of as many runs as fit the budget, and of at least two unless the first is long."""
    times: list[float] = []
    while sum(times) < (max(budget, _LONG) if len(times) < 2 else budget):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def median_and_slowest(
    fits: str, peer: str, ours: np.ndarray, theirs: np.ndarray, goals: tuple[float, float]
) -> Iterator[Race]:
    order = np.argsort(ours / theirs)
    for work, at, goal in zip(("median", "slowest"), (len(order) // 2, -1), goals, strict=True):
        yield Race(
            f"the {work} of {fits}, by ratio", peer, ours[order[at]], theirs[order[at]], goal
        )


def shown(duration: float) -> str:
    return f"{duration:.3g} s" if duration >= 1 else f"{1e3 * duration:.3g} ms"


def two_axes(n: int) -> pd.DataFrame:
    rng = np.random.default_rng(n)
    x1, x2 = rng.uniform(0, 10, (2, n))
    y = np.sqrt((12 + x1) ** 2 - (1.8 * x2 - 8) ** 2) + rng.standard_normal(n)
    return pd.DataFrame({"y": y, "x1": x1, "x2": x2})


@lru_cache(maxsize=1)
def simulated(n: int) -> pd.DataFrame:
    rng, data = np.random.default_rng(n + 1), two_axes(n)
    data["x3"], data["x4"] = rng.uniform(0, 10, (2, n))
    covariates = rng.standard_normal((9, n))
    data[[f"z{i}" for i in range(1, 10)]] = covariates.T
    data["sex"], data["site"] = rng.choice(["F", "M"], n), rng.integers(max(n // 100, 20), size=n)
    a, b, c, d = 5 + 2 * data.x1, 8 + 1.5 * data.x2, data.x3 - 4, 0.6 * data.x4 - 2
    root = np.sqrt(a * a + b * b + 0.6 * a * b - c * c - d * d - 0.8 * c * d)
    outer = 0.2 * covariates.sum(axis=0) + (data.sex == "M") - 0.5
    return data.assign(wide=root + outer + rng.standard_normal(n))


@lru_cache(maxsize=1)
def cohort(n: int) -> pd.DataFrame:
    """One U in ``x`` behind four outcomes, and a survey design of 30 strata with two PSUs each."""
    rng = np.random.default_rng(n)
    x, z, psu = rng.uniform(0, 10, n), rng.standard_normal(n), rng.integers(60, size=n)
    mean = np.hypot(1, 0.8 * x - 4) + 0.3 * z
    risk = 0.6 * mean - 2
    times, ends = rng.exponential(np.exp(-risk)), rng.uniform(0.5, 3, n)
    outcomes = {
        "y": mean + rng.standard_normal(n),
        "dead": 1 * (rng.logistic(size=n) < risk),
        "visits": rng.poisson(np.exp(risk)),
        "years": np.minimum(times, ends),
        "event": 1 * (times <= ends),
    }
    design = {"w": rng.lognormal(0, 0.5, n), "stratum": psu // 2, "psu": psu}
    return pd.DataFrame({"x": x, "z": z, "g": rng.integers(2, size=n), **outcomes, **design})


def u_model(family: str, data: pd.DataFrame, terms: str = U, **options: object) -> md.MDVLM:
    if family == "gaussian":
        return md.mdvlm(f"y ~ 1 + {terms}", data, **options)
    if family == "cox":
        return md.phreg(f"years ~ {terms}", data, status="event", **options)
    outcome = {"binomial": "dead", "poisson": "visits"}[family]
    return md.glm(f"{outcome} ~ {terms}", data, family=family, **options)
