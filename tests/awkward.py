"""Data on which a search can go wrong."""

import numpy as np
import pandas as pd


def awkward(seed, n):
    """Skewed variables, heavy-tailed noise and rare levels, with a random curve in each."""
    rng = np.random.RandomState(seed)
    data = pd.DataFrame({"x": rng.lognormal(0, 0.8, n), "u": rng.uniform(0, 10, n)})
    data["z"], data["g"] = rng.normal(size=n), rng.choice(list("abcd"), n, p=[0.6, 0.3, 0.07, 0.03])
    weights = rng.normal(size=5) * rng.choice([0.1, 1.0], 5)
    parts = [abs(data.x - 1.5), abs(data.u - 4), data.u, data.z**2, data.g == "b"]
    signal = weights @ np.array(parts, dtype=float)
    data["y"] = signal - signal.min() * rng.uniform(0.9, 1.5) + 0.5 * rng.standard_t(3, n)
    data["dead"] = 1.0 * (rng.logistic(size=n) < 1.5 * (signal - signal.mean()) / signal.std() - 2)
    return data
