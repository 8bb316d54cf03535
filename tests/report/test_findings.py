import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import simulate, u_shape

import mdstats as md

DATA = simulate(lambda d: u_shape(d) + 0.1 * d.z, n=400)
DATA["dead"] = 1 * (DATA.y > DATA.y.median())
FIT = md.mdvlm("y ~ real(1) + real(x1) + z", DATA).fit()


@pytest.mark.parametrize(
    ("model", "measure"),
    [
        (FIT.model, "difference"),
        (md.glm("dead ~ real(1) + real(x1) + z", DATA, family="binomial"), "odds ratio"),
        (md.phreg("x2 ~ real(1) + real(x1) + z", DATA, status="dead"), "hazard ratio"),
    ],
)
def test_a_report_has_the_results_of_the_single_calls(model, measure):
    fit = model.fit()
    report, turn = fit.report("x1", 3, [1, 3, 9], alpha=0.1), fit.turning_point("x1", alpha=0.1)
    frame = report.to_frame().set_index("quantity")
    curve = fit.curve("x1", [1, 3, 9], ref=3, alpha=0.1)
    assert_allclose(frame.loc[measure].astype(float), curve)
    assert_allclose(frame.loc["turn"].iloc[1:4].astype(float), [turn.estimate, *turn.conf_int])
    assert frame.detail["shape"] == turn.verdict
    assert frame.pvalue["non-linearity"] == fit.nonlinearity_test("x1").pvalue
    assert frame.pvalue["association"] < 0.001
    assert frame.estimate.get("events") == (None if measure == "difference" else 200)
    for text in (str(report), report._repr_html_(), report.as_latex()):
        assert f"{curve.lower[0]:.2f} to {curve.upper[0]:.2f}" in text
        assert "(this fit)" in text and "quadratic" in text and "nan" not in text


def test_the_default_reference_is_the_weighted_median_and_is_stated():
    data = DATA.assign(x1=DATA.x1.round(), w=1 + 9 * (DATA.x1 > 7))
    report = md.ols("y ~ x1", data, freq_weights="w").fit().report("x1", rivals=False)
    median = np.median(data.x1.repeat(data.w))
    assert report.table.attrs["ref"] == median and f"the median, x1 = {median:g}" in str(report)
    assert "does not turn" in str(report) and report.rivals is None


def test_the_turn_as_the_reference_has_a_row():
    text = str(FIT.report("x1", "turn", rivals=False))
    assert re.search(rf"\n{FIT.turning_point('x1').estimate:.4g} +0.00 +reference", text)


def test_groups_are_compared():
    fit = md.mdvlm("y ~ real(1) + real(x1 * b) + z", DATA).fit()
    report, turns = fit.report("x1", by="b", rivals=False), fit.turning_point("x1", by="b")
    assert report.pvalues["unequal curves"] == turns.curves_pvalue
    assert report.pvalues["unequal turns"] == turns.pvalue
    assert [turn.estimate for turn in report.turns] == turns.table.estimate.tolist()
    pd.testing.assert_frame_equal(report.differences, turns.differences)
    assert "Turn for b = 1: minimum" in str(report) and "Turn, 1 less 0: " in str(report)
    with pytest.raises(md.DataError, match="one curve"):
        md.ols("y ~ x1 + g", DATA).fit().report("x1", by="g")


def test_what_cannot_be_tested_has_its_reason():
    fit = md.ols("y ~ b + g", DATA).fit()
    report = fit.report("b")
    assert list(report.pvalues) == ["association"]
    assert "fewer than three values" in " ".join(report.notes) and "nan" not in str(report)
    with pytest.raises(md.DataError, match="contrast"):
        fit.report("g")


def test_names_stay_text():
    name = "a_b<i>&%$"
    report = md.ols(f'y ~ Q("{name}")', DATA.assign(**{name: DATA.x1})).fit().report(name)
    assert "<i>" not in report.as_html() and "a_b&lt;i&gt;&amp;%$" in report.as_html()
    assert not re.search(r"(?<!\\)[_%$#<>]", report.as_latex())


def test_a_u_with_one_axis_is_not_called_estimated():
    assert "MDVLM U (this fit)" in FIT.report("x1").as_text()
