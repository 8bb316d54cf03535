import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from samples import adjusted, arch, mixed, simulate, u_shape

import mdstats as md
from mdstats.optimize.refits import refit_batch

FIT = md.mdvlm("y ~ real(x1) + imag(x2) + z", simulate(adjusted)).fit(cov_type="HC1")


@pytest.mark.parametrize("method", ["rows", "wild"])
def test_agrees_with_robust_errors(method):
    result = FIT.bootstrap(800, method, seed=1)
    assert (result.params.shape, result.n_failed) == ((800, 5), 0)
    assert_allclose(result.bse, FIT.bse, rtol=0.12)
    assert (abs(result.conf_int() - FIT.conf_int()).max(axis=1) < 0.5 * FIT.bse).all()


def test_seeded_whatever_the_number_of_jobs():
    with parallel_config("threading"):
        parallel = FIT.bootstrap(600, seed=3, n_jobs=2)
    assert parallel.params.equals(FIT.bootstrap(600, seed=3).params)
    assert not parallel.params.equals(FIT.bootstrap(600, seed=4).params)


def test_clusters_come_from_the_fit():
    data = simulate(u_shape, 100).loc[lambda d: d.index.repeat(4)].reset_index()
    model = md.mdvlm("y ~ real(1) + real(x1)", data)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": "index"})
    for method in (None, "wild"):
        assert_allclose(fit.bootstrap(500, method).bse, fit.bse, rtol=0.15)
    assert_allclose(fit.bootstrap(500, "rows").bse, fit.bse / 2, rtol=0.15)
    assert model.fit().bootstrap(50, groups="index").params.equals(fit.bootstrap(50).params)


def test_signs_are_aligned_when_an_axis_has_mean_zero():
    data = simulate(lambda d: np.sqrt(100 + 4 * (d.x1 - d.x1.mean()) ** 2))
    fit = md.mdvlm("y ~ real(1) + real(x1)", data).fit()
    assert (fit.bootstrap(200).params["real2.x1"] * fit.params["real2.x1"] > 0).all()


@pytest.mark.parametrize(
    ("formula", "mean"),
    [
        ("y ~ real(x1) + imag(x2)", mixed),
        ("y ~ real(1) + imag(x1)", lambda d: 10 + 0.3 * d.x1),
        ("y ~ real(1) + real(x1)", arch),
        ("y ~ real(x1) + real(x2)", lambda d: 20 + d.x1 + d.x2),
    ],
)
def test_a_replicate_is_the_fit_to_its_rows(formula, mean):
    data = simulate(mean, 80)
    fit = md.mdvlm(formula, data).fit()
    counts = np.random.RandomState(0).multinomial(80, np.full(80, 1 / 80), 8).astype(float)
    params = refit_batch(fit._fit.model.problem, fit._fit.optimum, None, counts)[0]
    for row, weights in zip(params, counts, strict=True):
        own = md.mdvlm(formula, data, freq_weights=weights).fit()
        assert 80 * np.log(own.model.ssr(row) / own.ssr) == pytest.approx(0, abs=0.01)


def test_a_replicate_that_loses_a_level_lacks_only_its_parameter():
    data = simulate(u_shape).assign(rare=lambda d: d.index < 2)
    fit = md.mdvlm("y ~ real(1) + real(x1) + rare", data).fit()
    result = fit.bootstrap(300)
    *curve, rare = result.params.isna().sum()
    assert (result.n_failed, curve) == (0, [0, 0, 0])
    assert rare == pytest.approx(300 * np.exp(-2), rel=0.35)
    assert f"absent from {rare} replicates" in str(result)
    assert_allclose(result.bse[:3], fit.bse[:3], rtol=0.2)


def test_losing_the_reference_level_blanks_its_contrasts():
    data = simulate(u_shape).assign(g=lambda d: d.g.mask(d.index < 2, "0"))
    missing = md.ols("y ~ g + x1", data).fit().bootstrap(100).params.isna().sum()
    assert missing.x1 == 0 < missing.Intercept
    assert (missing[:4] == missing.Intercept).all()


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_clusters_with_their_own_effects(family):
    data = simulate(lambda d: u_shape(d) + np.sin(d.site), noise=0.5)
    data["y"] = (
        data.y if family == "gaussian" else np.random.RandomState(0).poisson(np.exp(data.y / 4))
    )
    model = md.glm("y ~ 0 + real(1) + real(x1) + C(site)", data, family=family)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": "site"})
    result = fit.bootstrap(100)
    assert result.n_failed == 0
    assert_allclose(result.bse[:3], fit.bse[:3], rtol=0.3)
    assert result.notes[result.bse.isna()].str.contains("one cluster").all()


@pytest.mark.parametrize(
    "model",
    [
        md.glm("b ~ x1 + z", simulate(u_shape), family="probit"),
        md.glm("w ~ x1", simulate(u_shape), family="poisson", exposure="z", prob_weights="x2"),
        md.phreg("y ~ x2 + z", simulate(u_shape), status="b", strata="g"),
    ],
)
def test_other_families(model):
    fit = model.fit(cov_type="HC0")
    assert_allclose(fit.bootstrap(400).bse, fit.bse, rtol=0.15)
    with pytest.raises(ValueError, match="additive"):
        fit.bootstrap(method="wild")


@pytest.mark.parametrize("family", ["binomial", "probit", "poisson", "cox"])
def test_a_replicate_with_no_event_in_a_level_is_at_a_limit(family):
    data = simulate(u_shape).assign(rare=lambda d: d.index < 40)
    data["b"] = data.b.mask(data.rare, 1.0 * (data.index < 2))
    if family == "cox":
        model = md.phreg("y ~ rare + z", data, status="b")
    else:
        model = md.glm("b ~ rare + z", data, family=family)
    result = model.fit().bootstrap(200)
    assert result.n_limit == pytest.approx(200 * np.exp(-2), rel=0.4)
    assert result.conf_int().loc["rare[T.True]", 0] == -np.inf
    assert result.params.abs().replace(np.inf, 0).max().max() < 5
    assert np.isfinite(result.bse.z)


def test_wild_replicates_keep_the_offset():
    fit = md.glm("y ~ x1", simulate(lambda d: d.x1 + d.z), family="gaussian", offset="z").fit()
    assert (abs(fit.bootstrap(200, "wild").params.mean() - fit.params) < 0.3 * fit.bse).all()


def test_equal_generators_give_equal_replicates():
    first, second = (np.random.Generator(np.random.PCG64(1).jumped()) for _ in range(2))
    params = FIT.bootstrap(5, seed=first).params
    assert params.equals(FIT.bootstrap(5, seed=second).params)
    assert not params.equals(FIT.bootstrap(5, seed=first).params)


# Forking warns of the threads that any BLAS keeps.
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_multiprocessing_backend():
    fit = md.glm("b ~ x1", simulate(u_shape, 60), family="probit").fit()
    with parallel_config("multiprocessing"):
        parallel = fit.bootstrap(300, n_jobs=2)
    assert_allclose(parallel.params, fit.bootstrap(300).params)


def test_many_failures_are_announced(monkeypatch):
    def failing(*arguments):
        params, diverging = refit_batch(*arguments)
        params[::4] = np.nan
        return params, diverging

    monkeypatch.setattr("mdstats.inference.bootstrap.refit_batch", failing)
    with pytest.warns(UserWarning, match="10 of 40"):
        assert len(FIT.bootstrap(40, "wild").params) == 30


def test_a_limit_is_shown_as_one():
    fit = md.mdvlm("y ~ real(1) + real(x1)", simulate(arch, 80)).fit()
    table = fit.bootstrap(10).summary_frame()
    assert_allclose(table.coef, fit.params)
    assert table["std err"].isna().any()
    assert (table["std err"].isna() == (table.note != "")).all()


def test_replicates_at_a_limit_make_an_interval_unbounded():
    data = simulate(lambda d: np.sqrt(100 + 20 * d.x1 - 0.3 * d.x1**2), 60, seed=2)
    result = md.mdvlm("y ~ real(1) + imag(x1)", data).fit().bootstrap(200)
    assert result.n_limit > 5
    assert result.conf_int().loc["real1.Intercept", 1] == result.bse["real1.Intercept"] == np.inf
    assert np.isfinite(result.conf_int().loc["real1.Intercept", 0])


def test_frequency_weights_resample_observations():
    fit = md.mdvlm("y ~ real(1) + real(x1)", simulate(u_shape), freq_weights="w").fit(
        cov_type="HC0"
    )
    for method in ("rows", "wild"):
        assert_allclose(fit.bootstrap(600, method).bse, fit.bse, rtol=0.12)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"nrep": 0}, "nrep"), ({"method": "pairs"}, "wild"), ({"method": "cluster"}, "groups")],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        FIT.bootstrap(**options)
