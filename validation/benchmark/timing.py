"""Timing, and the simulated data that is timed."""

import time
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd

TWO_AXES = "y ~ real(x1) + imag(x2)"
COVARIATES = " + ".join([*(f"z{i}" for i in range(1, 10)), "sex"])
FOUR_AXES = f"wide ~ real(x1) + real(x2) + imag(x3) + imag(x4) + {COVARIATES}"
TRUTH = {
    TWO_AXES: np.array([12, 1, -8, 1.8]),
    FOUR_AXES: np.array([5, 2, 8, 1.5, -4, 1, -2, 0.6, 0.3, 0.4, 1, *[0.2] * 9]),
}


def seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The least of at least two runs, and of as many more as fit the budget."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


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
