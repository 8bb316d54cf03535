"""The coefficient table: its signs, errors, intervals and p-values."""

import numpy as np
import pytest
from awkward import awkward
from numpy.testing import assert_allclose
from samples import correlated, simulate
from scipy.stats import norm

import mdstats as md


@pytest.mark.parametrize(
    ("formula", "mean"),
    [
        ("y ~ real(1) + real(x1)", lambda d: np.hypot(10, 3 * (d.x1 - 5))),
        ("y ~ real(1) + imag(x1)", lambda d: np.sqrt(200 - 4 * (d.x1 - 5) ** 2)),
        ("y ~ real(x1) + real(x2)", lambda d: correlated(d.assign(x1=d.x1 - 2, x2=d.x2 - 11 / 3))),
    ],
)
def test_signs_hold_under_resampling_though_an_axis_has_mean_zero(formula, mean):
    data = simulate(mean, noise=0.5)
    signs = np.sign(md.mdvlm(formula, data).fit().params)
    for seed in range(8):
        resample = data.sample(frac=1, replace=True, random_state=seed)
        assert np.sign(md.mdvlm(formula, resample).fit().params).equals(signs)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
@pytest.mark.parametrize("terms", ["real(1) + imag(x1)", "real(1) + imag(x1) + z"])
def test_errors_at_the_wall_do_not_depend_on_row_order(terms, cov_type):
    data = simulate(lambda d: np.sqrt(np.maximum(16 - (d.x1 - 5) ** 2, 0)) - 0.3, noise=0.2)
    fits = [
        md.mdvlm(f"y ~ {terms}", data.sample(frac=1, random_state=seed)).fit(cov_type=cov_type)
        for seed in range(3)
    ]
    assert fits[0].status == "boundary"
    assert (fits[0].bse > 0).all()
    for other in fits[1:]:
        assert_allclose(other.bse, fits[0].bse, rtol=1e-4)


def awkward_fit(formula, seed):
    data = awkward(seed, 150).assign(y=lambda d: d.y + 3)
    binary = formula.startswith("dead")
    return (md.glm(formula, data, family="binomial") if binary else md.mdvlm(formula, data)).fit()


U, MIXED = "y ~ real(1) + real(u) + z", "y ~ real(x) + imag(u)"
RAISED, LOGISTIC = "y ~ 1 + real(1) + real(x) + z", "dead ~ real(1) + real(u) + z"


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("formula", [U, MIXED, RAISED, LOGISTIC])
def test_an_estimate_with_an_error_lies_in_an_interval_that_is_not_blank(formula, seed):
    fit = awkward_fit(formula, seed)
    estimated = fit.bse.notna()
    assert estimated.any()
    low, high = fit.conf_int()[estimated].to_numpy().T
    assert fit.params[estimated].between(low, high).all()
    assert fit.pvalues[estimated].between(0, 1).all()


@pytest.mark.parametrize(
    ("formula", "seed"),
    [(U, 0), (U, 1), (U, 2), (MIXED, 0), (RAISED, 2), (LOGISTIC, 0), (LOGISTIC, 1)],
)
def test_an_interval_excludes_zero_when_its_pvalue_is_small(formula, seed):
    fit = awkward_fit(formula, seed)
    estimated = fit.bse.notna()
    low, high = fit.conf_int()[estimated].to_numpy().T
    assert ((low > 0) | (high < 0)).tolist() == (fit.pvalues[estimated] < 0.05).tolist()


def test_a_slope_that_can_reach_zero_has_a_symmetric_interval():
    assert awkward_fit(U, 3).conf_int().loc["real2.u"].sum() == 0


def test_a_slope_has_its_axis_pvalue_and_no_upper_limit_where_a_parabola_fits_as_well():
    fit, parabola = awkward_fit(LOGISTIC, 2), awkward_fit("dead ~ u + I(u ** 2) + z", 2)
    assert parabola.deviance - fit.deviance < 0.1
    assert fit.conf_int().loc["real2.u", 1] == np.inf
    assert fit.pvalues["real2.u"] < 0.01


def fit_of(terms, data, family):
    if family == "cox":
        times = np.argsort(np.argsort(-data.y)) + 1.0
        return md.phreg(f"t ~ {terms}", data.assign(t=times), status=1).fit()
    if family == "binomial":
        return md.glm(f"b ~ {terms}", data.assign(b=data.y > 2), family=family).fit()
    return md.mdvlm(f"y ~ 1 + {terms}", data).fit()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("terms", ["real(x1) + z", "real(x1) + x1"])
def test_a_constant_axis_that_is_zero_leaves_the_other_errors_as_without_it(terms, family):
    frames = (simulate(lambda d: 2 * abs(d.x1 - 5) ** 0.5, seed=seed) for seed in range(4))
    pairs = [[fit_of(first + terms, d, family) for first in ("real(1) + ", "")] for d in frames]
    vees = [pair for pair in pairs if pair[0].params["real1.Intercept"] == 0]
    assert len(vees) > 1
    for with_it, without in vees:
        assert_allclose(
            with_it.bse[1:] / with_it.scale**0.5, without.bse / without.scale**0.5, 1e-3
        )


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_vee_or_a_line_has_no_greatest_slope_if_a_parabola_fits_about_as_well(family):
    checked = 0
    for seed in range(16):
        data = simulate(lambda d: 1.5 + 0.1 * abs(d.x1 - 4), seed=seed)
        fit, parabola = (fit_of(t, data, family) for t in ("real(1) + real(x1)", "x1 + I(x1**2)"))
        near = 2 * (fit.llf - parabola.llf) < 3 and parabola.params.iloc[-1] > 0
        if near and fit.status == "boundary":
            assert fit.conf_int().loc["real2.x1"].abs().max() == np.inf
            checked += 1
    assert checked > 2


@pytest.mark.parametrize("seed", [41, 46, 55])
def test_a_correlation_near_zero_has_walds_pvalue_though_its_limits_are_in_another_valley(seed):
    rng, name = np.random.default_rng(seed), "corr.real2.real3"
    x, z = rng.normal(size=(2, 1000))
    data = {"x": x, "z": z, "y": np.hypot(x, 1) + 0.3 * z + rng.normal(size=1000)}
    fit = md.mdvlm("y ~ 1 + real(1) + real(x) + real(z)", data).fit()
    assert fit.pvalues[name] == pytest.approx(2 * norm.sf(abs(fit.tvalues[name])), abs=0.05)
