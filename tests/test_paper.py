import numpy as np
import pytest
from numpy.testing import assert_allclose

import mdstats as md
from mdstats import demo

EXAMPLES = [md.datasets.example1(), md.datasets.example2()]
MSE = {
    0.0: (0.643158, 0.192774),
    0.2: (0.501857, 0.143028),
    0.5: (0.324633, 0.085798),
    0.9: (0.176311, 0.046878),
    1.0: (0.177660, 0.047613),
    "estimate": (0.162727, 0.044219),
}


@pytest.mark.parametrize("number", [0, 1])
def test_ols_coefficients(number):
    expected = [[-0.2238827, 1.1630554, -0.6342991], [-2.7798308, 1.0792649, 0.5666732]][number]
    assert_allclose(md.ols("y ~ x1 + x2", EXAMPLES[number]).fit().params, expected, atol=5e-8)


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("corr", MSE)
def test_mse_at_each_correlation(number, corr):
    fit = md.mdvlm("y ~ real(x1) + real(x2)", EXAMPLES[number], corr=corr).fit()
    assert fit.ssr / 100 == pytest.approx(MSE[corr][number], abs=5e-7)
    if corr == "estimate":
        assert fit.params["corr.real1.real2"] == pytest.approx([0.97758, 0.97553][number], abs=5e-6)


@pytest.mark.parametrize("number", [0, 1])
def test_profile_is_the_papers_table(number):
    table = md.mdvlm("y ~ real(x1) + real(x2)", EXAMPLES[number]).fit().profile_corr()
    assert table.mse.idxmin() == 0.9
    for corr in (0.0, 0.2, 0.5, 0.9, 1.0):
        assert table.mse[corr] == pytest.approx(MSE[corr][number], abs=5e-7)


@pytest.mark.parametrize(("number", "expected"), [(0, [0, 1, 0, 1]), (1, [0, 1, -5, 1])])
def test_imaginary_axis_recovers_the_truth(number, expected):
    data = EXAMPLES[number]
    fit = md.mdvlm("y ~ real(x1) + imag(x2)", data).fit()
    assert_allclose(fit.params, expected, atol=1e-9)
    assert fit.exact
    text = str(fit.summary())
    assert "Exact fit" in text
    assert "nan" not in text.lower()
    table = md.compare({"OLS": md.ols("y ~ x1 + x2", data).fit(), "IA": fit})
    assert table.index[0] == "IA"
    assert np.isfinite(table.to_numpy()).all()


def test_concrete():
    data = md.datasets.concrete()
    assert md.mdvlm("compressive_strength ~ real(cement) + imag(age)", data).fit().ssr <= 140583.35
    assert md.mdvlm("compressive_strength ~ real(cement) + real(age)", data).fit().ssr <= 191997.34


def test_demo_prints_a_summary_and_a_table(capsys):
    demo.main()
    output = capsys.readouterr().out
    assert "MDVLM-IA Regression Results" in output
    assert "delta_aic" in output
