"""Real tables on which rounding, overflow or a runaway is near."""

import numpy as np
import pytest
from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

import mdstats as md
from validation.calibration import nested, populations
from validation.optimum.skewed import sample
from validation.sweep.cases import draw


def case(seed, table):
    drawn = draw(seed)
    assert drawn.table == table
    return drawn


def test_a_far_outlier_does_not_overflow_a_lopsided_cox_fit():
    outliers = case(82, "openintro/outliers")
    assert outliers.model().fit().llf >= outliers.model("y_lev").fit().llf - 1e-6


def test_a_row_beside_the_wall_stays_inside_and_is_no_separation():
    data = case(280, "Stat2Data/NFLStandings2016").data
    fit = md.glm("outcome_ ~ real(YardsFor) + imag(YardsAgainst)", data, family="binomial").fit()
    assert fit.converged
    assert -2 * fit.llf == pytest.approx(fit.deviance)


def test_separation_is_named_beside_a_high_root():
    with pytest.warns(PerfectSeparationWarning, match=r"gasres:C\(group_\)\[T.c\]"):
        case(112, "Ecdat/Oil").model().fit()


@pytest.mark.parametrize(("seed", "table"), [(210, "ISLR/OJ"), (704, "nlme/Quinidine")])
def test_finite_parameters_give_the_deviance_at_a_double_limit_and_at_the_wall(seed, table):
    fit = case(seed, table).model().fit()
    assert fit.model.ssr(fit.finite_params) == pytest.approx(fit.deviance, abs=1e-3)


def test_a_v_beside_an_imaginary_axis_is_found_on_all_rows():
    data, formula = sample(6), "y ~ 1 + real(x) + imag(u)"
    repeated = md.mdvlm(formula, data.loc[data.index.repeat(data.counts)]).fit()
    weighted = md.mdvlm(formula, data, freq_weights="counts").fit()
    assert repeated.aic == pytest.approx(weighted.aic, abs=0.01)


def test_one_row_with_all_the_leverage_does_not_swamp_the_band():
    data = md.datasets.concrete()
    model = md.mdvlm("compressive_strength ~ real(cement) + imag(age)", data)
    fits = model.fit(), model.fit(cov_type="HC3")
    default, named = (np.ptp(fit.curve("age", [100]).iloc[0, 2:4].to_numpy()) for fit in fits)
    assert named <= default <= 2 * named


def test_a_v_with_its_vertex_on_a_row_keeps_all_its_parameters():
    rng = np.random.default_rng(12)
    *_, data = (nested.sample("poisson", "", rng) for _ in range(117))
    fit = populations.model("poisson", "real(1) + real(x) + z", data).fit()
    assert fit.status == "boundary"
    assert fit.df_model == 4


def test_finite_parameters_reproduce_a_separated_parabola():
    with pytest.warns(PerfectSeparationWarning):
        fit = case(98, "Stat2Data/Clothing").model().fit()
    assert fit.model.ssr(fit.finite_params) == pytest.approx(fit.deviance, rel=1e-3)
