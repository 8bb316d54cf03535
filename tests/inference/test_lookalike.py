"""Intervals of a rounded fit allow for a V that the data cannot rule out."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mdstats as md

POINTS = [2.0, 4.0, 4.5, 8.0]


def sample(seed, truth=np.abs, n=300, noise=2.0):
    rng = np.random.RandomState(seed)
    x, z = rng.uniform(0, 10, (2, n))
    return pd.DataFrame({"x": x, "z": z, "y": truth(x - 4) + rng.normal(0, noise, n)})


def rounded(data, terms="1 + real(1) + real(x) + z"):
    return md.mdvlm(f"y ~ {terms}", data).fit()


def test_a_contrast_with_the_corner_of_a_true_vee_is_covered():
    table = pd.concat(rounded(sample(seed)).curve("x", [5], ref=4) for seed in range(120))
    assert ((table.lower <= 1) & (table.upper >= 1)).mean() > 0.9


@pytest.mark.parametrize("n", [2000, 100_000])
def test_a_vee_that_the_data_rule_out_costs_nothing(n):
    fit = rounded(sample(0, np.square, n))._fit
    assert fit.for_effects is fit.off_edges


def test_the_lookalike_keeps_to_units_and_signs_and_survives_without_rows():
    data = sample(1, lambda x: x * x / 12)
    fit = rounded(data)
    assert 0.01 < fit._fit.lookalike.weight < 0.5
    table = fit.curve("x", POINTS, ref=4)
    other = rounded(
        data.assign(x=5 - 100 * data.x, y=1e3 - 10 * data.y), "1 + imag(1) + imag(x) + z"
    )
    mirrored = other.curve("x", [5 - 100 * x for x in POINTS], ref=-395)
    assert_allclose(mirrored.upper, -10 * table.lower, rtol=1e-3)
    fit.save(file := BytesIO(), remove_data=True)
    bare = md.load(file.getvalue())
    assert_allclose(bare.get_prediction(data).se_mean, fit.get_prediction(data).se_mean)


def test_a_slope_has_the_error_of_a_short_contrast():
    fit = rounded(sample(1, lambda x: x * x / 12))
    slope = fit.get_margeff(at="mean", atexog={"x": 8.0}).margeff_se["x"]
    assert fit.contrast("x", 8.005, 7.995).se == pytest.approx(0.01 * slope, rel=0.02)


@pytest.mark.parametrize("seed", [4, 8, 9])
def test_a_rounded_fit_has_the_same_band_from_counted_and_repeated_rows(seed):
    data = sample(seed, n=150).assign(w=lambda d: 1 + 2 * (d.x > 5))
    counted = md.mdvlm("y ~ 1 + real(1) + real(x) + z", data, freq_weights="w").fit()
    repeated = rounded(data.loc[data.index.repeat(data.w)[::-1]])
    assert_allclose(counted.curve("x", POINTS), repeated.curve("x", POINTS), rtol=1e-6)


def test_a_vee_allows_for_a_rounder_curve_even_where_rows_are_tied_at_its_vertex():
    x = np.arange(600) % 12
    y = np.abs(x - 4) - 0.01 * (x == 4) + 0.3 * (-1) ** (np.arange(600) // 12)
    fit = rounded({"x": x, "y": y}, "1 + real(1) + real(x)")
    assert fit.status == "boundary"
    assert 0.1 < fit._fit.lookalike.weight <= 0.5
