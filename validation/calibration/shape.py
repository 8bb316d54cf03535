"""Turning points, the shape test and the test of non-linearity, beside the usual methods."""

import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator

from mdstats.inference.curve import Curve
from mdstats.inference.level_interval import level_interval
from validation.calibration.curves import Scenario
from validation.pages import markdown

_ROOT, _QUADRATIC = "real(1) + real(x)", "x + I(x**2)"
_OTHER_FAMILIES = ("binomial", "poisson", "cox")
_COLUMNS = ("True curve", "Family", "n", "R²")

TURNS = [
    *(Scenario(curve, 1000, 0.08) for curve in ("hook", "lopsided", "V", "well")),
    *(Scenario(curve, 5000, 0.15) for curve in ("V", "one level tail")),
    Scenario("BMI", 2000, 0.03),
    Scenario("spline of age", 1500, 0.04),
    *(Scenario("lopsided", 2000, 0.08, twist=t) for t in ("uneven noise", "confounder", "survey")),
    *(Scenario("hook", 2000, 0.08, family) for family in _OTHER_FAMILIES),
]
NOT_US = [
    *(Scenario(curve, 500, 0.2) for curve in ("flat, then rising", "falling, then flat", "decay")),
    Scenario("flat", 10_000, 0.0, twist="confounder"),
    Scenario("line", 1000, 0.3, twist="miscoded"),
    Scenario("flat, then rising", 2000, 0.1, twist="survey"),
    *(Scenario("flat, then rising", 1000, 0.1, family) for family in _OTHER_FAMILIES),
]
US = [
    Scenario("parabola", 500, 0.04),
    Scenario("hook", 500, 0.08),
    Scenario("hook", 1000, 0.04, "binomial"),
]
LINES = [
    *(Scenario("line", 1000, 0.1, twist=t) for t in ("uneven noise", "confounder", "survey")),
    *(Scenario("line", 1000, 0.1, family) for family in _OTHER_FAMILIES),
    Scenario("parabola", 500, 0.02),
]
GROUPS = [
    Scenario("lopsided", 2000, 0.08, moved=1.0),
    Scenario("V", 2000, 0.08, "binomial", "survey"),
    Scenario("V", 2000, 0.15, shift=1.5),
]


def turns(scenario: Scenario, rng: Generator) -> list[float]:
    """Whether each interval covers, and its width: the default, the model's and a spline's."""
    data = scenario.draw(rng)
    point = scenario.fit(_ROOT, data).turning_point("x")
    low, *knots, high = np.quantile(data.x, [0.05, 0.35, 0.65, 0.95]).tolist()
    terms = f"cr(x, knots={knots}, lower_bound={low}, upper_bound={high}, constraints='center')"
    spline = Curve(scenario.fit(terms, data)._fit, "x")
    minima = [turn for turn in spline.turns() if turn[1] == "minimum"]
    by_spline = (-np.inf, np.inf)
    if minima:
        by_spline = level_interval(spline, spline.deepest(minima)[0], 0.05)
    intervals = point.conf_int, point.model_conf_int, by_spline
    return [x for low, high in intervals for x in (low <= scenario.turn <= high, high - low)]


def verdicts(scenario: Scenario, rng: Generator) -> list[float]:
    """Whether a U or an inverted U is declared: by us, by two plain lines, by Lind and Mehlum."""
    data = scenario.draw(rng)
    quadratic = scenario.fit(_QUADRATIC, data)
    vertex = -quadratic.params["x"] / (2 * quadratic.params["I(x ** 2)"])
    split = np.clip(vertex, *np.quantile(data.x, [0.05, 0.9]))
    data = data.assign(left=np.minimum(data.x - split, 0), right=np.maximum(data.x - split, 0))
    lines = scenario.fit("left + right + I(right > 0)", data)
    names = ["left", "right"]
    opposed = lines.params[names].prod() < 0 and lines.pvalues[names].max() < 0.05
    ends = pd.DataFrame(0.0, range(2), quadratic.params.index)
    ends["x"], ends["I(x ** 2)"] = 1.0, [2 * data.x.min(), 2 * data.x.max()]
    slopes = quadratic.t_test(ends.to_numpy())
    at_ends = slopes.effect.prod() < 0 and slopes.pvalue.max() < 0.1
    return ["U" in quadratic.shape_test("x").verdict, opposed, at_ends]


def nonlinearity(scenario: Scenario, rng: Generator) -> list[float]:
    return [scenario.fit(_ROOT, scenario.draw(rng)).nonlinearity_test("x").pvalue < 0.05]


def groups(scenario: Scenario, rng: Generator) -> list[float]:
    found = scenario.fit(f"({_QUADRATIC}) * g", scenario.draw(rng)).turning_point("x", by="g")
    low, high = found.differences.loc[0, ["lower", "upper"]]
    return [found.curves_pvalue < 0.05, found.pvalue < 0.05, low <= scenario.shift <= high]


def simulate(
    study: Callable[[Scenario, Generator], list[float]], scenario: Scenario, samples: int
) -> np.ndarray:
    rng = np.random.default_rng(zlib.crc32(repr(scenario).encode()))
    return np.array([study(scenario, rng) for _ in range(samples)], dtype=float)


def _rates(
    study: Callable[[Scenario, Generator], list[float]], scenario: Scenario, samples: int
) -> list[str]:
    return [
        *scenario.cells,
        *(f"{rate:.1%}" for rate in simulate(study, scenario, samples).mean(0)),
    ]


def _turn_row(scenario: Scenario, samples: int) -> list[str]:
    found = simulate(turns, scenario, samples)
    widths = np.quantile(found[:, 1::2], 0.5, axis=0, method="inverted_cdf")
    pairs = zip(found[:, ::2].mean(axis=0), widths, strict=True)
    return [*scenario.cells, *(f"{covered:.1%} ({width:.2f})" for covered, width in pairs)]


def section(samples: int) -> str:
    some = max(samples // 2, 1)
    group_rows = [[*_rates(groups, s, some), f"{s.shift:g}"] for s in GROUPS]
    parts = [
        "## Turning points and shape",
        f"Each row has {some:,} samples. The exposure is `10 Beta(2, 3)`, or NHEFS's BMI or age, "
        "and the noise is NHEFS's blood-pressure residuals. The curves are in "
        "`validation/calibration/curves.py`. The confounder has a correlation of 0.87 with the "
        "exposure and a convex effect, and is entered as a line. A survey has 60 PSUs in 30 strata "
        "and uneven weights.",
        "### Coverage (median width) of 95% intervals for the turn",
        markdown(
            (*_COLUMNS, "Default", '`method="model"`', "Four-knot spline"),
            [_turn_row(scenario, some) for scenario in TURNS],
        ),
        "### How often a U or an inverted U is declared",
        f"Only the last {len(US)} curves are one. The plain two-lines test splits at a quadratic's "
        "vertex. Lind and Mehlum's tests the quadratic's slopes at the two ends.",
        markdown(
            (*_COLUMNS, "`shape_test`", "Two lines", "Lind and Mehlum"),
            [_rates(verdicts, scenario, some) for scenario in NOT_US + US],
        ),
        "### How often `nonlinearity_test` rejects at 5%",
        markdown((*_COLUMNS, "Rejected"), [_rates(nonlinearity, s, some) for s in LINES]),
        "### Two groups",
        "In the first row the groups share a curve, but one has higher exposures.",
        markdown(
            (*_COLUMNS, "Curves differ", "Turns differ", "Difference covered", "True difference"),
            group_rows,
        ),
    ]
    return "\n\n".join(parts)
