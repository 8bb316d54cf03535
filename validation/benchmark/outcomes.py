"""The speed goals for binary, count and survival outcomes. Peers fit a spline of three terms."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

from validation.benchmark.timing import (
    LARGE,
    SURVEY,
    Race,
    U,
    cohort,
    median_and_slowest,
    seconds,
    u_model,
)
from validation.optimum.links import LinkCase, link_cases

_FAMILIES = {"binomial": sm.families.Binomial, "poisson": sm.families.Poisson}


def _spline(var: str) -> str:
    return f"cr({var}, df=3, constraints='center')"


def _ours(family: str, data: pd.DataFrame, terms: str = U) -> float:
    return seconds(lambda: u_model(family, data, terms).fit().bse)


def _by_glm(formula: str, data: pd.DataFrame, family: str) -> object:
    return smf.glm(formula, data, family=_FAMILIES[family]()).fit().bse


def _in_r(work: str, data: pd.DataFrame) -> float:
    """By R's own clock, which leaves out starting R and reading the data."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "columns"
        data.to_numpy(float).T.tofile(path)
        script = Path(__file__).with_name("peers.R")
        return float(subprocess.check_output(["Rscript", script, work, path, *data.columns]))


def _large() -> Iterator[Race]:
    data = cohort(LARGE)
    for name, family, outcome in ("logistic", "binomial", "dead"), ("Poisson", "poisson", "visits"):
        theirs = seconds(partial(_by_glm, f"{outcome} ~ {_spline('x')} + z", data, family))
        yield Race(f"{name} U, 1e6 rows", "`smf.glm` with `cr`", _ours(family, data), theirs, 1 / 5)
    theirs = _in_r("cox", data[["years", "event", "x", "z"]])
    yield Race("Cox U, 1e6 rows", "R's `coxph` with `ns`", _ours("cox", data), theirs, 1 / 5)


def _time_case(case: LinkCase) -> tuple[float, float]:
    formula = f"y ~ {_spline('x1')}" + "".join(f" + {v}" for v in ("x2", "z") if v in case.terms)
    return (
        seconds(lambda: case.model().fit().bse, 0.03),
        seconds(partial(_by_glm, formula, case.data, case.family), 0.03),
    )


def _public() -> Iterator[Race]:
    ours, theirs = np.transpose([_time_case(c) for c in link_cases() if c.family in _FAMILIES])
    fits = f"{len(ours)} GLMs of public data"
    yield from median_and_slowest(fits, "`smf.glm` with `cr`", ours, theirs, (2, 50))


def _small() -> Iterator[Race]:
    for n in (2000, 20_000):
        data = cohort(n)
        ours, theirs = _ours("binomial", data, f"{U} + x"), _in_r("segmented", data)
        yield Race(f"lopsided logistic U, {n:,} rows", "R's `segmented`", ours, theirs, 1 / 20)
    data, formula = cohort(2000), f"years ~ {_spline('x')} + z"
    theirs = seconds(lambda: smf.phreg(formula, data, status=data.event, ties="efron").fit().bse)
    yield Race("Cox U, 2,000 rows", "`smf.phreg` with `cr`", _ours("cox", data), theirs, 1 / 10)


def _report() -> Iterator[Race]:
    data = cohort(20_000)
    ours = seconds(lambda: u_model("binomial", data, prob_weights="w").fit(**SURVEY).report("x"))
    work = "logistic U and its `report`, a survey of 20,000 rows"
    yield Race(work, "the same steps in R's `survey`", ours, _in_r("survey", data), 1 / 2)


RACES = _large, _public, _small, _report
