"""The three scenarios of the author's first paper, on the grid 1..10 by 1..10 with noise SD 1."""

import numpy as np
import pandas as pd
from numpy.random import Generator

import mdstats as md
from validation.pages import markdown

MODELS = {
    "OLS": ("x1 + x2", "estimate"),
    "MDVLM, correlation 0": ("real(x1) + real(x2)", 0),
    "MDVLM, estimated": ("real(x1) + real(x2)", "estimate"),
    "quadratic": ("x1 + I(x1**2) + x2 + I(x2**2)", "estimate"),
    "spline": ("cr(x1, 4, constraints='center') + cr(x2, 4, constraints='center')", "estimate"),
}


def _random_axes(data: pd.DataFrame, rng: Generator) -> pd.Series:
    a, b = (rng.uniform(-5, 5) + rng.uniform(-5, 5) * data[name] for name in ("x1", "x2"))
    return np.sqrt(a * a + b * b + 2 * rng.uniform(0, 1) * a * b)


MEANS = {
    "x1 + x2": lambda data, rng: data.x1 + data.x2,
    "sqrt(x1^2 + x2^2)": lambda data, rng: np.hypot(data.x1, data.x2),
    "two random correlated axes": _random_axes,
}


def scores(mean: str, rng: Generator) -> dict[str, float]:
    """Each model's RMSE about the true mean, and its AIC."""
    data = pd.DataFrame({"x1": np.arange(100) // 10 + 1.0, "x2": np.arange(100) % 10 + 1.0})
    truth = MEANS[mean](data, rng)
    data["y"] = truth + rng.standard_normal(len(data))
    found = {}
    for name, (terms, corr) in MODELS.items():
        fit = md.mdvlm(f"y ~ {terms}", data, corr=corr).fit()
        found[f"RMSE {name}"] = float(np.sqrt(np.mean((fit.fittedvalues - truth) ** 2)))
        found[f"AIC {name}"] = fit.aic
    return found


def section(samples: int) -> str:
    rows = []
    for seed, mean in enumerate(MEANS):
        rng = np.random.default_rng(seed)
        found = pd.DataFrame([scores(mean, rng) for _ in range(samples)]).mean()
        rows.append(
            (mean, *(f"{found[f'RMSE {m}']:.3f} / {found[f'AIC {m}']:.1f}" for m in MODELS))
        )
    method = (
        "`x1` and `x2` are on the grid 1 to 10, and the noise has SD 1. Each cell is the mean RMSE "
        f"about the true mean, and the mean AIC, over {samples:,} samples."
    )
    return "\n\n".join(
        ["## The first paper's scenarios", method, markdown(("True mean", *MODELS), rows)]
    )
