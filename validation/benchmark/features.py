"""Every public feature at each size, and the plain fit beside more peers."""

import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from io import BytesIO

import lmfit
import matplotlib
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from matplotlib import pyplot
from statsmodels.base.model import GenericLikelihoodModel

import mdstats as md
from validation.benchmark.targets import by_scipy, fit_to_errors
from validation.benchmark.timing import (
    LARGE,
    SURVEY,
    TRUTH,
    TWO_AXES,
    U,
    cohort,
    seconds,
    shown,
    simulated,
    two_axes,
    u_model,
)
from validation.pages import markdown
from validation.peers import HandWritten

SIZES = (2000, 20_000, LARGE)
_TWO_REAL = "y ~ real(x1) + real(x2)"
Work = Callable[[], object]


def _frames() -> dict[str, Callable[[], pd.DataFrame]]:
    concrete = md.datasets.concrete()
    columns = {"y": "compressive_strength", "x1": "cement", "x2": "age", "x3": "water"}
    real = pd.DataFrame({name: concrete[own] for name, own in columns.items()})
    frames = {f"{n:,} rows": partial(simulated, n) for n in SIZES}
    return frames | {"concrete, 1,030 rows": lambda: real.assign(site=real.index % 30)}


def _from_arrays(data: pd.DataFrame) -> md.MDVLM:
    return md.MDVLM(data.y.to_numpy(), real=[data.x1.to_numpy()], imag=[data.x2.to_numpy()])


def _drawn(plot: Work) -> None:
    figure = plot()
    figure.savefig(BytesIO(), format="png")
    pyplot.close(figure)


def _saved_and_loaded(fit: md.MDVLMResults) -> None:
    file = BytesIO()
    fit.save(file)
    md.load(file.getvalue())


def _features(data: pd.DataFrame, build: Callable[[], md.MDVLM]) -> dict[str, Work]:
    fit, line = build().fit(), md.ols("y ~ x1 + x2", data).fit()
    groups = data.site.to_numpy()
    return {
        "fit, to standard errors": lambda: build().fit().bse,
        "fit and `summary`": lambda: str(build().fit().summary()),
        "HC3 errors": lambda: fit.get_robustcov_results("HC3").bse,
        "cluster errors": lambda: fit.get_robustcov_results("cluster", groups=groups).bse,
        "`predict`": lambda: fit.predict(data),
        "`get_prediction`": lambda: fit.get_prediction(data).summary_frame(),
        "`get_margeff`": fit.get_margeff,
        "`contrast`": lambda: fit.contrast("x2", 7, 3),
        "`get_influence`": fit.get_influence,
        "`wald_test_terms`": fit.wald_test_terms,
        "`shape_test`": lambda: fit.shape_test("x2"),
        "`turning_point`": lambda: fit.turning_point("x2"),
        "profile intervals": lambda: fit.conf_int(method="profile"),
        "`bootstrap`, 20 replicates": lambda: fit.bootstrap(20, progress=False),
        "fit and `profile_corr`": lambda: md.mdvlm(_TWO_REAL, data).fit().profile_corr(),
        "`compare`": lambda: md.compare([fit, line]),
        "`compare_alternatives`": lambda: md.compare_alternatives(fit),
        "`select_axes`, 2 variables": lambda: md.select_axes("y ~ x1 + x2", data, progress=False),
        "`save` and `load`": lambda: _saved_and_loaded(fit),
        "`plot`": lambda: _drawn(lambda: fit.plot("x2")),
        "`plot_contour`": lambda: _drawn(lambda: fit.plot_contour("x1", "x2")),
        "`plot_diagnostics`": lambda: _drawn(fit.plot_diagnostics),
    }


def _by_size(times: Callable[[pd.DataFrame], dict[str, str]], label: str) -> str:
    table = pd.DataFrame({name: times(frame()) for name, frame in _frames().items()})
    return markdown((label, *table.columns), table.dropna(how="all").fillna("").itertuples())


def features() -> str:
    matplotlib.use("Agg")

    def times(data: pd.DataFrame) -> dict[str, str]:
        builders = partial(md.mdvlm, TWO_AXES, data), partial(_from_arrays, data)
        formula, arrays = (_features(data, build) for build in builders)
        return {
            name: " / ".join(shown(seconds(each[name], 0.1)) for each in (formula, arrays))
            for name in formula
        }

    return _by_size(times, "Formula / arrays")


def _u_features(family: str, data: pd.DataFrame) -> dict[str, Work]:
    fit, line = (u_model(family, data, terms).fit() for terms in (U, "x + z"))
    groups = u_model(family, data, "real(1) + real(x + C(g)) + C(g) + z").fit()
    works: dict[str, Work] = {
        "fit, to standard errors": lambda: u_model(family, data).fit().bse,
        "the same, a cap": lambda: u_model(family, flipped, "imag(1) + imag(x) + z").fit().bse,
        "the same, lopsided": lambda: u_model(family, data, f"{U} + x").fit().bse,
        "the same, a survey": lambda: u_model(family, data, prob_weights="w").fit(**SURVEY).bse,
        "fit and `summary`": lambda: str(u_model(family, data).fit().summary()),
        "`get_prediction`": lambda: fit.get_prediction(data).summary_frame(),
        "`curve`, against a value": lambda: fit.curve("x", ref=5),
        "`nonlinearity_test`": lambda: fit.nonlinearity_test("x"),
        "`turning_point`": lambda: fit.turning_point("x"),
        "`turning_point`, by group": lambda: groups.turning_point("x", by="g"),
        "`compare_lr_test`": lambda: fit.compare_lr_test(line),
        "`report`": lambda: str(fit.report("x")),
        "`pool` of 3 fits, and its `curve`": lambda: md.pool(imputed).curve("x", ref=5),
        "`plot`, against a value": lambda: _drawn(lambda: fit.plot("x", ref=5)),
    }
    imputed = [u_model(family, data.assign(x=data.x + shift)).fit() for shift in (0, 0.01, 0.02)]
    flipped = data.assign(y=-data.y, dead=1 - data.dead, years=1 / data.years, event=1)
    if family == "cox":
        works["`predict_survival`, 5 times"] = lambda: fit.predict_survival(
            data, [0.2, 0.5, 1, 1.5, 2]
        )
        works["`proportionality_test`"] = fit.proportionality_test
    return works


def u_features() -> str:
    matplotlib.use("Agg")
    columns = {}
    for n in SIZES:
        families = [_u_features(family, cohort(n)) for family in ("gaussian", "binomial", "cox")]
        columns[f"{n:,} rows"] = {
            name: " / ".join(shown(seconds(each[name], 0.05)) for each in families if name in each)
            for name in families[-1]
        }
    return markdown(
        ("Least squares / logistic / Cox", *columns), pd.DataFrame(columns).itertuples()
    )


def _by_generic_likelihood(data: pd.DataFrame) -> object:
    peer = HandWritten(TWO_AXES, data)

    def loglike(params: np.ndarray) -> float:
        return -0.5 * len(data) * np.log(np.square(peer.residuals(params)).mean())

    model = GenericLikelihoodModel(peer.y, np.hstack(peer.axes), loglike=loglike)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about its own df_resid
        return model.fit(0.95 * TRUTH[TWO_AXES], maxiter=2000, disp=False).bse


def _by_lmfit(data: pd.DataFrame) -> object:
    peer = HandWritten(TWO_AXES, data)
    start = lmfit.create_params(**dict(zip("abcd", 0.95 * TRUTH[TWO_AXES], strict=True)))
    return lmfit.minimize(lambda p: peer.residuals(np.array([*p.valuesdict().values()])), start)


def peers() -> str:
    works: dict[str, Callable[[pd.DataFrame], object]] = {
        "mdstats, no start": partial(fit_to_errors, TWO_AXES),
        "SciPy `lm`": lambda data: by_scipy(TWO_AXES, data, "lm"),
        "SciPy `lm`, columns already built": lambda data: built.solve(0.95 * TRUTH[TWO_AXES], "lm"),
        "SciPy `trf`": lambda data: by_scipy(TWO_AXES, data, "trf"),
        "lmfit": _by_lmfit,
        "`GenericLikelihoodModel`": _by_generic_likelihood,
        "`md.ols`, a line": lambda data: md.ols("y ~ x1 + x2", data).fit().bse,
        "`smf.ols`, a line": lambda data: smf.ols("y ~ x1 + x2", data).fit().bse,
    }
    columns = []
    sizes = 100, 10_000, LARGE
    for n in sizes:
        data = simulated(n)
        built = HandWritten(TWO_AXES, data)
        columns.append([shown(seconds(partial(work, data), 0.3)) for work in works.values()])
    return markdown(("Fit", *(f"{n:,} rows" for n in sizes)), zip(works, *columns, strict=True))


def interactive() -> str:
    data = simulated(5000)
    fit = md.mdvlm("wide ~ real(x1) + real(x2) + imag(x3) + imag(x4) + z1", data).fit()
    formula = "wide ~ x1 + x2 + x3 + x4 + z1"
    works: dict[str, Work] = {
        "profile intervals": lambda: fit.conf_int(method="profile"),
        "`turning_point`": lambda: fit.turning_point("x3"),
        "`compare_alternatives`": lambda: md.compare_alternatives(fit),
        "`select_axes`": lambda: md.select_axes(formula, data, progress=False),
    }
    return markdown(
        ("Work", "Time"), ((name, shown(seconds(work))) for name, work in works.items())
    )


def scaling() -> str:
    rows = []
    for n in (LARGE // 10, LARGE, 10 * LARGE):
        builders = {
            "two axes": partial(md.mdvlm, TWO_AXES, two_axes(n)),
            "logistic U": partial(u_model, "binomial", cohort(n)),
            "Cox U": partial(u_model, "cox", cohort(n)),
        }
        rows += [(name, f"{n:,}", *_cost(build, n)) for name, build in builders.items()]
    rows.sort(key=lambda row: row[0], reverse=True)
    return markdown(("Fit", "Rows", "Time", "Per row", "Peak memory", "Per row"), rows)


def _cost(build: Callable[[], md.MDVLM], n: int) -> tuple[str, ...]:
    tracemalloc.start()
    build().fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Second, so that no size alone pays for the machine's first touch of its memory.
    duration = seconds(lambda: build().fit().bse)
    memory = f"{peak / 1e6:.0f} MB", f"{peak / n:.0f} bytes"
    return shown(duration), f"{1e9 * duration / n:.0f} ns", *memory
