"""Newton's derivatives against central differences, through the root and the coordinates."""

import numpy as np
import pytest
from awkward import awkward
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mdstats as md
from mdstats.families.base import Derivatives
from mdstats.optimize.objective import Objective, ScoreObjective
from mdstats.predictor import quadratic, root

STEP = 1e-5
seeded = settings(derandomize=True, deadline=None, phases=[Phase.generate], max_examples=40)
SEEDS, SIGNS = st.integers(0, 10_000), st.sampled_from([1.0, -1.0])
# The parabola, both sides of the root's change of formula, and the plain root.
SHARPNESS = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1.5)


def differences(function, point):
    """``function`` takes a batch of points. The first axis of the result is the coordinate."""
    steps = STEP * np.eye(len(point))
    return (function(point + steps) - function(point - steps)) / (2 * STEP)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-6 * max(np.abs(expected).max(), 1))


def drawn(seed, sharpness, sign, free):
    """A constant and a score of two columns under the root, then two covariates."""
    rng = np.random.RandomState(seed)
    columns = rng.uniform(-1, 1, (4, 12))
    columns[2] = 1
    loadings = np.array([[0.0, 0, 1], [1, 0, 0]])
    pairs, entries = np.array([[0, 0, 1], [0, 1, 1]]), np.array([[1], [1]])[:, :free]
    form = quadratic.Form(pairs, loadings, entries, 2, sharpness is not None, sign)
    inside = np.array([2, 0, 0, 0])[: form.n_inside] + rng.uniform(-0.3, 0.3, form.n_inside)
    return form, np.r_[inside, [sharpness] * form.raised, rng.normal(size=2)], columns


def predictor(form, coefs, columns):
    f = quadratic.evaluate(form, coefs, columns)
    own = root.evaluate(form, coefs, f.value)
    return f, own, root.eta(form, coefs, columns, own.value)


@seeded
@given(SEEDS, SHARPNESS, SIGNS)
def test_a_raised_root_is_a_plain_one_less_a_constant_or_a_parabola(seed, k, sign):
    form, coefs, columns = drawn(seed, k, sign, 1)
    f, own, _ = predictor(form, coefs[None], columns)
    if k > 1e-3:
        assert_close(own.value, np.sqrt((1 - k) ** 2 / k**2 + f.value / k) - (1 - k) / k)
    else:
        assert_allclose(own.value, f.value / 2, rtol=k + 1e-12)


@seeded
@given(SEEDS, st.none() | SHARPNESS, SIGNS, st.integers(0, 1))
def test_the_predictors_jacobian(seed, sharpness, sign, free):
    form, coefs, columns = drawn(seed, sharpness, sign, free)
    f, own, _ = predictor(form, coefs[None], columns)
    jacobian = root.jacobian(form, columns, f.gradient, own.value, root.slope(form, own.length))
    assert_close(jacobian[0], differences(lambda c: predictor(form, c, columns)[2], coefs))
    expected = differences(lambda c: predictor(form, c, columns)[1].length ** 2, coefs)
    gradient = root.radicand_gradient(form, coefs[None], f.value, f.gradient)
    assert_close(gradient, expected[: form.n_curve])


def squares(eta):
    return Derivatives(0.5 * np.square(eta - 1).sum(axis=1), eta - 1, None, None)


def logistic(eta):
    risk = 1 / (1 + np.exp(-eta))
    return Derivatives(np.logaddexp(0, eta).sum(axis=1), risk, risk * (1 - risk), None)


def one_risk_set(eta):
    """As in a Cox model, the rows are coupled."""
    total = np.exp(eta).sum(axis=1)
    shares = np.exp(eta) / total[:, None]

    def coupling(columns):
        means = columns @ shares[:, :, None]
        return means @ means.swapaxes(1, 2)

    return Derivatives(np.log(total), shares, shares, coupling)


@pytest.mark.parametrize("loss", [squares, logistic, one_risk_set])
@seeded
@given(SEEDS, st.none() | SHARPNESS, SIGNS, st.integers(0, 1), st.booleans())
def test_a_loss_carried_back_through_the_root(loss, seed, sharpness, sign, free, walled):
    form, point, columns = drawn(seed, sharpness, sign, free)

    def sums(coefs):
        f, own, eta = predictor(form, coefs, columns)
        rows, under = loss(eta), own.length**2
        barrier = (-1 / under, 1 / under**2) if walled else None
        value = rows.loss - walled * np.log(under).sum(axis=1)
        return value, *root.loss_derivatives(form, coefs, columns, f, own, rows, barrier)

    _, gradient, hessian = sums(point[None])
    assert_close(gradient[0], differences(lambda c: sums(c)[0], point))
    assert_close(hessian[0], differences(lambda c: sums(c)[1], point))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ real(u) + imag(z)",
        "y ~ real(x + z) + imag(u) + g",
        "y ~ 1 + real(1) + real(u + z)",
        "y ~ 1 + real(1) + real(u) + real(z) + x",
        "dead ~ imag(1) + imag(u) + u",
        "dead ~ real(1) + imag(u) + z",
    ],
)
@settings(seeded, max_examples=2)
@given(SEEDS)
def test_the_objective_in_every_system_that_a_search_uses(formula, seed):
    visited, original = {}, ScoreObjective.__call__

    def watched(self, theta, members, softness):
        local = original(self, theta, members, softness)
        clear = np.flatnonzero((local.lowest > 0.02) & (np.abs(theta).max(axis=1) < 10))
        if len(clear):
            plain = Objective(self.data, self.polynomial, self.walled)
            visited.setdefault((self.polynomial, self.data), (plain, theta[clear[0]].copy()))
        return local

    family = "binomial" if formula.startswith("dead") else None
    data = awkward(seed, 120).assign(
        y=lambda d: d.y + 5, dead=lambda d: d.dead.mask(d.index % 9 == 0, 1)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ScoreObjective, "__call__", watched)
        (md.glm(formula, data, family=family) if family else md.mdvlm(formula, data)).fit()
    assert visited
    for objective, point in visited.values():

        def at(theta, objective=objective):
            return objective(theta, np.arange(len(theta)), np.full(len(theta), 0.01))

        local = at(point[None])
        assert_close(local.gradient[0], differences(lambda t: at(t).value, point))
        assert_close(local.hessian[0], differences(lambda t: at(t).gradient, point))
