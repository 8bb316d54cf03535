"""How often the intervals of a limiting curve's own parameters hold the truth."""

import numpy as np
import pandas as pd

from validation.calibration import populations
from validation.pages import markdown

_ROWS, _VERTEX = 1000, 26.0
_SIZES = {"gaussian": 17.0, "binomial": 2.0, "poisson": 1.0, "cox": 1.2}  # of the noise, roughly
# The terms of the formula, and the true parameters in units of the family's size.
_SHAPES = {
    "parabola": ("", {"curvature": 0.006}),
    "V": ("", {"slope": 0.1}),
    "two-piece line": (" + x", {"slope below": -0.2, "slope above": 0.07}),
}


def _true_curve(x: np.ndarray, truth: dict[str, float]) -> np.ndarray:
    away = x - _VERTEX
    if "curvature" in truth:
        return truth["curvature"] * away**2
    if "slope" in truth:
        return truth["slope"] * np.abs(away)
    return away * np.where(away < 0, truth["slope below"], truth["slope above"])


def _row(family: str, shape: str, uneven: bool, samples: int) -> list[object]:
    rng, (extra, sizes) = np.random.default_rng(0), _SHAPES[shape]
    truth = {name: size * _SIZES[family] for name, size in sizes.items()} | {"vertex": _VERTEX}
    covered = []
    for _ in range(samples):
        x = populations.draw("bmi", _ROWS, rng)
        eta = _true_curve(x, truth) - 1
        data = pd.DataFrame({"x": x, **populations.outcomes(family, eta, rng)})
        if uneven:
            data["y"] = eta + (data.y - eta) * (x / 25) ** 2
        terms = "1 + " * (family == "gaussian") + "real(1) + real(x)" + extra
        table = populations.model(family, terms, data).fit().curve_params
        if truth.keys() <= set(table.index):
            values = pd.Series(truth | ({} if family == "cox" else {"height": -1.0}))
            table = table.loc[values.index]
            covered.append((table.ci_lower <= values) & (values <= table.ci_upper))
    rates = ", ".join(f"{name} {rate:.0%}" for name, rate in pd.DataFrame(covered).mean().items())
    return [family + ", uneven noise" * uneven, shape, len(covered), rates]


def section(samples: int) -> str:
    cases = [("gaussian", True), *((family, False) for family in populations.FAMILIES)]
    rows = [_row(family, shape, uneven, samples) for family, uneven in cases for shape in _SHAPES]
    return (
        "## The parameters of a limiting curve\n\n"
        f"The truth is a parabola, a V or a two-piece line in NHEFS's BMI, on {_ROWS:,} rows. "
        "Among the fits that end as that shape, the table gives how often the 95% intervals of "
        "`curve_params` hold the true values.\n\n"
        + markdown(["Family", "Truth", "Fits", "Coverage"], rows)
    )
