import re

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import adjusted, correlated, simulate, u_shape
from statsmodels.iolib.summary2 import summary_col
from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

import mdstats as md

DATA = simulate(adjusted)
FIT = md.mdvlm("y ~ real(x1) + imag(x2) + z", DATA).fit(cov_type="HC3")


def evaluated(fit, data):
    code = fit.equation(digits=12).split(" = ")[1].replace("^", "**")
    functions = {"sqrt": np.sqrt, "min": np.minimum, "max": np.maximum, "log": np.log}
    return eval(re.sub(r"\|(.*?)\|", r"abs(\1)", code), functions, data)


def spike(d):
    return 3 * abs(d.x1 - 4) ** 0.7 + 0.1 * d.z


def bowl(d):
    return abs(d.x1 - 4) ** 2.6 / 5 + 0.1 * d.z


def hook(d):
    return np.where(d.x1 < 4, 5 * (4 - d.x1), d.x1 - 4) ** 0.7


def with_outcomes(data):
    rng, eta = np.random.RandomState(1), (data.y - data.y.mean()) / data.y.std()
    return data.assign(
        dead=1 * (rng.logistic(size=len(data)) < 2 * eta),
        count=rng.poisson(data.w * np.exp(eta)),
        time=rng.exponential(np.exp(-eta)),
    )


SHAPES = [
    ("1 + real(1) + real(x1) + z", spike, "vertex height slope"),
    ("1 + real(x1) + z", spike, "vertex height slope"),
    ("1 + imag(1) + imag(x1) + z", lambda d: -spike(d), "vertex height slope"),
    ("1 + real(1) + real(x1) + z", bowl, "vertex height curvature"),
    ("1 + imag(1) + imag(x1) + z", lambda d: -bowl(d), "vertex height curvature"),
    ("1 + real(1) + real(x1) + x1", hook, "vertex height slope below slope above"),
    ("1 + real(1) + real(x1) + z", lambda d: 5 * np.sqrt(d.x1), "height slope"),
    ("1 + real(1) + real(x1) + x1", lambda d: 5 * np.sqrt(d.x1), "height slope"),
    ("1 + real(1) + imag(x1)", bowl, "height slope"),
    ("real(1) + imag(x1)", u_shape, "constant x1"),
    (
        "1 + real(1) + real(x1) + real(x2)",
        lambda d: bowl(d) + (d.x2 - 5) ** 2 / 4,
        "constant x1 x2 x1^2 x1*x2 x2^2",
    ),
]


@pytest.mark.parametrize(("terms", "mean", "names"), SHAPES)
def test_a_limit_has_parameters_and_an_equation_of_its_own(terms, mean, names):
    data = simulate(mean, noise=0.5)
    fit = md.mdvlm(f"y ~ {terms}", data).fit()
    table = fit.curve_params
    assert " ".join(table.index) == names
    assert ((table.ci_lower < table.coef) & (table.coef < table.ci_upper)).all()
    assert_allclose(evaluated(fit, data), fit.fittedvalues, atol=1e-5)
    assert "outer intercept" not in fit.status_note


@pytest.mark.parametrize("mean", [spike, bowl])
def test_a_limit_reads_as_a_result_with_or_without_rows(mean):
    fit = md.mdvlm("y ~ 1 + real(1) + real(x1) + z", simulate(mean, noise=0.5)).fit()
    text = str(fit.summary())
    assert re.search(rf"vertex +{fit.curve_params.coef['vertex']:.4f}", text)
    assert not re.search(r"nan|\s--\s+(\d|--|$)", text)
    fit.remove_data()
    assert str(fit.summary()) == text


@pytest.mark.parametrize(
    ("mean", "terms", "name", "own"),
    [
        (bowl, "x1 + I(x1 ** 2) + z", "I(x1 ** 2)", "curvature"),
        (lambda d: 5 * np.sqrt(d.x1), "x1 + z", "x1", "slope"),
    ],
)
def test_a_parabola_or_a_line_has_the_errors_of_its_own_regression(mean, terms, name, own):
    data = simulate(mean, noise=0.5)
    fit = md.mdvlm("y ~ 1 + real(1) + real(x1) + z", data).fit(cov_type="HC0")
    plain = smf.ols(f"y ~ {terms}", data).fit(cov_type="HC0")
    assert_allclose(fit.curve_params.loc[own].iloc[:2], [plain.params[name], plain.bse[name]], 1e-5)


def test_a_parabolas_vertex_has_fiellers_interval():
    data = simulate(bowl, noise=3)
    fit = md.mdvlm("y ~ 1 + real(1) + real(x1)", data).fit(cov_type="HC0", use_t=False)
    plain = smf.ols("y ~ x1 + I(x1 ** 2)", data).fit(cov_type="HC0")
    assert "curvature" in fit.curve_params.index
    for end in fit.summary_frame(0.1, "curve").loc["vertex"].iloc[2:]:
        assert_allclose(plain.t_test([0, 1, 2 * end]).pvalue, 0.1, 1e-4)


def test_a_vertex_on_a_recorded_value_still_has_an_error():
    data = simulate(lambda d: 3 * abs(d.x1.round() - 4) ** 0.6)
    fit = md.mdvlm("y ~ 1 + real(1) + real(np.round(x1))", data).fit()
    assert "The vertex lies on" in fit.status_note and "try" not in fit.status_note
    assert 0.01 < fit.curve_params.loc["vertex", "std err"] < 0.2
    assert fit.summary2().tables[1].status.iloc[0] == "boundary"


def test_a_vertex_held_in_range_is_unbounded_outwards():
    data = simulate(lambda d: 20 * (d.x1 < 0.2) + 0.1 * d.x1)
    fit = md.mdvlm("y ~ 1 + real(1) + real(x1) + x1", data).fit()
    vertex = fit.curve_params.loc["vertex"]
    assert "5% of the rows" in fit.status_note
    assert vertex.ci_lower == -np.inf and vertex.ci_upper > vertex.coef + 0.01


@pytest.mark.parametrize("terms", ["real(1) + real(x1) + z", "imag(1) + imag(x1)", "x1 + z"])
@pytest.mark.parametrize("mean", [u_shape, spike])
def test_equations_are_on_the_links_scale(terms, mean):
    data = with_outcomes(simulate(mean, noise=0.2))
    fits = {
        "logit(P(dead))": md.glm(f"dead ~ {terms}", data, family="binomial"),
        "log(E(count))": md.glm(f"count ~ {terms}", data, family="poisson", exposure="w"),
        "log(hazard ratio)": md.phreg(f"time ~ {terms}", data, status="b"),
    }
    for left, model in fits.items():
        fit = model.fit()
        assert fit.equation().startswith(f"{left} = ")
        assert_allclose(evaluated(fit, data), fit.predict(data, which="linear"), atol=1e-5)


def test_summaries_give_ratios_and_events():
    data = with_outcomes(DATA)
    fit = md.glm("dead ~ z + g", data, family="binomial").fit()
    plain = smf.logit("dead ~ z + g", data).fit(disp=False)
    expected = np.exp(np.column_stack([plain.params, plain.conf_int()]))[1:]
    assert_allclose(fit.summary_frame(which="ratios"), expected, 1e-6)
    assert re.search(rf"No. Events: +{data.dead.sum()} ", str(fit.summary()))
    cox = md.phreg("time ~ real(1) + real(x1) + x1 + z", data, status="b", strata="g").fit()
    assert list(cox.summary_frame(which="ratios").index) == ["z"]
    assert re.search("Ties: +Efron(.|\n)*Strata column: +g(.|\n)*hazard ratio", str(cox.summary()))
    with pytest.raises(ValueError, match="no ratios"):
        FIT.summary_frame(which="ratios")


def test_separation_is_named():
    data = with_outcomes(DATA)
    with pytest.warns(PerfectSeparationWarning):
        fit = md.glm("I(dead * (g != 'c')) ~ z + g", data, family="binomial").fit()
    assert "Separation: " in fit.status_note and "g[T.c]" in fit.status_note
    assert "nan" not in str(fit.summary())


def test_names_title_and_slim():
    names = list("abcde")
    summary = FIT.summary("pressure", names, "Mine", slim=True)
    assert re.search("Mine(.|\n)*pressure = ", str(summary))
    assert [row[0].data for row in summary.tables[1][1:] if row[1].data] == names
    assert len(summary.tables) == 2 and "AIC" not in str(summary)
    assert "fit.report('x1')" in str(summary)
    with pytest.raises(ValueError, match="each of the 5"):
        FIT.summary(xname=["a"])


def test_a_factor_of_many_levels_is_one_line():
    fit = md.mdvlm("y ~ real(x1) + imag(x2) + C(site) + z", DATA).fit()
    text = str(fit.summary())
    assert "C(site) (24 columns)" in text and "[T." not in text
    assert len(fit.summary_frame()) == 29 and fit.equation().count("[T.") == 24


def test_added_text_reaches_every_format():
    first, second = FIT.summary(), FIT.summary2()
    first.add_extra_txt([first.extra_txt, "Source: A & B"])
    second.add_text("Source: A & B")
    for summary in (first, second):
        assert "Source: A &amp; B" in summary.as_html()
        assert r"Source: A \& B" in summary.as_latex()
        assert FIT.equation(latex=True) in summary.as_latex()
    assert FIT._repr_html_() == FIT.summary().as_html()


def test_a_large_constant_has_no_double_superscript():
    fit = md.mdvlm("I(1e4 * y) ~ real(1) + real(x1)", simulate(u_shape)).fit()
    assert re.search(r"\([\d.]+ \\times 10\^\{[45]\}\)\^2", fit.equation(latex=True))


@pytest.mark.parametrize("method", ["summary", "summary2"])
def test_summary_shows_kind_equation_covariance_and_status(method):
    text = " ".join(str(getattr(FIT, method)()).split())
    for part in ("MDVLM-IA", FIT.equation(), "HC3", "interior", f"{FIT.params['imag1.x2']:.4f}"):
        assert part in text


@pytest.mark.parametrize(
    ("formula", "mean"),
    [
        ("y ~ real(x1) + imag(x2) + z", adjusted),
        ("y ~ real(x1) + real(x2)", correlated),
        ("y ~ real(1) + imag(x1) + z", u_shape),
        ("y ~ 1 + real(1) + real(x1)", lambda d: abs(d.x1 - 4) - 5),
        ("y ~ x1 + z", adjusted),
    ],
)
def test_equation_computes_the_fitted_values(formula, mean):
    data = simulate(mean)
    fit = md.mdvlm(formula, data).fit()
    assert_allclose(evaluated(fit, data), fit.fittedvalues, rtol=1e-8)


def test_summary_frame():
    frame = FIT.summary_frame(0.1)
    expected = np.column_stack([FIT.params, FIT.bse, FIT.tvalues, FIT.pvalues, FIT.conf_int(0.1)])
    assert_allclose(frame.iloc[:, :6], expected)
    limit = md.mdvlm("y ~ real(1) + imag(x1)", simulate(u_shape)).fit()
    assert limit.summary_frame().coef.tolist() == [np.inf, np.inf, 0]


def test_summary_col_beside_statsmodels():
    text = summary_col([FIT, smf.ols("y ~ x1 + z", DATA).fit()], stars=True).as_text()
    assert re.search(rf"real1\.x1 +{FIT.params['real1.x1']:.4f}\*\*\*", text)
    assert f"{FIT.rsquared:.4f}" in text


@pytest.mark.parametrize("method", ["summary", "summary2"])
def test_names_stay_text(method):
    name = "a_b<i>&%$"
    data = DATA.assign(**{name: DATA.x1, "y<b>": DATA.y, "g": DATA.g + "<u>#"})
    fit = md.mdvlm(f'Q("y<b>") ~ real(1) + imag(Q("{name}")) + g', data).fit()
    summary = getattr(fit, method)(title="<s>_")
    assert name in summary.as_text()
    assert not re.search("<[ibus]>", summary._repr_html_())
    assert "a_b&lt;i&gt;&amp;%$" in summary.as_html()
    for latex in (summary.as_latex(), fit.equation(latex=True)):
        assert r"a\_b\textless{}i\textgreater{}\&\%\$" in latex
        assert not re.search(r"(?<!\\)[_%$#<>]", latex)


def test_a_fit_shows_in_a_notebook_as_its_summary():
    fit = md.mdvlm("y ~ real(x1) + real(x2)", md.datasets.example1()).fit()
    assert fit._repr_html_() == fit.summary().as_html()
    with pytest.raises(ValueError, match='use "params", "curve" or "ratios"'):
        fit.summary_frame(which="odds")
