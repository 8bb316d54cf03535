import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import arch, simulate, u_shape

import mdstats as md


def verdicts(mean, formula="y ~ real(1) + real(x1)", count=20):
    frames = (simulate(mean, 500, seed=seed) for seed in range(count))
    return [md.mdvlm(formula, frame).fit().shape_test("x1").verdict for frame in frames]


@pytest.mark.parametrize(
    "mean", [lambda d: 10 + np.maximum(d.x1 - 5, 0), lambda d: 10 + 5 * np.exp(-d.x1 / 2)]
)
def test_an_invented_minimum_is_not_called_a_u(mean):
    point = md.mdvlm("y ~ real(1) + real(x1)", simulate(mean, 500)).fit().turning_point("x1")
    assert point.inside
    assert "do not confirm" in str(point)
    assert sum("U" in verdict for verdict in verdicts(mean)) <= 1


@pytest.mark.parametrize(
    ("mean", "verdict"),
    [
        (u_shape, "U"),
        (arch, "inverted U"),
        (lambda d: 10 + 3 * np.log1p(d.x1), "increasing"),
        (lambda d: 20 - d.x1, "decreasing"),
        (lambda d: 10 + 0 * d.x1, "inconclusive"),
    ],
)
def test_verdicts(mean, verdict):
    assert verdicts(mean).count(verdict) >= 19


def test_arms_are_two_separate_lines_adjusted_for_covariates():
    data = simulate(lambda d: u_shape(d) + 0.3 * d.z)
    shape = md.mdvlm("y ~ real(1) + real(x1) + z", data).fit().shape_test("x1")
    data["left"] = (data.x1 <= shape.split) * 1.0
    lines = smf.ols("y ~ left + I(left * x1) + I((1 - left) * x1) + z", data).fit(cov_type="HC3")
    assert_allclose([shape.left.slope, shape.right.slope], lines.params.iloc[2:4])
    assert_allclose([shape.left.se, shape.right.se], lines.bse.iloc[2:4])
    assert (shape.left.nobs, shape.right.nobs) == (data.left.sum(), 300 - data.left.sum())
    assert shape.end_slopes[0] < 0 < shape.end_slopes[1]


def test_a_confounders_u_is_not_credited_to_the_variable():
    data = simulate(lambda d: 10 + 0 * d.x1, 500)
    data["z"] = (data.x1 - 5) ** 2 + data.x2
    data["y"] += 0.3 * data.z
    assert md.mdvlm("y ~ real(1) + real(x1)", data).fit().shape_test("x1").verdict == "U"
    assert (
        md.mdvlm("y ~ real(1) + real(x1) + z", data).fit().shape_test("x1").verdict
        == "inconclusive"
    )


@pytest.mark.parametrize(("values", "verdict"), [(2, "inconclusive"), (3, "U"), (4, "U"), (5, "U")])
def test_few_distinct_values(values, verdict):
    data = simulate(lambda d: 0 * d.x1)
    data["x1"] = np.linspace(0, 10, values)[data.index % values]
    data["y"] += 10 + 0.3 * (data.x1 - 5) ** 2
    assert md.mdvlm("y ~ real(1) + real(x1)", data).fit().shape_test("x1").verdict == verdict
