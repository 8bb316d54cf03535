import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import simulate, u_shape

import mdstats as md


def test_groups_on_one_axis_are_averaged_as_predictions():
    data = md.datasets.nhanes().query("age >= 20").dropna(subset="cholesterol")
    fit = md.mdvlm("cholesterol ~ real(1) + imag(age * sex) + sex", data).fit()
    shares = data.sex.value_counts(normalize=True)
    own = [fit.contrast("age", 50, 25, at={"sex": sex}).estimate for sex in shares.index]
    assert_allclose(sorted(own), [0.59, 0.74], atol=0.02)
    assert fit.contrast("age", 50, 25).estimate == pytest.approx(shares @ own)
    peaks = fit.curve("age", [50], ref="turn", by="sex").attrs["ref"].values()
    assert min(peaks) < fit.curve("age", [50], ref="turn").attrs["ref"] < max(peaks)


@pytest.mark.parametrize(
    "axis", ["x1 * g", "x1 + b", "x1 * b + g", "x1 * I(x2 > 7)", "x1 + I(x2 > 7)"]
)
def test_no_dummy_is_averaged_under_the_root(axis):
    data = simulate(lambda d: np.hypot(4, 2 * d.x1 - 6 - 6 * d.b - 4 * (d.x2 > 7) + (d.g == "b")))
    fit = md.mdvlm(f"y ~ real(1) + real({axis}) + z", data, freq_weights="w").fit()
    means = [np.average(fit.predict(data.assign(x1=x)), weights=data.w) for x in (2, 5)]
    assert_allclose(fit.curve("x1", [2, 5]).estimate, means)
    here, overall = (
        fit.get_margeff(at, atexog={"x1": 5}, variables="x1") for at in ("mean", "overall")
    )
    assert_allclose(here.conf_int().loc["x1"], overall.conf_int().loc["x1"], rtol=1e-5)


def test_a_variable_that_is_code_is_held_too():
    data = simulate(u_shape).assign(z=lambda d: d.z.where(d.x2 > 1))
    fit = md.mdvlm("y ~ real(1) + real(x1) + z.fillna(0)", data).fit()
    assert fit.curve("x1", [3]).estimate[0] == pytest.approx(fit.predict(data.assign(x1=3)).mean())


@pytest.mark.parametrize("terms", ["1 + real(1) + real(x1) + g", "x1 + I(x1**2) + z"])
def test_one_curve_for_every_group_shows_a_formula_that_differs(terms):
    data = simulate(u_shape)
    with pytest.raises(md.DataError, match="every group of 'g' one curve") as refusal:
        md.mdvlm(f"y ~ {terms}", data).fit().curve("x1", ref=4, by="g")
    fit = md.mdvlm(re.findall('"(.*)"', str(refusal.value))[0], data).fit()
    table = fit.curve("x1", [1, 8], ref=4, by="g")
    assert table.g.tolist() == list("aabbcc")
    assert table.estimate.round(6).nunique() == 6
    assert table.estimate[3] == pytest.approx(fit.contrast("x1", 8, 4, at={"g": "b"}).estimate)


def test_means_by_group_warn_if_they_are_parallel():
    fit = md.mdvlm("y ~ real(1) + real(x1) + g", simulate(u_shape)).fit()
    with pytest.warns(md.PredictionWarning, match=r"real\(x1 \* g\)"):
        means = fit.curve("x1", [2], by="g").estimate
    assert means[1] - means[0] == pytest.approx(fit.params["g[T.b]"])
