"""Coverage of pooled curves, contrasts and turns, after proper imputation."""

import zlib

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import mdstats as md
from mdstats.inference.splines import natural_spline
from validation.calibration import populations
from validation.pages import markdown

_IMPUTATIONS, _TURN, _VALUES, _REF = 5, 26.0, np.array([20.0, 23.0, 30.0, 35.0]), 25.0
_TURN_COST = 5  # the turn is found in one sample of this many
# The family, what is missing, the rows, and the size of the predictor.
SCENARIOS = [
    ("gaussian", "z", 400, 15.0),
    ("gaussian", "y", 400, 15.0),
    ("binomial", "x", 1000, 1.0),
    ("poisson", "z", 600, 0.6),
    ("cox", "z", 600, 0.7),
]


def _curve(x: np.ndarray) -> np.ndarray:
    return np.hypot(1, 0.3 * (x - _TURN)) - 2


def _by_regression(data: pd.DataFrame, name: str, family: str, rng: Generator) -> np.ndarray:
    """A draw from the posterior of a normal regression on the rest, with a spline in x."""
    x, target = data.x.to_numpy(), data[name].to_numpy()
    known, others = ~np.isnan(target), [data.z if name == "y" else data.y]
    if family == "cox":
        others = [data.status, data.y**1.5]  # with the cumulative hazard
    elif family == "poisson":
        others = [np.log1p(data.y), data.y]
    spline = natural_spline(x, np.quantile(x, np.linspace(0.03, 0.97, 7)))
    design = np.column_stack([np.ones(len(x)), *spline, *others])
    q, r = np.linalg.qr(design[known])
    effects = q.T @ target[known]
    sd = np.sqrt(((target[known] - q @ effects) ** 2).sum() / rng.chisquare(len(q) - len(r)))
    coefs = np.linalg.solve(r, effects + sd * rng.normal(size=len(r)))
    return np.where(known, target, design @ coefs + sd * rng.normal(size=len(x)))


def _by_donors(data: pd.DataFrame, name: str, family: str, rng: Generator) -> np.ndarray:
    """The approximate Bayesian bootstrap, among rows with the same outcome and fifth of z."""
    values = data[name].to_numpy().copy()
    for rows in data.groupby([data.y, pd.qcut(data.z, 5, labels=False)]).indices.values():
        gaps = np.isnan(values[rows])
        donors = rng.choice(values[rows[~gaps]], (~gaps).sum())
        values[rows[gaps]] = rng.choice(donors, gaps.sum())
    return values


def covered(scenario: tuple[str, str, int, float], index: int, turn: bool) -> dict[str, float]:
    family, missing, n, size = scenario
    rng = np.random.default_rng([zlib.crc32(str(scenario).encode()), index])
    x, z = populations.draw("bmi", n, rng), rng.normal(size=n)
    eta = size * (_curve(x) + 0.5 * z)
    data = pd.DataFrame({"x": x, "z": z, **populations.outcomes(family, eta, rng)})
    cause = data.z if missing == "y" else data.y
    data.loc[rng.random(n) < expit(2 * cause.rank(pct=True) - 1.9), missing] = np.nan
    impute = _by_donors if missing == "x" else _by_regression
    sets = [
        data.assign(**{missing: impute(data, missing, family, rng)}) for _ in range(_IMPUTATIONS)
    ]
    terms = "1 + " * (family != "cox") + "real(1) + real(x) + z"
    pooled = md.pool(populations.model(family, terms, each).fit() for each in sets)
    scale = np.asarray if family == "gaussian" else np.exp

    def share(table: pd.DataFrame, truth: object) -> float:
        return float(((table.lower <= truth) & (truth <= table.upper)).mean())

    rises = size * (_curve(_VALUES) - _curve(np.array([[_REF], [_TURN]])))
    contrast = pooled.contrast("z", 1, 0, ratio=family != "gaussian").summary_frame()
    found = {
        "Curve against 25": share(pooled.curve("x", _VALUES, _REF), scale(rises[0])),
        "Contrast in z": share(contrast, scale(size / 2)),
    }
    if family != "cox":
        mean = (expit if family == "binomial" else scale)(size * _curve(_VALUES))
        found["Mean"] = share(pooled.curve("x", _VALUES, at={"z": 0}), mean)
    if turn:
        point = pooled.turning_point("x")
        found["Turn"] = point.conf_int[0] <= _TURN <= point.conf_int[1]
        found["Turn, by the model"] = point.model_conf_int[0] <= _TURN <= point.model_conf_int[1]
        if point.inside:
            found["Curve against the turn"] = share(
                pooled.curve("x", _VALUES, "turn"), scale(rises[1])
            )
    return found


def section(samples: int) -> str:
    samples = max(2 * samples // 3, 1)  # each takes several fits
    found = {
        f"{each[0]}, n = {each[2]:,}, {each[1]} missing": pd.DataFrame(
            [covered(each, index, index % _TURN_COST == 0) for index in range(samples)], dtype=float
        ).mean()
        for each in SCENARIOS
    }
    table = pd.DataFrame(found).T
    cells = table.map(lambda share: "has none" if np.isnan(share) else f"{100 * share:.1f}")
    return (
        "## Pooled imputations: coverage of 95% intervals\n\n"
        "The truth is a U in NHEFS's body mass index `x`, plus a line in a normal `z`. Some 30% of "
        f"one variable is missing at random, and is imputed {_IMPUTATIONS} times: `x` by the "
        "approximate Bayesian bootstrap, and the others by Bayesian regression with a spline in "
        f"`x`. Each row has {samples:,} samples, and its turn's columns one in {_TURN_COST} of "
        "them. Curves are averaged over four values of `x`."
        f"\n\n{markdown(['Scenario', *table.columns], cells.itertuples())}"
    )
