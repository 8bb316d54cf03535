import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special

from mdstats.errors import DataError
from mdstats.families import cox_kind, link_of, make_family, read_kind

F, L, N = sm.families, sm.families.links, 60
CHANCES = (L.Logit, L.Probit, L.CLogLog, L.LogLog, L.Cauchy, L.Log, L.LogC, L.Identity)
LAWS = [
    *(F.Binomial(link()) for link in CHANCES),
    *(F.Poisson(link()) for link in (L.Log, L.Sqrt, L.Identity)),
    F.NegativeBinomial(alpha=0.7),
    F.Gamma(),
    F.Gamma(L.Log()),
    F.InverseGaussian(),
    F.Gaussian(L.Log()),
    F.Tweedie(var_power=1.4),
    F.Tweedie(L.Power(0.3), var_power=1.6),
]
GLMS = [read_kind(law) for law in LAWS]
KINDS = [*GLMS, read_kind("gaussian"), cox_kind("efron"), cox_kind("breslow")]
every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: f"{kind.name}-{kind.link}")


def sample(kind, weight_kind="none", trials=False):
    """A family, a predictor in its range, and two columns."""
    rng = np.random.default_rng(1)
    columns, extras = rng.uniform(-1, 1, (2, N)), {"offset": rng.uniform(-0.02, 0.02, N)}
    y = rng.poisson(2, N) + 0.5 * (kind.name in ("gamma", "inversegaussian"))
    if kind.name == "binomial" and trials:
        extras["failures"] = rng.poisson(2, N) + (y == 0)
    elif kind.name == "binomial":
        y = y > 2
    elif kind.name == "cox":
        extras |= {"status": rng.random(N) < 0.7, "strata": rng.integers(0, 3, N)}
        y, extras["entry"] = y + 1, rng.integers(0, y + 1)
    weights = None if weight_kind == "none" else rng.integers(1, 4, N)
    eta = link_of(kind).of_mean((0.4 if kind.name == "binomial" else 2) * (1 + columns[0] / 5))
    return make_family(kind, y, weights, weight_kind, extras, {}), eta, columns


def along(at, columns):
    hessian = (columns * (1 if at.second is None else at.second[..., None, :])) @ columns.T
    if at.coupling is not None:
        hessian = hessian - at.coupling(np.broadcast_to(columns, (len(at.loss), *columns.shape)))
    return at.loss, at.first @ columns.T, np.broadcast_to(hessian, (len(at.loss), 2, 2))


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("weight_kind", ["none", "precision", "frequency"])
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
def test_statistics_equal_statsmodels(law, weight_kind):
    family, _, columns = sample(read_kind(law), weight_kind, trials=weight_kind != "none")
    y, design = family.outcome, np.array([np.ones(N), columns[0]])
    if family.trials is not None:
        y = np.column_stack([y, 1 - y]) * family.trials[:, None]
    weights = {"var_weights": family.precisions, "freq_weights": family.counts}
    start = [link_of(family.kind).of_mean(family.outcome.mean()), 0]
    model = sm.GLM(y, design.T, pickle.loads(pickle.dumps(law)), offset=family.offset, **weights)
    theirs = model.fit(start, tol=1e-13)
    eta = theirs.params @ design
    assert_allclose(family.deviance(eta), theirs.deviance, rtol=1e-10)
    assert_allclose(family.loglike(eta, theirs.df_resid), theirs.llf, rtol=1e-10)
    assert_allclose(family.dispersion(eta, theirs.df_resid), theirs.scale, rtol=1e-10)
    assert_allclose(family.residuals(eta, "pearson"), theirs.resid_pearson, atol=1e-9)
    assert_allclose(family.residuals(eta, "deviance"), theirs.resid_deviance, atol=1e-9)
    information = -model.hessian(theirs.params, scale=1.0, observed=False)
    assert_allclose(family.information(eta, design), information, rtol=1e-9)


@every_kind
@pytest.mark.parametrize("weight_kind", ["none", "precision"])
def test_derivatives_equal_finite_differences(kind, weight_kind):
    family, eta, columns = sample(kind, weight_kind, trials=weight_kind != "none")
    etas = eta + 1e-6 * np.array([0, 1, -1])[:, None] * columns[1]
    for repeats in (None, np.tile(np.arange(N) % 3, (3, 1))):
        loss, score, hessian = along(family.derivatives(etas, repeats=repeats), columns)
        assert_allclose((loss[1] - loss[2]) / 2e-6, score[0, 1], rtol=1e-6, atol=1e-6)
        assert_allclose((score[1] - score[2]) / 2e-6, hessian[0, 1], rtol=1e-6)
    response, weights = family.working(eta)
    pulls = (eta - response) * (1 if weights is None else weights)
    assert_allclose(pulls, family.derivatives(eta[None]).first[0], atol=1e-12)
    assert np.isfinite(family.working().response).all()


@every_kind
def test_repeats_and_frequency_weights_are_repeated_rows_in_any_order(kind):
    family, eta, columns = sample(kind, "frequency")
    rng = np.random.default_rng(2)
    repeats = rng.poisson(1, (2, N))
    batch = along(family.derivatives(np.array([eta, eta]), repeats=repeats), columns)
    for member in range(2):
        rows = rng.permutation(np.repeat(np.arange(N), repeats[member] * family.counts.astype(int)))
        taken = family.take(rows)
        plain = type(family)(**(vars(taken) | {"weights": None, "weight_kind": "none"}))
        alone = along(plain.derivatives(eta[None, rows]), columns[:, rows])
        for ours, expected in zip(batch, alone, strict=True):
            assert_allclose(ours[member], expected[0], rtol=1e-10)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != read_kind("gaussian")])
@pytest.mark.parametrize("weight_kind", ["none", "precision"])
def test_far_members_are_never_nan_and_spoil_no_other(kind, weight_kind):
    family, eta, columns = sample(kind, weight_kind, trials=weight_kind != "none")
    sizes = [sign * size for size in (40, 300, 705, 1e4, 1e30) for sign in (1, -1)]
    etas = np.array([eta, *np.outer(sizes, columns[1]), *np.outer(sizes, np.ones(N))])
    loss, score, hessian = along(family.derivatives(etas), columns)
    assert_allclose(2 * loss[0], family.deviance(eta))
    assert (loss > 0).all()
    assert (loss[1:11] > loss[0]).all()
    assert np.isfinite(score).all()
    assert np.isfinite(hessian).all()


def test_a_row_left_out_of_a_resample_may_be_out_of_range():
    family, eta, _ = sample(read_kind("gamma"))
    etas, repeats = np.array([eta, eta]), np.ones((2, N))
    etas[:, 0], repeats[0, 0] = -1, 0
    expected = family.take(np.arange(1, N)).deviance(eta[1:]) / 2
    assert_allclose(family.derivatives(etas, repeats=repeats).loss, [expected, np.inf])


@pytest.mark.parametrize(
    ("name", "eta", "loss"),
    [
        ("logit", -1000, 1000),
        ("logit", 50, np.exp(-50)),
        ("probit", -50, 1250 + np.log(50 * np.sqrt(2 * np.pi)) - np.log1p(-1 / 2500 + 3 / 2500**2)),
        ("probit", 10, special.erfc(10 / np.sqrt(2)) / 2),
        ("cloglog", -1000, 1000),
        ("cloglog", 4, np.exp(-np.exp(4))),
    ],
)
def test_the_tails_are_accurate(name, eta, loss):
    success = make_family(read_kind(name), np.array([1, 0]), None, "none", {}, {}).take([0])
    at = success.derivatives(eta + np.array([[0], [1e-5], [-1e-5]]))
    assert_allclose(at.loss[0], loss, rtol=1e-11)
    assert_allclose((at.loss[1] - at.loss[2]) / 2e-5, at.first[0], rtol=1e-6)
    assert_allclose((at.first[1] - at.first[2]) / 2e-5, at.second[0], rtol=1e-6, atol=1e-300)


@pytest.mark.parametrize("kind", KINDS[:-2])
def test_links_and_simulated_outcomes_have_the_right_moments(kind):
    family, eta, _ = sample(kind, "precision", trials=True)
    link = link_of(kind)
    for curve, derivative in ((link.mean, link.slope), (link.slope, link.bend)):
        assert_allclose((curve(eta + 1e-6) - curve(eta - 1e-6)) / 2e-6, derivative(eta), 1e-6, 1e-8)
    rows, dispersion = np.tile(np.arange(N), 300), 0.3 if family.n_events is None else 1.0
    drawn = family.take(rows).simulate(eta[rows], dispersion, np.random.default_rng(3))
    errors = drawn.residuals(eta[rows], "pearson") / np.sqrt(dispersion)
    assert_allclose([errors.mean(), errors.var()], [0, 1], atol=0.05)


def test_events_exposure_and_one_sided_rows():
    y, weights = np.array([0, 1, 3]), np.array([1, 2, 3])
    counts = make_family(read_kind("Poisson"), y, weights, "sampling", {"exposure": y + 1}, {})
    assert (counts.n_events, counts.weights.mean(), list(counts.one_sided())) == (4, 1, [-1, 0, 0])
    assert_allclose(counts.residuals(np.zeros(3)), -1)
    shares = make_family(read_kind(F.Binomial), y, weights, "frequency", {"failures": 3 - y}, {})
    assert (shares.n_events, list(shares.one_sided())) == (11, [-1, 0, 1])
    assert link_of(shares.kind).ratio_name == "odds ratio"


@pytest.mark.parametrize(
    ("name", "outcome", "extras", "message"),
    [
        ("logistic", [1, 2], {}, "'y' is coded 1/2"),
        ("logistic", [0, 3], {}, "'y' is outside 0 to 1 in 1 of 2"),
        ("logistic", [1, 1], {}, "only events"),
        ("logistic", [0, 0], {}, "no events"),
        ("logistic", [0, 1], {"failures": [0, 1]}, "no trials"),
        ("logistic", [0, 1], {"failures": [1, -1]}, "'failures' is negative"),
        ("logistic", [0, 1], {"exposure": [1, 1]}, "log link"),
        ("poisson", [0, 1], {"exposure": [0, 1]}, "must be positive"),
        ("poisson", [0, 1], {"failures": [0, 1]}, "binomial model"),
        ("Negative Binomial", [-1, 1], {}, "'y' is negative"),
        ("poisson", [0, 0], {}, "no events"),
        ("gamma", [0, 1], {}, "positive values"),
        ("cox", [1, 2], {"status": [1, 2]}, "'dead' is coded 1/2"),
        ("cox", [1, 2], {"status": [0, 2]}, "neither 0 nor 1"),
        ("cox", [1, 2], {"status": [0, 0]}, "no events"),
        ("cox", [-1, 2], {"status": [0, 1]}, "'y' is negative"),
        ("cox", [1, 2], {"status": [0, 1], "entry": [1, 0]}, "not after the entry"),
    ],
)
def test_bad_outcomes_are_named(name, outcome, extras, message):
    kind = cox_kind() if name == "cox" else read_kind(name)
    with pytest.raises(DataError, match=message):
        make_family(kind, outcome, None, "none", extras, {"outcome": "y", "status": "dead"})


@pytest.mark.parametrize(
    ("family", "message"),
    [("cox", "phreg"), ("weibull", "'poisson'"), (F.Tweedie, "var_power"), (3, "a name")],
)
def test_unknown_families_are_refused(family, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read_kind(family)
