"""Data on which a search can go wrong, and a way to switch off each of its stages."""

import numpy as np
import pandas as pd

import mdstats as md
from mdstats.optimize import locate, multistart, relaxation, search, stand_in, vees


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


def fit(formula, seed, n, corr="estimate"):
    if formula.startswith("dead"):
        return md.glm(formula, awkward(seed, n), family="binomial", corr=corr).fit()
    return md.mdvlm(formula, awkward(seed, n), corr=corr).fit()


def _nothing(*args, **kwargs):
    return []


def _unchanged(structure, data, found, *args):
    return found


STAGES = {
    "flipped groups": (locate, "with_groups_flipped", _unchanged),
    "Vs": (search, "crossed", _nothing),
    "Vs among several axes": (vees, "_among_several", _nothing),
    "Vs on all rows": (locate, "_vees_on_all_rows", _nothing),
    "a V made again": (locate, "_is_vee", lambda *args: False),
    "straight parabolas": (multistart, "_among_parabolas", _nothing),
    "perseverance": (locate, "_persevered", lambda data, best: best),
    "more relaxed starts": (relaxation, "_plainly_convex", lambda *args: True),
    "a matched sample": (stand_in, "matched", lambda sample, *args: sample),
    "a second linearisation": (locate, "_MOST_LINEARISATIONS", 1),
    "several contenders": (locate, "_MOST_CONTENDERS", 1),
}
