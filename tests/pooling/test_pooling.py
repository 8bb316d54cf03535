import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

import mdstats as md
from mdstats.pooling.rules import pooled_test, uneven_limits
from validation.sweep.calls import calls
from validation.sweep.cases import draw

HERE = Path(__file__).parent
LUNG = [rows for _, rows in pd.read_csv(HERE / "imputed.csv").groupby(".imp")]
U = "1 + real(1) + real(x) + z + g"
SURVEY = {"cov_type": "survey", "cov_kwds": {"strata": "stratum", "psu": "psu"}}
MODELS = {
    "gaussian": lambda d, terms=U: md.mdvlm(f"y ~ {terms}", d).fit(),
    "binomial": lambda d: md.glm(f"case ~ {U}", d, family="binomial").fit(),
    "cox": lambda d: md.phreg("time ~ real(1) + real(x) + z + g", d, status="seen").fit(),
    "survey": lambda d: md.glm(f"count ~ {U}", d, family="poisson", prob_weights="w").fit(**SURVEY),
    "counted": lambda d: md.mdvlm(f"y ~ {U}", d, freq_weights="w").fit(cov_type="HC1"),
    "spline": lambda d: MODELS["gaussian"](d, "bs(x, df=4) + center(z) + g"),
    "groups": lambda d: MODELS["gaussian"](d, "1 + real(1) + real(x * g) + z + g"),
    "peak": lambda d: md.ols("I(-y) ~ x + I(x**2) + z", d).fit(),
}


@cache
def imputed(n=400):
    """A U with its turn at 4, in which a tenth of x and a third of z differ between the sets."""
    rng = np.random.default_rng(3)
    x, z = rng.uniform(0, 10, n), rng.normal(size=n)
    eta = np.hypot(1, 0.7 * (x - 4)) + 0.5 * z - 2.2
    data = pd.DataFrame(
        {"x": x, "z": z, "g": rng.choice(["a", "b"], n), "w": rng.integers(1, 4, n)}
    )
    data["y"], data["case"] = eta + rng.normal(size=n) / 2, 1 * (rng.random(n) < expit(eta))
    data["count"], data["time"] = rng.poisson(np.exp(eta)), rng.exponential(np.exp(-eta))
    data = data.assign(seen=rng.random(n) < 0.8, stratum=np.arange(n) % 10, psu=np.arange(n) % 30)
    gaps = rng.random((2, n)) < [[0.1], [0.3]]
    noise = rng.normal(size=(3, 2, n)) * gaps
    return [data.assign(x=x + each[0], z=z + each[1]) for each in noise]


@cache
def pooled(name):
    return md.pool(MODELS[name](data) for data in imputed())


@pytest.mark.parametrize("model", ["lm", "binomial", "poisson", "cox"])
def test_without_axes_it_equals_mice(model):
    terms = "~ age + cal + loss"
    build = {
        "lm": lambda d: md.ols(f"time {terms}", d),
        "binomial": lambda d: md.glm(f"status {terms}", d, family="binomial"),
        "poisson": lambda d: md.glm(f"time {terms}", d, family="poisson"),
        "cox": lambda d: md.phreg(f"time {terms}", d, status="status"),
    }[model]
    found = md.pool([build(data).fit(cov_type="nonrobust") for data in LUNG])
    expected = pd.read_csv(HERE / "mice_figures.csv").query("model == @model")
    for name in ("params", "bse", "df", "pvalues", "fmi"):
        assert_allclose(getattr(found, name), expected[name], rtol=1e-6, err_msg=name)
    assert_allclose(found.conf_int(), expected[["lower", "upper"]], rtol=1e-6)
    # On the link's scale, one unit of a straight term is its coefficient.
    step = found.curve("loss", [6], ref=5).iloc[0, 1:].to_numpy(float, copy=True)
    step[:3] = step[:3] if model == "lm" else np.log(step[:3])
    assert_allclose(step, expected[["params", "lower", "upper", "pvalues"]].iloc[-1], rtol=1e-6)


@pytest.mark.parametrize("name", ["gaussian", "binomial", "cox", "survey", "counted", "spline"])
def test_curves_contrasts_and_turns_in_every_family(name):
    found = pooled(name)
    ratio = name in ("binomial", "cox", "survey")
    scale = np.log if ratio else np.asarray
    each = [fit.contrast("x", 8, 4, ratio=ratio) for fit in found.fits]
    estimates = scale([one.estimate for one in each])
    variance = np.mean([one.se**2 for one in each]) + 4 / 3 * estimates.var(ddof=1)
    contrast = found.contrast("x", 8, 4, ratio=ratio)
    assert_allclose([scale(contrast.estimate), contrast.se**2], [estimates.mean(), variance])
    row = found.curve("x", [8], ref=4).iloc[0, 1:]
    assert_allclose(row, [contrast.estimate, *contrast.conf_int, contrast.pvalue], rtol=1e-6)
    assert np.isfinite(found.curve("x").to_numpy()).all()
    turn = found.turning_point("x")
    assert turn.verdict == "U"
    for low, high in (turn.conf_int, turn.model_conf_int):
        assert 1 < low < turn.estimate < high < 6.5
    near = turn.estimate + np.array([-1e-3, 0, 1e-3])
    assert found.curve("x", near, ref=8).estimate.argmin() == 1
    assert found.association_test("x").pvalue < 1e-3
    assert found.nonlinearity_test("x").pvalue < 1e-2


def test_a_survey_keeps_its_degrees_of_freedom():
    assert pooled("survey").df["g[T.b]"] < 20 < pooled("binomial").df["g[T.b]"]


def test_means_are_pooled_on_the_links_scale_at_one_row():
    found, mean = pooled("binomial"), pd.concat(imputed()).z.mean()
    each = [logit(fit.curve("x", [1, 9], at={"z": mean}).estimate) for fit in found.fits]
    assert_allclose(logit(found.curve("x", [1, 9]).estimate), np.mean(each, axis=0))


def test_the_average_row_adds_no_variance_between_imputations():
    rng = np.random.default_rng(0)
    sets = [data.assign(z=data.z + shift) for shift, data in enumerate(imputed())]
    sets = [data.assign(y=50 * data.z + rng.normal(size=len(data))) for data in sets]
    table = md.pool(md.ols("y ~ x + z", data).fit() for data in sets).curve("x", [5])
    assert table.upper[0] - table.lower[0] < 1


def test_copies_of_one_fit_give_its_own_results():
    fit = pooled("gaussian").fits[0]
    found = md.pool([fit] * 3)
    assert_allclose(found.conf_int(), fit.conf_int(), rtol=1e-3)
    assert_allclose(found.pvalues, fit.pvalues, rtol=0.01, atol=1e-12)
    for ref in (None, 2, "turn"):
        assert_allclose(found.curve("x", ref=ref), fit.curve("x", ref=ref), rtol=1e-3, atol=1e-4)
    ours, own = found.turning_point("x"), fit.turning_point("x")
    for name in ("estimate", "conf_int", "model_conf_int", "form_pvalue"):
        assert_allclose(getattr(ours, name), getattr(own, name), rtol=1e-3)
    assert_allclose(ours.shape.left, own.shape.left, atol=1e-9)
    assert_allclose(found.nonlinearity_test("x").pvalue, fit.nonlinearity_test("x").pvalue)


def test_imputations_that_disagree_widen_the_turns_intervals():
    data = imputed()[0]
    found = md.pool(MODELS["gaussian"](data.assign(x=data.x + step)) for step in (-1, 0, 1))
    turn = found.turning_point("x")
    for low, high in (turn.conf_int, turn.model_conf_int):
        assert low < 3 < 5 < high


def test_d2_follows_its_formula():
    statistics = np.array([4.0, 9.0, 16.0])
    rise = 4 / 3
    value = (statistics.mean() / 2 - 2 * rise) / (1 + rise)
    expected = stats.f.sf(value, 2, (1 + 1 / rise) ** 2)
    assert_allclose(pooled_test(stats.chi2.sf(statistics, 2), 2).pvalue, expected)


def test_fits_on_different_edges_have_a_finite_curve_and_say_why_parameters_do_not():
    x = np.linspace(0, 10, 60)
    noise = np.random.default_rng(1).normal(size=60) / 20
    means = [np.hypot(1, x - 4), np.abs(x - 4) ** 0.8, (x - 4) ** 4 / 100]
    frames = [pd.DataFrame({"x": x, "y": mean + noise}) for mean in means]
    found = md.pool(md.mdvlm("y ~ 1 + real(1) + real(x)", data).fit() for data in frames)
    assert [fit.status for fit in found.fits] == ["interior", "boundary", "limit"]
    assert found.param_status["real1.Intercept"] == "boundary in 1, limit in 1 of 3 fits"
    assert found.params["real1.Intercept"] == np.inf
    assert np.isfinite(found.curve("x", ref="turn").to_numpy()).all()
    text = found.summary().as_text()
    assert "limit in 1 of 3 fits" in " ".join(text.split())
    assert "nan" not in text


def test_against_a_peak_the_curve_only_falls():
    found = pooled("peak")
    table = found.curve("x", ref="turn")
    assert table.attrs["ref"] == pytest.approx(found.turning_point("x").estimate)
    assert (table.lower <= table.estimate).all()
    assert (table.estimate <= table.upper).all()
    assert table.upper.max() == 0


def test_groups():
    found = pooled("groups")
    table = found.curve("x", [1, 8], ref="turn", by="g")
    alone = found.curve("x", [1, 8], ref="turn", at={"g": "b"})
    assert_allclose(table.iloc[2:, 1:].to_numpy(float), alone)
    report = found.report("x", by="g")
    assert [turn.estimate for turn in report.turns] == pytest.approx([*table.attrs["ref"].values()])
    assert report.pvalues["unequal turns"] > 0.05
    with pytest.raises(md.DataError, match="one curve"):
        pooled("gaussian").curve("x", ref=4, by="g")


def test_report_and_plot_show_the_pooled_figures():
    found = pooled("binomial")
    report = found.report("x", ref=4, values=[2, 8])
    assert_allclose(report.table, found.curve("x", [2, 8], ref=4))
    assert (report.nobs, report.n_events) == (400, imputed()[0].case.sum())
    assert "pooled over 3 imputations" in " ".join(report.as_text().split())
    ax = Figure().add_subplot()
    found.plot("x", ref=4, ax=ax)
    x, y = max((line.get_data() for line in ax.lines), key=lambda data: np.size(data[0]))
    assert_allclose(y, found.curve("x", x, ref=4).estimate)


def test_pooled_results_can_be_pickled():
    table = pooled("gaussian").curve("x")
    assert pickle.loads(pickle.dumps(pooled("gaussian"))).curve("x").equals(table)


def test_names_stay_text():
    sets = [data.assign(g=data.g + "<b>_") for data in imputed()]
    summary = md.pool(md.ols("y ~ g", data).fit() for data in sets).summary()
    assert "b&lt;b&gt;_" in summary.as_html()
    assert r"\_" in summary.as_latex()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda d: md.ols("count ~ z + g", d).fit(), "formula"),
        (lambda d: md.glm("count ~ x + g", d, family="poisson").fit(), "family"),
        (lambda d: md.ols("count ~ x + g", d.replace({"g": {"b": "c"}})).fit(), "levels of 'g'"),
        (lambda d: md.ols("count ~ x + g", d).fit(cov_type="HC3"), "cov_type"),
        (lambda d: md.ols("count ~ x + g", d, weights="w").fit(), "weights"),
    ],
)
def test_fits_of_different_models_are_refused(other, message):
    first, second, _ = imputed()
    with pytest.raises(md.DataError, match=rf"fits\[1\] differs .*{message}"):
        md.pool([md.ols("count ~ x + g", first).fit(), other(second)])


def test_other_refusals_say_what_to_do():
    found = pooled("gaussian")
    for fits in ([], found.fits[:1], found.fits[0]):
        with pytest.raises(md.DataError, match="two imputed data sets"):
            md.pool(fits)
    with pytest.raises(TypeError, match=r"fits\[0\] is a DataFrame"):
        md.pool(imputed())
    for name, remedy in {"aic": "nonlinearity_test", "resid": r"fits\[0\].resid"}.items():
        with pytest.raises(AttributeError, match=remedy):
            getattr(found, name)


def test_a_pooled_arm_with_no_slope_says_why():
    case = draw(57)
    assert case.table == "COUNT/rwm5yr"
    point = calls(case.model().fit(), case)["pool, turning_point"]()
    assert "too few rows, clusters or values of hospvis" in str(point)


def test_a_side_that_ends_at_the_estimate_stays_near():
    estimates = np.array([24.7, 24.9, 25.1])
    low, high = uneven_limits(estimates, np.c_[estimates - 1e-6, estimates + 2], 2.0, 33, 0.05)
    assert 21 < low < 24.7 and 26.9 < high < 28


def test_it_takes_a_single_fits_arguments():
    found = pooled("binomial")
    assert found.turning_point(["x"]).estimate == found.turning_point("x").estimate
    assert found.shape_test("x").verdict == "U"
    by_group = found.shape_test("x", by="g")
    assert str(by_group["b"]) == str(found.shape_test("x", at={"g": "b"})) != str(by_group["a"])
    assert found.report("x", rivals=False).rivals is None
    with pytest.raises(ValueError, match=r"AIC is not pooled.*fits\[0\]"):
        found.report("x", rivals=True)
    with pytest.raises(ValueError, match="joint optimum is not pooled"):
        found.turning_point(["x", "z"])
    for each in found, found.fits[0]:
        test = each.association_test("x")
        assert test.pvalue == each.report("x", rivals=False).pvalues["association"]
        assert str(test).startswith(f"P for association: {test.pvalue:.3g}")


def test_covariates_have_pooled_ratios():
    found = pooled("binomial")
    ratios = found.summary_frame(which="ratios")
    assert list(ratios.index) == ["g[T.b]", "z"]
    assert_allclose(ratios.loc["z"], np.exp([found.params.z, *found.conf_int().loc["z"]]))
    assert f"{ratios.loc['z', 'odds ratio']:.4f}" in found._repr_html_()


def test_a_plots_points_are_the_first_imputations():
    found, axes = pooled("groups"), Figure().subplots(2)
    for each, ax in zip((found, found.fits[0]), axes, strict=True):
        each.plot("x", by="g", points=True, ax=ax)
    ours, first = (next(c for c in ax.collections if c.get_label() == "_rows") for ax in axes)
    assert_allclose(ours.get_offsets(), first.get_offsets())
