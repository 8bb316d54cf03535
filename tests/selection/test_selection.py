import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import adjusted, mixed, simulate, u_shape

import mdstats as md

DATA = simulate(adjusted)


def test_compare_ranks_ours_and_statsmodels_on_one_convention():
    fits = {
        "ours": md.ols("y ~ x1", DATA).fit(),
        "theirs": smf.ols("y ~ x1", DATA.sample(frac=1, random_state=0)).fit(),
        "glm": smf.glm("y ~ x1", DATA).fit(),
        "arrays": sm.OLS(DATA.y.to_numpy(), sm.add_constant(DATA.x1.to_numpy())).fit(),
        "IA": md.mdvlm("y ~ real(x1) + imag(x2)", DATA).fit(),
    }
    table = md.compare(fits)
    assert list(table) == ["k", "llf", "aic", "aicc", "bic", "delta_aic", "weight", "mse"]
    assert_allclose(table.aic, [fits["IA"].aic, *[fits["theirs"].aic] * 4])
    assert_allclose(
        table.loc["IA", ["k", "aicc", "mse"]], [4, fits["IA"].aic + 40 / 295, fits["IA"].ssr / 300]
    )
    assert table.weight.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: smf.ols("np.log(y) ~ x1", DATA.iloc[1:]), "different outcomes"),
        (lambda: smf.ols("y ~ x1", DATA.iloc[:-1]), "different rows"),
        (lambda: md.ols("y ~ x1", DATA.iloc[:-1].reset_index()), "different rows"),
        (lambda: md.ols("y ~ x1", DATA), "different rows"),
        (lambda: md.ols("y ~ x1", DATA.iloc[1:], weights="w"), "different weights"),
    ],
)
def test_compare_refuses_other_data(other, message):
    with pytest.raises(md.DataError, match=message):
        md.compare([md.ols("y ~ x2", DATA.iloc[1:]).fit(), other().fit()])


def test_compare_sees_different_rows_with_equal_outcomes():
    data = DATA.assign(y=DATA.y.mask(DATA.index < 7, 10.0))
    with pytest.raises(md.DataError, match="different rows"):
        md.compare([md.ols("y ~ x1", data.drop(row)).fit() for row in (3, 4)])


def test_compare_refuses_other_likelihoods():
    with pytest.raises(TypeError, match="GLM"):
        md.compare([smf.gee("y ~ x1", "g", DATA).fit()])


def test_alternatives_share_rows_weights_and_covariates():
    data = DATA.assign(x2=DATA.x2.mask(DATA.index < 5))
    fit = md.mdvlm("y ~ real(x1) + imag(x2) + z + g", data, weights="w").fit()
    table = md.compare_alternatives(fit)
    others = {"OLS", "quadratic", "spline", "MDVLM orthogonal", "MDVLM estimated"}
    others |= {"cap", "lopsided U", "lopsided cap"}
    assert set(table.index) == others | {"MDVLM-IA (this fit)"}
    quadratic = smf.wls(
        "y ~ x1 + I(x1**2) + x2 + I(x2**2) + z + g", data.dropna(), weights=data.w[5:]
    ).fit()
    assert_allclose(table.aic[["quadratic", "MDVLM-IA (this fit)"]], [quadratic.aic, fit.aic])


@pytest.mark.parametrize(
    ("mean", "winner"),
    [
        (lambda d: 10 + 3 * np.sin(d.x1 / 1.2), "spline"),
        (lambda d: d.x1 + 10 + (-1) ** d.x1.rank(), "OLS"),
    ],
)
def test_alternatives_say_when_another_model_wins(mean, winner):
    table = md.compare_alternatives(
        md.mdvlm("y ~ real(1) + real(x1)", simulate(mean, noise=0.01)).fit()
    )
    assert (table.index[0], table.verdict.iloc[0]) == (winner, "best")


def test_alternatives_of_an_ols_fit_with_a_negative_outcome():
    table = md.compare_alternatives(md.ols("y ~ x1 + g", simulate(lambda d: u_shape(d) - 12)).fit())
    assert table.formula["MDVLM estimated"] == "y ~ 1 + real(1) + real(x1) + g"
    assert table.verdict["OLS (this fit)"] == "worse"


@pytest.mark.parametrize("exhaustive", [True, False])
def test_select_axes_finds_the_imaginary_variable(exhaustive):
    data = simulate(lambda d: mixed(d) + 0.5 * d.x3, noise=0.1)
    table, best = md.select_axes(
        "y ~ x1 + x2 + x3 + g", data, criterion="bic", exhaustive=exhaustive
    )
    assert best.model.formula == table.index[0]
    assert "imag(x2)" in table.index[0]
    assert table.index[0].endswith("x3 + g")
    assert table.bic.is_monotonic_increasing
    assert (len(table) == 46) == exhaustive
    assert "optimistic" in str(best.summary())


def test_select_axes_leaves_out_models_that_fit_anything():
    assert md.select_axes("y ~ x1 + x2", DATA.head(6)).table.k.max() == 4


def test_select_axes_uses_one_set_of_rows_and_says_it_is_optimistic():
    data = DATA.assign(x2=DATA.x2.mask(DATA.index < 5))
    selection = md.select_axes("y ~ x1 + x2", data, covariates="z")
    assert selection.best.nobs == 295
    assert selection.table.aic["y ~ x1 + x2 + z"] == pytest.approx(
        smf.ols("y ~ x1 + x2 + z", data).fit().aic
    )
    assert "optimistic" in str(selection)
