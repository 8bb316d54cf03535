"""The coefficient table: its intervals for the curve's parameters, and its p-values."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import mdstats as md
from validation.calibration.populations import draw, model, outcomes
from validation.pages import markdown

_U, _ARCH = "real(1) + real(x)", "real(1) + imag(x)"
# Each truth is the constant axis, the axis's intercept and slope, and any outer intercept.
_CURVES = {
    "a J, `sqrt(122^2 + (2.6 (x - 10))^2)`": ("gaussian", _U, 500, [122, -26, 2.6]),
    "a weak U": ("gaussian", _U, 500, [120, -216, 8]),
    "an arch": ("gaussian", _ARCH, 500, [135, -90, 3]),
    "a U, with an intercept": ("gaussian", f"1 + {_U}", 500, [10, -78, 3, 110]),
    "a weak, round U, with an intercept": ("gaussian", f"1 + {_U}", 500, [100, -130, 5, 20]),
    "a V, with an intercept": ("gaussian", f"1 + {_U}", 500, [0, -52, 2, 120]),
    "a weak, round logistic U": ("binomial", _U, 500, [12, -15.6, 0.6, -13]),
    "a logistic U": ("binomial", _U, 1000, [0.6, -5.2, 0.2, -2]),
    "a Poisson U": ("poisson", _U, 1000, [0.3, -2.6, 0.1, 0]),
    "a Cox U": ("cox", _U, 1000, [0.5, -3.9, 0.15]),
}
_NULLS = {
    "no association": ("gaussian", _U, False),
    "no association, SD proportional to `x`": ("gaussian", _U, True),
    "no association, an arch": ("gaussian", _ARCH, False),
    "no association, lopsided": ("gaussian", f"1 + {_U} + x", False),
    "no association, logistic": ("binomial", _U, False),
    "no association, Cox": ("cox", _U, False),
}


def _fits(
    family: str, terms: str, n: int, eta: Callable, samples: int, uneven: bool = False
) -> list[md.MDVLMResults]:
    rng, fits = np.random.default_rng(11), []
    for _ in range(samples):
        x = draw("bmi", n, rng)
        data = pd.DataFrame({"x": x, **outcomes(family, eta(x), rng)})
        if uneven:
            data["y"] = eta(x) + (data.y - eta(x)) * x / x.mean()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "separation")
            fits.append(model(family, terms, data).fit())
    return fits


def _coverage(family: str, terms: str, n: int, truth: list[float], samples: int) -> list[str]:
    sign = -1 if "imag" in terms else 1

    def eta(x: np.ndarray) -> np.ndarray:
        return np.sqrt(truth[0] ** 2 + sign * (truth[1] + truth[2] * x) ** 2) + sum(truth[3:])

    fits, shown = _fits(family, terms, n, eta, samples), []
    for method in (None, "wald"):
        ends = np.array([fit.conf_int(method=method) for fit in fits])
        covered = ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean(axis=0)
        shown.append(", ".join(f"{100 * share:.1f}" for share in covered))
    return [*shown, f"{np.mean([fit.status != 'interior' for fit in fits]):.0%}"]


def _rejections(family: str, terms: str, uneven: bool, samples: int) -> str:
    level = 125.0 * (family == "gaussian")
    fits = _fits(family, terms, 500, lambda x: level + 0 * x, samples, uneven)
    rejected = pd.DataFrame([fit.pvalues < 0.05 for fit in fits]).filter(regex="2.Int|imag|x$")
    return ", ".join(f"`{name}` {share:.1%}" for name, share in rejected.mean().items())


def section(samples: int) -> str:
    covered = [(name, each[2], *_coverage(*each, samples)) for name, each in _CURVES.items()]
    rejected = [(name, _rejections(*each, samples)) for name, each in _NULLS.items()]
    lines = _fits("gaussian", _U, 500, lambda x: 115 + 0.4 * x, samples)
    found = np.mean([[fit.pvalues["real2.x"] < 0.05, fit.f_pvalue < 0.05] for fit in lines], axis=0)
    rejected.append(("a line", f"`real2.x` {found[0]:.1%}, and the F test {found[1]:.1%}"))
    return "\n\n".join(
        [
            "## The coefficient table",
            "`x` is NHEFS's BMI. Coverage is in percent, for the constant axis, the axis's "
            "intercept and slope,\nand any outer intercept. A Wald interval that does not exist "
            "is a miss.",
            markdown(("Truth", "n", "Default", "Wald", "On an edge"), covered),
            markdown(("Truth, at n = 500", "p-values under 0.05"), rejected),
        ]
    )
