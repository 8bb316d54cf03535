"""How often `compare_lr_test` rejects a smaller model that is true."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from validation.calibration import populations
from validation.pages import markdown

_ROWS, _CLUSTERS = 500, 40


class Scenario(NamedTuple):
    family: str
    full: str
    small: str
    twist: str = ""


SCENARIOS = [
    Scenario("gaussian", "1 + real(1) + real(x) + z", "z"),
    Scenario("gaussian", "1 + real(x) + z", "z", "uneven noise"),
    Scenario("gaussian", "1 + real(1) + real(x) + z", "z", "uneven noise"),
    Scenario("gaussian", "real(1) + real(x) + z", "z", "uneven noise"),
    Scenario("gaussian", "real(1) + real(x + u + v) + z", "z"),
    Scenario("gaussian", "1 + real(1) + real(z)", "z"),
    Scenario("gaussian", "x + u + z", "z", "uneven noise, HC1"),
    Scenario("gaussian", "x + I(x**2) + z", "z", "clusters"),
    Scenario("binomial", "real(1) + real(x) + z", "z"),
    Scenario("binomial", "real(1) + real(x) + x + z", "x + z"),
    Scenario("binomial", "real(1) + real(x) + z", "z", "survey"),
    Scenario("binomial", "x + I(x**2) + z", "z", "survey"),
    Scenario("poisson", "x + I(x**2) + z", "z"),
    Scenario("poisson", "real(1) + real(x) + z", "z"),
    Scenario("cox", "real(1) + real(x) + z", "z"),
    Scenario("cox", "imag(1) + imag(z)", "z"),
]


def sample(family: str, twist: str, rng: np.random.Generator) -> pd.DataFrame:
    data = pd.DataFrame({name: populations.draw("bmi", _ROWS, rng) for name in "xuv"})
    data["z"], data["site"] = populations.draw("age", _ROWS, rng), np.arange(_ROWS) % _CLUSTERS
    data["stratum"], data["weight"] = data.site // 2, rng.lognormal(0, 0.7, _ROWS)
    eta = (data.z.to_numpy() - 45) / 30
    if twist in ("clusters", "survey"):
        data["x"] += rng.normal(0, 3, _CLUSTERS)[data.site]
        eta = eta + rng.normal(0, 0.4, _CLUSTERS)[data.site]
    eta = 125 + 15 * eta if family == "gaussian" else eta
    data = data.assign(**populations.outcomes(family, eta, rng))
    if twist.startswith("uneven"):
        data["y"] = eta + (data.y - eta) * (data.x / 25) ** 2
    return data


def pvalue(scenario: Scenario, rng: np.random.Generator) -> float:
    family, full, small, twist = scenario
    data = sample(family, twist, rng)
    weights = {"prob_weights": "weight"} if twist == "survey" else {}
    errors: dict[str, Any] = {
        "uneven noise, HC1": {"cov_type": "HC1"},
        "clusters": {"cov_type": "cluster", "cov_kwds": {"groups": "site"}},
        "survey": {"cov_type": "survey", "cov_kwds": {"strata": "stratum", "psu": "site"}},
    }.get(twist, {})
    fits = [populations.model(family, f, data, **weights).fit(**errors) for f in (full, small)]
    return fits[0].compare_lr_test(fits[1]).pvalue


def section(samples: int) -> str:
    rows = []
    for seed, scenario in enumerate(SCENARIOS):
        rng = np.random.default_rng(seed)
        share = np.mean([pvalue(scenario, rng) < 0.05 for _ in range(samples)])
        family, full, small, twist = scenario
        rows.append((family, f"`{full}`", f"`{small}`", twist, f"{share:.1%}"))
    return (
        "## Nested tests\n\n"
        f"The share of {samples:,} samples of {_ROWS} rows in which `compare_lr_test` rejects the "
        "true, smaller model at 5%. `x`, `u` and `v` are drawn from NHEFS's BMI, and `z` from its "
        "age. Counts are overdispersed. Settings are the defaults, but for the errors named.\n\n"
        + markdown(("Family", "Fit", "Smaller model", "Data and errors", "Rejected"), rows)
    )
