"""The speed goals, each as a ratio to a peer."""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import statsmodels.formula.api as smf

import mdstats as md
from validation.benchmark import outcomes
from validation.benchmark.timing import (
    FOUR_AXES,
    LARGE,
    TRUTH,
    TWO_AXES,
    Race,
    U,
    cohort,
    median_and_slowest,
    seconds,
    shown,
    simulated,
)
from validation.optimum.cases import ordinary
from validation.pages import markdown
from validation.peers import HandWritten, split_formula


def _ratio(value: float) -> str:
    return f"{1 / value:.3g}x faster" if value < 1 else f"{value:.3g}x its time"


def fit_to_errors(formula: str, data: object, **options: object) -> object:
    return md.mdvlm(formula, data, **options).fit().bse


def by_scipy(formula: str, data: object, method: str) -> object:
    """From within 5% of the true parameters."""
    peer = HandWritten(formula, data)
    return peer.standard_errors(peer.solve(0.95 * TRUTH[formula], method))


def _large_fits() -> Iterator[Race]:
    for work, formula, data, goal in (
        ("2 axes", TWO_AXES, simulated(LARGE), 1 / 3),
        ("4 axes and 10 covariates", FOUR_AXES, simulated(LARGE), 1 / 3),
        ("a U and a covariate", f"y ~ {U}", cohort(LARGE), 1 / 5),
    ):
        ours = seconds(partial(fit_to_errors, formula, data))
        theirs = min(seconds(partial(by_scipy, formula, data, method)) for method in ("lm", "trf"))
        yield Race(f"1e6 rows, {work}", "patsy and SciPy, good start", ours, theirs, goal)


def _ordinary_fits() -> Iterator[Race]:
    ours, raised, linear, theirs = np.transpose([_time_case(case) for case in ordinary()])
    yield Race("all 120 ordinary fits", "SciPy, ten starts", ours.sum(), theirs.sum(), 0.1)
    yield from median_and_slowest("those", "`smf.ols`", ours, linear, (3, 100))
    yield from median_and_slowest("those with `1 +`", "`smf.ols`", raised, linear, (4, 100))


def _time_case(case) -> tuple[float, ...]:
    _, axes, outside = split_formula(case.formula)
    line = f"y ~ {' + '.join([terms for _, terms in axes] + outside)}"
    raised = case.formula.replace("~", "~ 1 +")
    return (
        seconds(lambda: fit_to_errors(case.formula, case.data, corr=case.corr), 0.03),
        seconds(lambda: fit_to_errors(raised, case.data, corr=case.corr), 0.03),
        seconds(lambda: smf.ols(line, case.data).fit().bse, 0.03),
        timeit(lambda: HandWritten(case.formula, case.data, case.corr).best_of(10), number=1),
    )


def _bootstrap() -> Iterator[Race]:
    data = simulated(1000)
    fit, peer = md.mdvlm(TWO_AXES, data).fit(), HandWritten(TWO_AXES, data)
    y, axes, outer, start = peer.y, peer.axes, peer.outer, fit.params.to_numpy()

    def loop() -> None:
        for rows in np.random.default_rng(0).integers(1000, size=(2000, 1000)):
            peer.y, peer.axes, peer.outer = y[rows], [axis[rows] for axis in axes], outer
            peer.solve(start, "lm")

    ours = seconds(lambda: fit.bootstrap(2000, progress=False))
    work = "2,000 bootstrap replicates, 1,000 rows"
    yield Race(work, "warm-started SciPy loop", ours, seconds(loop), 1 / 3)


def _bootstrap_at_the_parabola() -> Iterator[Race]:
    data = cohort(1000)
    noise = np.random.default_rng(0).standard_normal(1000)
    data = data.assign(y=10 + np.abs(data.x - 5) ** 2.3 / 4 + noise)
    fits = [md.mdvlm(f"y ~ {level}real(1) + real(x)", data).fit() for level in ("1 + ", "")]
    assert fits[0].status == "limit"
    ours, theirs = (seconds(partial(fit.bootstrap, 2000, progress=False)) for fit in fits)
    yield Race("the same, at the parabola", "mdstats without `1 +`", ours, theirs, 2)


def _after_fitting() -> Iterator[Race]:
    data = simulated(LARGE)
    fits = md.mdvlm(TWO_AXES, data).fit(), smf.ols("y ~ x1 + x2", data).fit()
    groups = data.site.to_numpy()
    works: dict[str, Callable] = {
        "`predict`": lambda fit: fit.predict(data),
        "`get_prediction`": lambda fit: fit.get_prediction(data).summary_frame(),
        "HC3 errors": lambda fit: fit.model.fit(cov_type="HC3").bse,
        "cluster errors": lambda fit: (
            fit.model.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse
        ),
    }
    for work, run in works.items():
        ours, theirs = (seconds(partial(run, fit)) for fit in fits)
        yield Race(f"{work}, 1e6 rows", "statsmodels' OLS", ours, theirs, 2)
    # statsmodels has marginal effects for GLM, but not for OLS.
    ours, theirs = (
        seconds(fit.get_margeff) for fit in (fits[0], smf.glm("y ~ x1 + x2", data).fit())
    )
    yield Race("marginal effects, 1e6 rows", "statsmodels' Gaussian GLM", ours, theirs, 2)


def _importing() -> Iterator[Race]:
    compileall.compile_dir(Path(md.__file__).parent, quiet=1)  # as pip does when it installs
    runs = [
        partial(subprocess.check_call, [sys.executable, "-c", f"import {module}"])
        for module in ("mdstats", "statsmodels.formula.api")
    ]
    ours, theirs = np.min([[timeit(run, number=1) for run in runs] for _ in range(8)], axis=0)
    yield Race("`import mdstats`", "`import statsmodels.formula.api`", ours, theirs, 1.1)


def table() -> str:
    bootstraps = _bootstrap, _bootstrap_at_the_parabola
    groups = _large_fits, _after_fitting, _ordinary_fits, *bootstraps, *outcomes.RACES, _importing
    rows = (
        (
            race.work,
            shown(race.ours),
            race.peer,
            shown(race.theirs),
            _ratio(race.ours / race.theirs),
            _ratio(race.goal) + (" (**missed**)" if race.ours > race.goal * race.theirs else ""),
        )
        for group in groups
        for race in group()
    )
    return markdown(("Work", "mdstats", "Peer", "Its time", "Ratio", "Goal"), rows)
