"""Default intervals and tests do not change with units or row order, on data full of ties."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mdstats as md

STRETCH, SHIFT = 2.54, 17.0


def sample(seed, n, digits):
    rng = np.random.default_rng(seed)
    x = (10 * rng.beta(2, 3, n)).round(digits)
    z = rng.normal(size=n) + x / 3
    curve = [np.abs(x - 3), -3 * np.exp(-((x - 4) ** 2)), 0.3 * x][seed % 3]
    return pd.DataFrame({"x": x, "z": z, "y": curve + 0.3 * z + rng.standard_t(5, n)})


def shape_figures(data, stretch=1.0, shift=0.0):
    turn = md.mdvlm("y ~ 1 + real(1) + real(x) + z", data).fit().turning_point("x")
    places = (np.array([*turn.conf_int, turn.data_estimate, turn.shape.split]) - shift) / stretch
    return [*places, turn.shape.left.pvalue, turn.shape.right.pvalue, turn.form_pvalue]


@pytest.mark.parametrize(("n", "digits"), [(60, 0), (100, 1), (600, 0)])
def test_the_turn_and_the_shape_test(n, digits):
    for seed in range(12):
        data = sample(seed, n, digits)
        other = data.assign(x=STRETCH * data.x + SHIFT, y=37.3 * data.y)[::-1]
        assert_allclose(shape_figures(other, STRETCH, SHIFT), shape_figures(data), atol=1e-4)


@pytest.mark.parametrize("stretch", [1.0, 0.1, 0.7, 2.54, 1 / 3])
def test_a_gap_of_exactly_three_steps_makes_no_strays(stretch):
    x = np.append(np.tile(np.arange(6.0), 30), 8.0)
    y = np.abs(x - 3) + np.random.default_rng(0).normal(size=len(x))
    fit = md.mdvlm("y ~ 1 + real(x)", {"x": stretch * x + 1.1, "y": y}).fit()
    assert fit.shape_test("x").n_strays == 0


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("terms", ["imag(1) + imag(x)", "imag(x)"])
def test_a_fitted_line_stays_straight_past_the_data_with_one_band(terms, family):
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 10, 400)
    data = pd.DataFrame({"x": x, "y": 1.0 * (rng.logistic(size=400) < 0.08 * (x - 3) ** 2 - 2)})
    fits = [md.glm(f"y ~ {terms}", rows, family=family).fit() for rows in (data, data[::-1])]
    line = md.glm("y ~ x", data, family=family).fit()
    far = {"x": np.array([-30.0, 12.0, 20.0, 40.0])}
    assert fits[0].deviance == pytest.approx(line.deviance)
    assert_allclose(*(fit.predict(far, which="linear") for fit in (fits[0], line)), atol=1e-5)
    assert fits[0].turning_point("x").kind == "none"
    assert_allclose(*(fit.curve("x", [1, 5, 9]) for fit in fits), atol=1e-5)
