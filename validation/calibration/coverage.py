"""Coverage of the default 95% intervals, where the model is true."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import ndtr

import mdstats as md

Noise = Callable[[pd.DataFrame, Generator], np.ndarray]
_NEW = pd.DataFrame({"x1": [1.0, 5.0, 9.0], "x2": [2.0, 5.0, 8.0]})


def _equal(data: pd.DataFrame, rng: Generator) -> np.ndarray:
    return rng.standard_normal(len(data))


def _unequal(data: pd.DataFrame, rng: Generator) -> np.ndarray:
    return (0.3 + 0.15 * data.x1) * rng.standard_normal(len(data))


def _clustered(data: pd.DataFrame, rng: Generator) -> np.ndarray:
    return np.sqrt(0.5) * (rng.standard_normal(len(data))[data.site] + _equal(data, rng))


@dataclass(frozen=True)
class Scenario:
    formula: str
    params: list[float]
    turn: float  # of x1, at x2 = 5
    noise: Noise = _equal
    options: dict[str, Any] = field(default_factory=dict)


_U = {"formula": "y ~ real(1) + real(x1)", "params": [10, -8, 2], "turn": 4.0}
SCENARIOS = {
    "U": Scenario(**_U),
    "inverted U": Scenario("y ~ real(1) + imag(x1)", [200**0.5, 12, -2], 6.0),
    "mixed axes": Scenario("y ~ real(x2) + imag(x1)", [14, 1, -8, 2], 4.0),
    "estimated correlation": Scenario("y ~ real(x1) + real(x2)", [-9, 2, 2, 1.5, 0.4], 2.6),
    "unequal variance, HC3": Scenario(**_U, noise=_unequal, options={"cov_type": "HC3"}),
    "clusters of 5": Scenario(
        **_U, noise=_clustered, options={"cov_type": "cluster", "cov_kwds": {"groups": "site"}}
    ),
}


def _covers(low: Any, high: Any, truth: Any) -> Any:
    return (low <= truth) & (truth <= high)


def covered(name: str, n: int, rng: Generator) -> dict[str, float]:
    """One sample's hits. A parameter with no interval is NaN, and is not counted."""
    scenario = SCENARIOS[name]
    data = pd.DataFrame(rng.uniform(0, 10, (n, 2)), columns=["x1", "x2"])
    data = data.assign(site=np.arange(n) // 5, y=1.0)
    if scenario.noise is _clustered:
        # Members of a cluster are alike in x1 too, which is when clustering matters.
        latent = np.sqrt(0.5) * (rng.standard_normal(n)[data.site] + rng.standard_normal(n))
        data["x1"] = 10 * ndtr(latent)
    truth = md.mdvlm(scenario.formula, data)
    data["y"] = truth.predict(scenario.params) + scenario.noise(data, rng)
    fit = md.mdvlm(scenario.formula, data).fit(**scenario.options)
    ends = _signed_like(fit, scenario.params)
    hits = _covers(ends[0], ends[1], scenario.params).astype(float).where(fit.bse.notna())
    band = fit.get_prediction(_NEW).summary_frame()
    means = _covers(band.mean_ci_lower, band.mean_ci_upper, truth.predict(scenario.params, _NEW))
    turn = fit.turning_point("x1", at={"x2": 5.0} if "x2" in scenario.formula else None)
    return {
        **{f"parameter {key}": hit for key, hit in hits.items()},
        **{f"mean {row}": float(hit) for row, hit in means.items()},
        "turning point": float(_covers(*turn.conf_int, scenario.turn)),
    }


def _signed_like(fit: md.MDVLMResults, params: list[float]) -> pd.DataFrame:
    """The intervals, with each axis flipped if need be to have the truth's slope."""
    truth = pd.Series(params, fit.params.index)
    slopes = [name for name in truth.index if ".x" in name]
    flips = {name.split(".")[0]: np.sign(truth[name] * fit.params[name]) for name in slopes}
    signs = [np.prod([flips.get(part, 1) for part in name.split(".")]) for name in truth.index]
    return pd.DataFrame(np.sort(fit.conf_int().mul(signs, axis=0)), truth.index)
