"""Lognormal variables, heavy-tailed noise and rare levels, fitted as counts and repeated rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import mdstats as md

FORMULAS = [
    "y ~ real(x + z) + imag(u)",
    "y ~ real(C(g)) + real(x)",
    "y ~ real(x) + imag(u) + z",
    "y ~ real(1) + real(x + z) + C(g)",
    "y ~ real(x) + real(z) + imag(u)",
    "y ~ 1 + real(1) + real(x) + z",
    "y ~ 1 + real(x) + imag(u)",
    "y ~ real(1) + real(x * b) + b",
]


def sample(seed: int) -> pd.DataFrame:
    rng = np.random.RandomState(seed)
    n = rng.choice([150, 500, 1500])
    x, z, u = rng.lognormal(0, 1, n), rng.normal(size=n), rng.uniform(0, 10, n)
    g = rng.choice(list("abcde"), n, p=[0.6, 0.3, 0.06, 0.025, 0.015])
    signal = np.sqrt(100 + rng.uniform(0, 4) * (x - 2) ** 2 - rng.uniform(0, 1) * (u - 5) ** 2)
    y = signal + rng.normal() * (g == "b") + rng.uniform(0.5, 3) * rng.standard_t(2.5, n)
    counts = rng.randint(1, 5, n)
    return pd.DataFrame({"y": y, "x": x, "z": z, "u": u, "g": g, "b": g == "a", "counts": counts})


def disagreements(seeds: range) -> Iterator[tuple[str, float]]:
    """For each sample and formula, how many AIC points the repeated rows' fit is behind."""
    for seed in seeds:
        data = sample(seed)
        repeated = data.loc[data.index.repeat(data.counts)]
        for formula in FORMULAS:
            counted = md.mdvlm(formula, data, freq_weights="counts").fit()
            yield f"seed {seed}: {formula}", md.mdvlm(formula, repeated).fit().aic - counted.aic
