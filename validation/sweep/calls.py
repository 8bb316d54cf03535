"""Every public method of a model and of its results, with default settings."""

import pickle
from collections.abc import Callable
from functools import cache, partial
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import pyplot

import mdstats as md
from validation.sweep.cases import Case

Calls = dict[str, Callable[[], object]]
_ROUNDING, _STAND_IN = 1e-6, 1e-2  # relative; a limit has only a stand-in for its parameters
PROPERTIES = [
    name
    for name in dir(md.MDVLMResults)
    if isinstance(getattr(md.MDVLMResults, name), property) and not name.startswith("_")
]


def _drawn(plot: Callable[..., Any], *args: Any, **options: Any) -> list[str]:
    """The figure's words."""
    try:
        figure = plot(*args, **options)
        figure.draw_without_rendering()
        return [text.get_text() for text in figure.findobj(pyplot.Text) if text.get_visible()]
    finally:
        pyplot.close("all")


def _formats(table: Any) -> list[str]:
    return [table.as_text(), table.as_html(), table.as_latex()]


def _reloaded(fit: md.MDVLMResults, case: Case, remove_data: bool) -> object:
    file = BytesIO()
    fit.save(file, remove_data)
    loaded, rows = md.load(file.getvalue()), case.data.loc[fit.fittedvalues.index[:20]]
    np.testing.assert_allclose(loaded.predict(rows), fit.predict(rows), rtol=1e-9)
    return loaded.summary()


def _ordered(table: Any, *columns: Any) -> Any:
    """An interval must hold its estimate."""
    low, estimate, high = (table[name].to_numpy() for name in columns)
    slack = _ROUNDING * np.abs(np.nan_to_num(estimate, posinf=0, neginf=0))
    wrong = (low > estimate + slack) | (high < estimate - slack)
    assert not wrong.any(), f"an interval misses its estimate: {table.index[wrong][0]}"
    return table


def _consistent(fit: md.MDVLMResults) -> None:
    assert np.isfinite(fit.deviance), "the deviance is not finite"
    assert fit.exact or not (fit.bse == 0).any(), "a standard error is 0"
    again = fit.model.ssr(fit.params)
    slack = _STAND_IN * max(fit.deviance, _STAND_IN * fit.null_deviance)
    assert abs(again - fit.deviance) <= slack, f"params give {again}, not {fit.deviance}"


def _of_the_model(fit: md.MDVLMResults) -> Calls:
    model = fit.model
    names = "ssr", "loglike", "loglikeobs", "score", "score_obs", "hessian", "predict"
    calls = {f"model.{name}": partial(getattr(model, name), fit.params) for name in names}
    return calls | {"model.regressors": lambda: model.regressors}


def _of_the_parameters(fit: md.MDVLMResults, case: Case) -> Calls:
    estimated = np.eye(len(fit.params))[fit.param_status == "estimated"]

    def line() -> md.MDVLMResults:
        terms = f"1 + {case.written('x')}"
        rows = case.data.loc[fit.fittedvalues.index]
        return case._replace(data=rows).model(terms).fit(**case.errors)

    calls: Calls = {
        "summary": lambda: _formats(fit.summary()),
        "summary2": lambda: _formats(fit.summary2()),
        "summary_frame": lambda: _ordered(fit.summary_frame(), "ci_lower", "coef", "ci_upper"),
        "consistency": partial(_consistent, fit),
        "equation": lambda: [fit.equation(), fit.equation(latex=True)],
        "conf_int": fit.conf_int,
        "conf_int, profile": partial(fit.conf_int, method="profile"),
        "cov_params": fit.cov_params,
        "wald_test_terms": fit.wald_test_terms,
        "get_robustcov_results": lambda: fit.get_robustcov_results().bse,
        "profile_corr": fit.profile_corr,
        "get_influence": lambda: fit.get_influence().summary_frame(),
        "compare_lr_test": lambda: fit.compare_lr_test(line()),
        "compare_f_test": lambda: fit.compare_f_test(line()),
        "compare": lambda: md.compare({"curve": fit, "line": line()}),
        "compare_alternatives": partial(md.compare_alternatives, fit),
        "save and load": partial(_reloaded, fit, case, False),
        "save and load, no rows": partial(_reloaded, fit, case, True),
        "pickle": lambda: pickle.loads(pickle.dumps(fit)).params,
        "bootstrap": partial(fit.bootstrap, 5),
    }
    if len(estimated):
        calls["t_test"] = partial(fit.t_test, estimated)
        calls["wald_test"] = partial(fit.wald_test, estimated[-2:])
    if case.uses("g"):
        calls["t_test_pairwise"] = lambda: (
            fit.t_test_pairwise(f"C({case.written('g')})").result_frame
        )
    return calls


def _of_the_curve(fit: md.MDVLMResults, case: Case) -> Calls:
    x, z, g = (case.names[role] for role in "xzg")
    rows = case.data.loc[fit.fittedvalues.index]
    low, middle, high = rows[x].quantile([0.1, 0.5, 0.9])

    def curve(**options: Any) -> object:
        return _ordered(fit.curve(x, **options).iloc[:, -4:], "lower", "estimate", "upper")

    calls: Calls = {
        "predict": partial(fit.predict, rows),
        "get_prediction": lambda: fit.get_prediction(rows).summary_frame(),
        "get_margeff": lambda: fit.get_margeff().summary_frame(),
        "get_margeff, at the mean": lambda: fit.get_margeff("mean").summary(),
        "contrast": partial(fit.contrast, x, high, low),
        "contrast, overall": partial(fit.contrast, x, high, low, "overall"),
        "curve": curve,
        "curve, against a value": partial(curve, ref=middle),
        "curve, against the turn": partial(curve, ref="turn"),
        "turning_point": partial(fit.turning_point, x),
        "turning_point, the model's": partial(fit.turning_point, x, method="model"),
        "shape_test": partial(fit.shape_test, x),
        "nonlinearity_test": partial(fit.nonlinearity_test, x),
        "report": lambda: _formats(fit.report(x)),
        "plot": partial(_drawn, fit.plot, x),
        "plot, against a value": partial(_drawn, fit.plot, x, ref=middle),
        "plot, with the rows": partial(_drawn, fit.plot, x, points=True),
        "plot_fits": partial(_drawn, md.plot_fits, {"fit": fit}, x),
        "plot_diagnostics": partial(_drawn, fit.plot_diagnostics),
        "plot_profile": partial(_drawn, fit.plot_profile),
        "plot_profile_corr": partial(_drawn, fit.plot_profile_corr),
    }
    if case.uses("z"):
        calls["turning_point, joint"] = partial(fit.turning_point, [x, z])
        calls["plot_contour"] = partial(_drawn, fit.plot_contour, x, z)
        terms, options = f"{case.outcome} ~ {case.written('x')} + {case.written('z')}", case.options
        calls["select_axes"] = partial(md.select_axes, terms, case.data, **options, **case.errors)
    if case.uses("g"):
        calls["curve, by group"] = partial(curve, ref=middle, by=g)
        calls["turning_point, by group"] = partial(fit.turning_point, x, by=g)
        calls["shape_test, by group"] = partial(fit.shape_test, x, by=g)
        calls["report, by group"] = lambda: _formats(fit.report(x, by=g))
        calls["plot, by group"] = partial(_drawn, fit.plot, x, by=g)
    if case.family == "cox":
        calls["predict_survival"] = partial(fit.predict_survival, rows.head(20))
        calls["proportionality_test"] = fit.proportionality_test
    return calls


def _of_the_pool(fit: md.MDVLMResults, case: Case) -> Calls:
    """Beside a second fit, in which a tenth of the variable's values are drawn from the others."""
    x, rows = case.names["x"], case.data.loc[fit.fittedvalues.index]

    @cache
    def pooled() -> Any:
        drawn = rows[x].where(np.arange(len(rows)) % 10 > 0, rows[x].shift(-1).ffill())
        return md.pool(
            [fit, case._replace(data=rows.assign(**{x: drawn})).model().fit(**case.errors)]
        )

    return {
        "pool, summary": lambda: _formats(pooled().summary()),
        "pool, curve": lambda: pooled().curve(x, ref=rows[x].median()),
        "pool, turning_point": lambda: pooled().turning_point(x),
        "pool, report": lambda: _formats(pooled().report(x)),
        "pool, plot": lambda: _drawn(pooled().plot, x),
    }


def calls(fit: md.MDVLMResults, case: Case) -> Calls:
    """The summary comes first, so that it pays for what later calls find in the cache."""
    methods = _of_the_parameters(fit, case) | _of_the_curve(fit, case) | _of_the_pool(fit, case)
    properties = {name: partial(getattr, fit, name) for name in PROPERTIES}
    return methods | properties | _of_the_model(fit)
