"""The default interval for a turn, the test of non-linearity, and turns by group."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import mdstats as md

ROOT, QUADRATIC = "1 + real(1) + real(x)", "x + I(x**2)"
FAMILIES = ["gaussian", "binomial", "poisson", "cox"]


def vee(x):
    return np.where(x < 3, -1.0, 0.4) * (x - 3)


def levelling(x):
    return np.where(x < 3, (x - 3) ** 2 / 2, 2 - 2 * np.exp(-((x - 3) ** 2) / 1.5))


def sample(curve, n=1000, seed=0, family="gaussian", shift=0.0):
    rng = np.random.default_rng(seed)
    x, g = 10 * rng.beta(2, 3, n), rng.choice(["a", "b"], n)
    eta = curve(x - shift * (g == "b"))
    y = {
        "gaussian": lambda: eta + rng.standard_normal(n),
        "binomial": lambda: 1.0 * (rng.logistic(size=n) < 2 * eta - 1.5),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "cox": lambda: rng.exponential(np.exp(-eta)),
    }[family]()
    extras = {"z": rng.standard_normal(n), "w": rng.integers(1, 4, n), "dead": rng.random(n) < 0.8}
    return pd.DataFrame({"x": x, "g": g, "y": y, **extras})


def model(terms, data, family="gaussian", **options):
    if family == "cox":
        return md.phreg(f"y ~ {terms}", data, status="dead", **options)
    return md.glm(f"y ~ {terms}", data, family=family, **options)


@pytest.mark.parametrize(("curve", "sign", "widest"), [(vee, 1, 1.0), (levelling, -1, 1.2)])
def test_the_default_covers_a_turn_of_another_form(curve, sign, widest):
    frames = (sample(lambda x: sign * curve(x), seed=seed) for seed in range(20))
    points = [model(QUADRATIC, frame).fit().turning_point("x") for frame in frames]
    default = np.array([point.conf_int for point in points]).T
    assert ((default[0] <= 3) & (default[1] >= 3)).sum() >= 18
    assert np.median(default[1] - default[0]) < widest


def test_it_still_covers_when_the_data_are_very_precise():
    data = sample(lambda x: 300 * (x - 3.3) ** 2, 5000)
    low, high = model(QUADRATIC, data).fit().turning_point("x").conf_int
    assert 3.1 < low < 3.3 < high < 3.5


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_rejects_a_wrong_form_first(family):
    data = sample(vee, 3000, family=family)
    fit = model(f"{ROOT} + z", data, family).fit()
    point = fit.turning_point("x")
    assert point.conf_int[0] < 3 < point.conf_int[1] < point.conf_int[0] + 1.2
    assert point.data_estimate == pytest.approx(3, abs=0.4)
    assert (point.form_rejected, point.verdict) == (True, "U")
    first, *rest = str(point).splitlines()
    assert first.startswith("The data reject")
    assert f"{point.data_estimate:.5g}" in first
    assert sum("95% CI" in line and "assuming" in line for line in rest) == 2
    assert f"z = {data.z.mean():.4g} (mean)" in str(point)
    assert fit.nonlinearity_test("x").pvalue < 1e-6


def test_a_right_form_is_not_rejected():
    point = model(f"{ROOT} + x", sample(vee)).fit().turning_point("x")
    assert not point.form_rejected
    assert str(point).startswith("Minimum")


def test_a_curve_that_only_falls_may_turn_beyond_the_data():
    point = model(QUADRATIC, sample(lambda x: 4 * np.exp(-x / 3))).fit().turning_point("x")
    assert point.inside
    assert point.conf_int[0] > 4
    assert point.conf_int[1] == np.inf


@pytest.mark.parametrize("family", FAMILIES)
def test_frequency_weights_equal_repeated_rows(family):
    data, terms = sample(vee, 400, family=family), f"({QUADRATIC}) * g + z"
    counted = model(terms, data, family, freq_weights="w").fit()
    repeated = model(terms, data.loc[data.index.repeat(data.w)], family).fit()
    ours, theirs = (fit.turning_point("x", by="g") for fit in (counted, repeated))
    pd.testing.assert_frame_equal(ours.table, theirs.table, rtol=1e-4)
    pd.testing.assert_frame_equal(ours.differences, theirs.differences, rtol=1e-3)
    assert ours.curves_pvalue == pytest.approx(theirs.curves_pvalue, rel=1e-4)
    tests = [fit.nonlinearity_test("x").statistic for fit in (counted, repeated)]
    assert tests[0] == pytest.approx(tests[1], rel=1e-4)


@pytest.mark.parametrize("kind", ["cluster", "survey", "HAC"])
def test_copies_of_a_row_add_nothing_once_the_errors_know_of_them(kind):
    data = sample(vee, 600)
    copies = data.loc[data.index.repeat(5)].reset_index(names="row").assign(w=1.0)
    options = {
        "cluster": {"groups": "row"},
        "survey": {"psu": "row"},
        "HAC": {"maxlags": 5, "kernel": "uniform"},
    }[kind]
    fit = model(QUADRATIC, copies, prob_weights="w").fit(cov_type=kind, cov_kwds=options)
    ours, once = fit.turning_point("x"), model(QUADRATIC, data).fit().turning_point("x")
    assert_allclose(ours.conf_int, once.conf_int, atol=0.1)
    assert ours.shape.right.se == pytest.approx(once.shape.right.se, rel=0.15)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_nonlinearity_of_a_polynomial_is_the_wald_test_of_its_terms(cov_type):
    data, formula = sample(lambda x: 0.1 * vee(x)), "y ~ x + I(x**2) + I(x**3) + z"
    ours = md.ols(formula, data).fit(cov_type=cov_type).nonlinearity_test("x")
    theirs = smf.ols(formula, data).fit(cov_type=cov_type).wald_test(np.eye(5)[2:4], scalar=True)
    assert_allclose([ours.statistic, ours.pvalue, ours.df], [theirs.statistic, theirs.pvalue, 2])
    assert f"P for non-linearity in x: {ours.pvalue:.3g}" in str(ours)


def test_nonlinearity_keeps_its_size_under_uneven_noise():
    pvalues = []
    for seed in range(40):
        data = sample(lambda x: 0 * x, 300, seed).assign(
            y=lambda d: 50 + 3 * d.x + d.y * d.x**2 / 9
        )
        pvalues.append(md.mdvlm("y ~ real(1) + real(x)", data).fit().nonlinearity_test("x").pvalue)
    assert np.count_nonzero(np.array(pvalues) < 0.05) <= 4
    assert 0.35 < np.mean(pvalues) < 0.65


def test_groups_with_different_turns():
    fit = model(f"({QUADRATIC}) * g", sample(vee, 3000, shift=2)).fit()
    found = fit.turning_point("x", by="g")
    own = fit.turning_point("x", {"g": "b"})
    assert found.table.loc["b", ["estimate", "lower", "upper"]].tolist() == [
        own.estimate,
        *own.conf_int,
    ]
    assert found.table.nobs.sum() == 3000
    assert max(found.pvalue, found.curves_pvalue) < 1e-4
    (difference,) = found.differences.itertuples()
    assert (difference.group, difference.reference) == ("b", "a")
    assert 1 < difference.lower < 2 < difference.upper < 3


def test_groups_with_one_curve_but_other_exposures_share_a_turn():
    data = sample(vee, 6000)
    data = data[(data.g == "a") | (data.x < 5)]
    fit = model(f"({QUADRATIC}) * g", data).fit()
    found, by_model = (fit.turning_point("x", by="g", method=m) for m in (None, "model"))
    assert by_model.table.upper["b"] < by_model.table.lower["a"]
    assert min(found.pvalue, found.curves_pvalue) > 0.05


def test_calls_that_do_not_apply_say_what_would():
    fit = md.mdvlm(f"y ~ {ROOT} + g + z", sample(vee)).fit()
    with pytest.raises(ValueError, match=r"one curve.*real\(x \* g\)"):
        fit.turning_point("x", by="g")
    with pytest.raises(ValueError, match='use "model"'):
        fit.turning_point("x", method="delta")
    with pytest.raises(ValueError, match="leave it out of at="):
        fit.turning_point("x", {"x": 3})
    with pytest.raises(ValueError, match="one group at a time"):
        fit.turning_point(["x", "z"], by="g")


def test_several_variables_give_their_joint_optimum():
    data = sample(lambda x: (x - 4) ** 2).assign(y=lambda d: d.y + (d.z - 0.5) ** 2)
    found = model(f"{QUADRATIC} + z + I(z**2)", data).fit().turning_point(["x", "z"])
    assert_allclose(found.estimate, [4, 0.5], atol=0.1)
