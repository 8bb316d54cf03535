import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln

from mdstats.families import cox_kind, make_family
from mdstats.families.efron import Ties

R = json.loads(Path(__file__).with_name("cox_figures.json").read_text())
LUNG = {name: np.array(values, dtype=float) for name, values in R["data"].items()}
COLUMNS = np.array([LUNG["age"], LUNG["loss"], LUNG["ecog"]])
FULL = {"entry": LUNG["entry"], "strata": LUNG["sex"] - 1, "offset": LUNG["o"]}
GROUPS = {"age": np.array([0]), "health": np.array([1, 2])}
TRANSFORMS = ("km", "rank", "identity", "log")


def cox(ties="efron", time=LUNG["time"], weights=None, weight_kind="none", **extras):
    extras = {"status": LUNG["status"], **extras}
    return make_family(cox_kind(ties), time, weights, weight_kind, extras, {})


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("case", ["plain", "full"])
def test_everything_equals_r(ties, case):
    family = (
        cox(ties) if case == "plain" else cox(ties, LUNG["time"], LUNG["w"], "precision", **FULL)
    )
    coef = np.zeros(3)
    for _ in range(8):
        at = family.derivatives((coef @ COLUMNS)[None])
        hessian = (COLUMNS * at.second) @ COLUMNS.T - at.coupling(COLUMNS[None])[0]
        coef -= np.linalg.solve(hessian, COLUMNS @ at.first[0])
    eta = coef @ COLUMNS
    tests = [family.proportionality(eta, COLUMNS, GROUPS, name) for name in TRANSFORMS]
    strata = np.arange(1 if case == "plain" else 2)[:, None]
    ours = {
        "coef": coef,
        "loglike": family.loglike(eta, 0),
        "cov": np.linalg.inv(family.information(eta, COLUMNS)),
        "martingale": family.residuals(eta, "martingale")[::9],
        "deviance": family.residuals(eta, "deviance")[::9],
        "scores": family.row_scores(eta, COLUMNS)[:, ::9],
        "hazard": family.baseline(eta).at([0.5, 3, 10.5, 20], strata),
        "zph": [[one.statistic for one in (*t.groups.values(), t.overall)] for t in tests],
    }
    for name, values in ours.items():
        assert_allclose(np.ravel(values), R[f"{ties} {case}"][name], rtol=1e-8, err_msg=name)
    assert (tests[0].groups["health"].df, tests[0].overall.df) == (2, 3)
    assert_allclose(family.loglike_rows(eta, 1).sum(), ours["loglike"])


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_frequency_weights_are_repeated_rows_in_the_test_of_proportionality(transform):
    counts = np.arange(90) % 3 + 1
    rows, eta = np.repeat(np.arange(90), counts), COLUMNS[0] / 50
    weighted = cox(weights=counts, weight_kind="frequency", **FULL)
    repeated = cox(**FULL).take(rows)
    assert_allclose(
        weighted.proportionality(eta, COLUMNS, {}, transform).overall,
        repeated.proportionality(eta[rows], COLUMNS[:, rows], {}, transform).overall,
    )


@pytest.mark.parametrize("unit", [1e-9, 0.1, 1e9])
def test_times_that_differ_by_rounding_are_tied_in_any_unit(unit):
    blurred = unit * LUNG["time"] * (1 + 1e-13 * (np.arange(90) % 7))
    eta = COLUMNS[0] / 50
    assert_allclose(
        cox(time=blurred, entry=unit * LUNG["entry"]).deviance(eta),
        cox(entry=LUNG["entry"]).deviance(eta),
        rtol=1e-13,
    )


def test_a_time_of_zero_is_at_risk():
    eta = COLUMNS[0] / 50
    assert cox(time=LUNG["time"] - LUNG["time"].min()).deviance(eta) == cox().deviance(eta)


@pytest.mark.parametrize("spread", [1, 8, 60])
def test_delayed_entry_and_strata_keep_their_digits_over_a_wide_range(spread):
    rng = np.random.default_rng(spread)
    entry, strata = rng.uniform(0, 5, 90), rng.integers(0, 4, 90)
    time, eta = entry + rng.exponential(size=90), spread * rng.normal(size=90)
    events = np.flatnonzero(LUNG["status"])
    when = time[events, None]
    risks = np.exp(eta) * ((entry < when) & (when <= time) & (strata == strata[events, None]))
    shares = risks / risks.sum(axis=1, keepdims=True)
    at = cox(time=time, entry=entry, strata=strata).derivatives(eta[None])
    assert_allclose(at.loss, -np.log(shares[np.arange(len(events)), events]).sum(), rtol=1e-11)
    assert_allclose(at.second[0], shares.sum(axis=0), atol=1e-10)
    means = shares @ COLUMNS.T
    assert_allclose(at.coupling(COLUMNS[None])[0], means.T @ means, rtol=1e-10)


def test_a_row_that_is_never_at_risk_has_no_say():
    time, eta = LUNG["time"].copy(), COLUMNS[0] / 50
    idle = np.flatnonzero(LUNG["status"] == 0)[0]
    time[idle] = 0.5
    family = cox(time=time)
    before, eta[idle] = family.deviance(eta), 5000
    assert_allclose(family.deviance(eta), before)
    working = family.working(eta)
    assert (working.weights[idle], working.response[idle]) == (0, 5000)


def test_simulated_times_follow_the_hazard_ratio_and_the_censoring():
    rng = np.random.default_rng(0)
    x, strata, entry = rng.normal(size=4000), rng.integers(0, 3, 4000), rng.uniform(size=4000)
    life, limit = rng.exponential(np.exp(strata - x)), rng.exponential(3, 4000)
    family = cox(
        time=entry + np.minimum(life, limit), status=life < limit, entry=entry, strata=strata
    )
    drawn = family.simulate(x, 1.0, rng)
    assert (drawn.outcome > entry).all()
    assert (drawn.outcome != family.outcome).mean() > 0.5
    assert_allclose(drawn.n_events, family.n_events, rtol=0.05)
    assert drawn.row_scores(x, x[None]).sum() ** 2 < 9 * drawn.information(x, x[None])[0, 0]


@pytest.mark.parametrize("size", [2, 10, 11, 37, 5000])
def test_means_over_tied_failures_equal_plain_sums(size):
    shares, f = np.array([[1.0, 0.3, 1e-9]]), np.arange(size)[:, None] / size
    u = 1 / (1 - f * shares)
    plain = np.mean([np.log(u), u, f * u, u * u, f * u * u, (f * u) ** 2], axis=1)
    means = Ties.of(np.full((1, 3), size)).means(shares)
    assert_allclose(means[:, 0], plain, rtol=1e-11, atol=1e-15)


def test_billions_of_tied_rows_need_no_more_memory_than_a_few():
    size = 3_000_000_000
    family = make_family(
        cox_kind("efron"),
        np.ones(1),
        np.array([size * 1.0]),
        "frequency",
        {"status": np.ones(1)},
        {},
    )
    assert family.deviance(np.zeros(1)) == pytest.approx(2 * gammaln(size + 1), rel=1e-12)
