import re

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import adjusted, correlated, simulate, u_shape
from statsmodels.iolib.summary2 import summary_col

import mdstats as md

DATA = simulate(adjusted)
FIT = md.mdvlm("y ~ real(x1) + imag(x2) + z", DATA).fit(cov_type="HC3")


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
    code = fit.equation(digits=12).removeprefix("y = ").replace("^", "**")
    assert_allclose(eval(code, {"sqrt": np.sqrt}, data), fit.fittedvalues, rtol=1e-8)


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
