"""Curves with an outer intercept, in each family, against statsmodels' fits of given columns."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from samples import simulate
from scipy.optimize import minimize, minimize_scalar
from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

import mdstats as md

CLOSE_AIC = 0.01
FAMILIES = ["gaussian", "binomial", "poisson", "cox"]
U, CAP = "real(1) + real(x1) + x2", "imag(1) + imag(x1) + x2"


def sample(shape, family="gaussian", seed=0, n=300):
    """``shape`` is a function of ``x1``, which is scaled to a spread of 1.5 on the link."""
    data, rng = simulate(lambda d: shape(d.x1), n, noise=0, seed=seed), np.random.RandomState(99)
    eta = 1.5 * (data.y - data.y.mean()) / data.y.std() + 0.1 * data.x2 - 0.5
    outcomes = {
        "gaussian": eta + 0.3 * rng.normal(size=n),
        "binomial": 1.0 * (rng.logistic(size=n) < eta),
        "poisson": rng.poisson(np.exp(eta)),
        "cox": rng.exponential(np.exp(-eta)),
    }
    return data.assign(y=outcomes[family], event=1 * (data.w > 1))


def fit(terms, data, family="gaussian"):
    if family == "cox":
        return md.phreg(f"y ~ {terms}", data, status="event").fit()
    if family == "gaussian":
        return md.mdvlm(f"y ~ 1 + {terms}", data).fit()
    return md.glm(f"y ~ {terms}", data, family=family).fit()


def peer(data, family, *columns):
    """statsmodels' fit of the columns, then ``x2`` and a level."""
    exog = np.column_stack([*columns, data.x2, np.ones(len(data))])
    if family == "cox":
        return sm.PHReg(data.y.to_numpy(), exog[:, :-1], data.event.to_numpy()).fit()
    if family == "gaussian":
        return sm.OLS(data.y.to_numpy(), exog).fit()
    kind = sm.families.Binomial() if family == "binomial" else sm.families.Poisson()
    return sm.GLM(data.y.to_numpy(), exog, kind).fit()


def best_hinge(data, *columns):
    """The best V of least squares, trying every gap between rows in the middle 90%."""

    def at(vertex):
        return peer(data, "gaussian", abs(data.x1 - vertex), *columns)

    knots = np.sort(data.x1)[len(data) // 20 : -len(data) // 20]
    best = np.argmin([at(knot).ssr for knot in knots])
    ends = [
        minimize_scalar(lambda v: at(v).ssr, bounds=knots[i : i + 2], options={"xatol": 1e-9})
        for i in (best - 1, best)
    ]
    vertex = min(ends, key=lambda end: end.fun).x
    return vertex, at(vertex)


def hyperbola(x):
    return np.hypot(2, x - 4)


def spike(x):
    return abs(x - 4) ** 0.6


def bowl(x):
    return abs(x - 5) ** 3.5


@pytest.mark.parametrize("shape", [hyperbola, spike, bowl, np.sqrt])
@pytest.mark.parametrize("tilt", ["", " + x1"])
def test_a_cap_mirrors_the_u_of_the_negated_outcome(shape, tilt):
    data = sample(shape)
    u, cap = fit(U + tilt, data), fit(CAP + tilt, data.assign(y=-data.y))
    assert_allclose(cap.fittedvalues, -u.fittedvalues, atol=1e-5)
    assert (cap.status, cap.df_resid) == (u.status, u.df_resid)
    assert_allclose(cap.get_prediction().se_mean, u.get_prediction().se_mean, rtol=1e-3)


def test_a_logistic_cap_mirrors_the_u_of_the_other_outcome():
    data = sample(hyperbola, "binomial")
    u, cap = fit(U, data, "binomial"), fit(CAP, data.assign(y=1 - data.y), "binomial")
    assert_allclose(cap.fittedvalues, 1 - u.fittedvalues, atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("shape", "degree"), [(bowl, 2), (np.sqrt, 1)])
def test_the_limits_are_the_quadratic_and_the_line(shape, degree, family):
    data = sample(shape, family)
    ours = fit(U, data, family)
    theirs = peer(data, family, *(data.x1 ** (power + 1) for power in range(degree)))
    assert ours.status != "interior"
    assert ours.llf == pytest.approx(theirs.llf, abs=1e-4)
    assert ours.params["x2"] == pytest.approx(theirs.params[degree], abs=1e-5)
    assert ours.curve_params.coef.iloc[-1] == pytest.approx(theirs.params[degree - 1], rel=1e-4)


@pytest.mark.parametrize("lopsided", [False, True])
def test_a_v_is_the_best_two_piece_line(lopsided):
    data = sample(lambda x: spike(x) + 0.2 * lopsided * x, n=150)
    ours = fit(U + " + x1" * lopsided, data)
    vertex, theirs = best_hinge(data, *[data.x1] * lopsided)
    assert ours.curve_params.coef["vertex"] == pytest.approx(vertex, abs=1e-4)
    assert_allclose(ours.fittedvalues, theirs.fittedvalues, atol=1e-4)


@pytest.mark.filterwarnings("ignore:separation")  # one sample's last 25 rows are all events
@pytest.mark.parametrize("family", ["gaussian", "binomial", "cox"])
@pytest.mark.parametrize("shape", [hyperbola, np.sqrt, lambda x: np.exp(0.3 * x), np.sin])
def test_a_lopsided_u_or_cap_is_never_worse_than_what_it_nests(shape, family):
    data = sample(shape, family, seed=1, n=200)
    lopsided = [fit(f"{terms} + x1", data, family).llf for terms in (U, CAP)]
    assert lopsided[0] > fit(U, data, family).llf - CLOSE_AIC / 2
    assert min(lopsided) > peer(data, family, data.x1).llf - CLOSE_AIC / 2
    assert max(lopsided) > peer(data, family, data.x1, data.x1**2).llf - CLOSE_AIC / 2


@pytest.mark.parametrize("side", [1, -1])
def test_a_lopsided_bend_is_not_spent_on_a_few_extreme_rows(side):
    data = sample(lambda x: x, n=200)
    data.loc[data.x1.nlargest(3).index, "y"] += 3
    data["x1"] *= side
    ours = fit(f"{U} + x1", data)
    vertex = ours.curve_params.coef["vertex"]
    assert min((data.x1 <= vertex + 1e-6).mean(), (data.x1 >= vertex - 1e-6).mean()) >= 0.05
    # A vertex nearer the end would have fitted better.
    hinge = abs(data.x1 - side * (side * data.x1).nlargest(4).min())
    assert peer(data, "gaussian", data.x1, hinge).ssr < ours.ssr


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_the_optimum_is_that_of_a_brute_force_search(family):
    data = sample(hyperbola, family, seed=2, n=150)

    def deviance(point):
        return -2 * peer(data, family, np.hypot(point[1], data.x1 - point[0])).llf

    start = min(((v, w) for v in (1, 3, 5, 7, 9) for w in (0.3, 3)), key=deviance)
    best = minimize(deviance, start, method="Nelder-Mead", options={"xatol": 0.01, "fatol": 1e-3})
    assert -2 * fit(U, data, family).llf == pytest.approx(best.fun, abs=CLOSE_AIC)


@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize("terms", [U, f"{U} + x1", "real(1) + imag(x1) + imag(x2)"])
def test_units_the_sign_of_a_variable_and_row_order_change_nothing(terms, family):
    data = sample(hyperbola if "real(x1)" in terms else lambda x: -hyperbola(x), family, seed=3)
    moved = data.sample(frac=1, random_state=0).assign(
        x1=lambda d: 3e6 - 1e5 * d.x1, x2=lambda d: 1e-5 * d.x2
    )
    if family == "cox":
        moved["y"] *= 365.25
    first, second = fit(terms, data, family), fit(terms, moved, family)
    assert second.aic == pytest.approx(first.aic, abs=CLOSE_AIC)
    assert (second.status, second.converged) == (first.status, True)
    assert_allclose(
        second.predict(moved, which="linear").sort_index(),
        first.predict(data, which="linear"),
        atol=1e-3,
    )


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_a_level_with_no_events_warns_and_leaves_the_curve_of_the_other_rows(family):
    data = sample(hyperbola, family)
    data.loc[data.g == "c", "event" if family == "cox" else "y"] = 0
    with pytest.warns(PerfectSeparationWarning, match=r"g\[T.c\] can grow without end"):
        separated = fit(f"{U} + g", data, family)
    rest = fit(f"{U} + g", data[data.g != "c"], family)
    assert separated.params["g[T.c]"] == -np.inf
    assert separated.llf == pytest.approx(rest.llf, abs=CLOSE_AIC / 2)
    assert separated.params["x2"] == pytest.approx(rest.params["x2"], abs=1e-4)


def test_a_curve_that_separates_the_outcomes_warns():
    data = sample(hyperbola).assign(y=lambda d: 1.0 * (abs(d.x1 - 4) > 2))
    with pytest.warns(PerfectSeparationWarning, match="no finite estimate"):
        fit(U, data, "binomial")
