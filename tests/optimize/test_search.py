import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import adjusted, arch, correlated, mixed, plain_ssr, simulate, u_shape
from scipy.optimize import least_squares

import mdstats as md
from mdstats.optimize import miniature, minima

MEANS = {
    "u": u_shape,
    "arch": arch,
    "mixed": adjusted,
    "correlated": correlated,
    "weak": lambda d: 50 + 0.05 * d.x1,
    "vee": lambda d: 3 * abs(d.x1 - 4),
    "steep": lambda d: np.exp(0.4 * d.x1) + d.x2,
}
FORMULAS = [
    "real(1) + real(x1)",
    "real(1) + imag(x1) + imag(x2)",
    "real(x1) + imag(x2)",
    "real(x1) + real(x2) + z + g",
    "real(x1 + x3) + imag(x2)",
    "real(x1) + real(x3) + imag(x2)",
    "real(1) + real(x1 + g) + real(x2)",
]
CASES = st.tuples(
    st.sampled_from(sorted(MEANS)), st.sampled_from(FORMULAS), st.sampled_from(["estimate", 0, 0.5])
)


def gap(fit, ssr):
    return fit.nobs * np.log(fit.ssr / ssr)


@settings(derandomize=True, deadline=None, phases=[Phase.generate], max_examples=40)
@given(CASES, st.integers(0, 1000))
def test_invariances(case, seed):
    mean, formula, corr = case
    data = simulate(MEANS[mean], 150, seed=seed)
    fit = md.mdvlm(f"y ~ {formula}", data, corr=corr).fit()
    assert fit.converged
    moved = data.sample(frac=1, random_state=seed).assign(
        x1=lambda d: d.x1 * 1e6,
        x2=lambda d: 2000 - d.x2,
        y=lambda d: d.y * 1e-6,
        g=lambda d: pd.Categorical(d.g, ["c", "a", "b"]),
    )
    terms = formula.replace("x1 + ", "x1+").split(" + ")
    other = md.mdvlm(f"y ~ {' + '.join(terms[::-1])}", moved, corr=corr).fit()
    assert gap(fit, other.ssr * 1e12) == pytest.approx(0, abs=0.01)
    assert (other.df_resid, other.status) == (fit.df_resid, fit.status)
    single = data.astype(dict.fromkeys(["y", "x1", "x2", "x3"], "float32"))
    assert md.mdvlm(f"y ~ {formula}", single, corr=corr).fit().aic == pytest.approx(
        fit.aic, abs=0.01
    )


def test_estimates_change_as_the_algebra_says():
    data = simulate(mixed)
    a, b, c, d = md.mdvlm("y ~ real(x1) + imag(x2)", data).fit().params
    moved = data.assign(x1=data.x1 * 1e6, x2=data.x2 + 2000, y=data.y * 1e-6)
    expected = 1e-6 * np.array([a, b / 1e6, c - 2000 * d, d])
    assert_allclose(md.mdvlm("y ~ real(x1) + imag(x2)", moved).fit().params, expected, rtol=1e-7)


def test_same_answer_with_no_global_random_state():
    data = simulate(adjusted)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (md.mdvlm("y ~ real(x1 + x3) + imag(x2)", data).fit() for _ in range(2))
    assert first.params.equals(second.params)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@settings(derandomize=True, deadline=None, phases=[Phase.generate], max_examples=12)
@given(CASES, st.integers(0, 1000))
def test_never_beaten_by_scipy_from_random_starts(case, seed):
    mean, formula, corr = case
    data = simulate(MEANS[mean], 60, seed=seed)
    fit = md.mdvlm(f"y ~ {formula}", data, corr=corr).fit()
    fixed = 0.0 if corr == "estimate" else corr
    assert gap(fit, plain_ssr(fit.finite_params, data, fixed)) == pytest.approx(0, abs=0.05)
    rng, names = np.random.RandomState(seed), fit.params.index
    size = np.where(names.str.startswith("real"), 3.0, 0.1)
    surface = fit.model._bound.in_paper_terms.predictor

    def residuals(params):
        return np.nan_to_num(data.y - surface(params).eta(fit.model._bound.design.columns), nan=1e3)

    for _ in range(4):
        end = least_squares(residuals, size * rng.standard_normal(len(names)), max_nfev=30).x
        assert fit.ssr <= fit.model.ssr(end) * np.exp(0.01 / 60)


@pytest.mark.parametrize("mean", sorted(MEANS))
def test_never_worse_than_a_nested_model(mean):
    data = simulate(MEANS[mean], 120, seed=3)
    chains = [
        ["real(x1)", "real(x1) + imag(x2)", "real(x1 + x3) + imag(x2)"],
        ["real(x1 + x2)", "real(x1) + real(x2)", "real(x1) + real(x2) + imag(x3)"],
        ["real(x1)", "real(1) + real(x1)", "real(1) + real(x1) + x1"],
        ["real(1) + imag(x1)", "1 + real(1) + imag(x1)"],
    ]
    for chain in chains:
        sums = [md.mdvlm(f"y ~ {formula}", data).fit().ssr for formula in chain]
        assert (120 * np.diff(np.log(sums)) <= 0.01).all(), chain


@pytest.mark.parametrize(
    ("formula", "mean"),
    [
        ("y ~ real(x1 + x3) + imag(x2) + C(many)", mixed),
        (
            "y ~ real(1) + imag(x1) + C(many)",
            lambda d: np.sqrt(np.maximum(16 - (d.x1 - 5) ** 2, 0)),
        ),
        ("y ~ 1 + real(1) + real(x1) + C(many)", lambda d: 3 * abs(d.x1 - 4) - 9),
    ],
)
def test_many_covariates_can_be_taken_out_of_the_search(formula, mean, monkeypatch):
    data = simulate(mean, noise=0.3).assign(many=lambda d: d.index % 33)
    fit = md.mdvlm(formula, data, weights="w").fit()
    monkeypatch.setattr(minima, "MANY_COVARIATES", 10**9)
    whole = md.mdvlm(formula, data, weights="w").fit()
    assert gap(fit, whole.ssr) == pytest.approx(0, abs=1e-3)
    assert_allclose(fit.bse, whole.bse, rtol=1e-3)


def test_a_v_is_found_exactly():
    data = pd.DataFrame({"x": np.arange(21.0)}).assign(y=lambda d: 2 * abs(d.x - 6))
    fit = md.mdvlm("y ~ real(x)", data).fit()
    assert_allclose(fit.params, [-12, 2], atol=1e-6)


def test_evidence():
    data = simulate(mixed)
    assert md.mdvlm("y ~ real(1) + imag(x1) + imag(x2)", data).fit().proved_global
    searched = md.mdvlm("y ~ real(x1 + x3) + imag(x2)", data).fit()
    assert not searched.proved_global
    assert 3 <= searched.n_starts_agreeing <= searched.n_starts < 100
    assert not md.mdvlm("y ~ real(1) + real(x1) + z", data).fit().proved_global


def test_signs_follow_the_convention():
    data = simulate(lambda d: correlated(d.assign(x2=10 - d.x2, x1=d.x1 - 8)))
    fit = md.mdvlm("y ~ real(x1) + real(x2)", data).fit()
    a, b, c, d, r = fit.params
    assert 0 < -c / d < 10 < -a / b < 15
    assert min(b, d, -r) > 0


@pytest.mark.parametrize(
    ("formula", "mean"),
    [
        ("y ~ real(x1) + imag(x2)", lambda d: 20 + 0.01 * d.x1 - 0.003 * (d.x2 - 5) ** 2),
        ("y ~ real(x1) + real(x2) + real(x3)", lambda d: 20 + 0 * d.x1),
        ("y ~ real(1) + imag(x1)", lambda d: np.sqrt(np.maximum(24 - (d.x1 - 5) ** 2, 0)) + 2),
        ("y ~ real(x1 + rare) + imag(x2) + z", adjusted),
    ],
)
def test_large_data_reach_the_optimum_of_a_search_on_all_rows(formula, mean, monkeypatch):
    data = simulate(mean, 12_000, seed=5).assign(rare=lambda d: np.where(d.index < 3, "r", "s"))
    data["y"] = data.y.clip(0)
    fit = md.mdvlm(formula, data).fit()
    monkeypatch.setattr(miniature, "FEWEST_ROWS", 10**9)
    monkeypatch.setattr(miniature, "_BINS", 10**9)
    whole = md.mdvlm(formula, data).fit()
    assert gap(fit, whole.ssr) == pytest.approx(0, abs=0.01)
    assert (fit.status, fit.df_resid, fit.converged) == (whole.status, whole.df_resid, True)
    assert_allclose(fit.get_prediction().se_mean, whole.get_prediction().se_mean, rtol=1e-3)


@pytest.mark.parametrize("n", [1, 31, 32, 33, 5000])
def test_drawing_by_runs_finds_the_rows_of_a_plain_running_total(n):
    rng = np.random.default_rng(n)
    sizes, shares = rng.lognormal(0, 2, n), rng.random(300)
    expected = sizes.cumsum().searchsorted(shares * sizes.sum())
    assert (miniature._rows_at(sizes, shares) == expected).all()
