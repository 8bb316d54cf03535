"""Each stage of the search has a fit that needs it. A stage that no fit needs should be deleted."""

import warnings

import numpy as np
import pytest
from awkward import awkward
from statsmodels.tools.sm_exceptions import ConvergenceWarning, PerfectSeparationWarning

import mdstats as md
from mdstats.optimize import (
    creeping,
    locate,
    miniature,
    multistart,
    objective,
    refits,
    relaxation,
    search,
    vees,
)

CLOSE_AIC = 0.01


def fit(formula, seed, n, corr):
    if formula.startswith("dead"):
        return md.glm(formula, awkward(seed, n), family="binomial", corr=corr).fit()
    return md.mdvlm(formula, awkward(seed, n), corr=corr).fit()


def nothing(*args, **kwargs):
    return []


# For each stage: what switches it off, a fit, and the least AIC known for that fit.
STAGES = {
    "flipped groups": (
        (locate, "with_groups_flipped", lambda structure, data, found, *args: found),
        ("y ~ real(g * u) + real(x)", 9, 150, "estimate"),
        656.19,
    ),
    "Vs": ((search, "crossed", nothing), ("y ~ real(u) + imag(x)", 35, 100, 0), 305.597),
    "Vs among several axes": (
        (vees, "_among_several", nothing),
        ("y ~ 1 + real(x) + real(z)", 4, 100, "estimate"),
        608.197,
    ),
    "Vs on all rows": (
        (locate, "_vees_on_all_rows", nothing),
        ("dead ~ real(1) + real(u) + u", 41, 1500, 0),
        1373.602,
    ),
    "straight parabolas": (
        (multistart, "_among_parabolas", nothing),
        ("y ~ 1 + real(x) + real(u)", 31, 100, 0),
        308.738,
    ),
    "more relaxed starts": (
        (relaxation, "_plainly_convex", lambda *args: True),
        ("y ~ real(1) + imag(u) + u", 105, 60, 0),
        157.596,
    ),
    "other coordinates": (
        (creeping, "_in_other_systems", lambda data, best: best),
        ("y ~ 1 + real(x) + imag(z)", 4, 6000, "estimate"),
        22601.064,
    ),
    "a second linearisation": (
        (locate, "_MOST_LINEARISATIONS", 1),
        ("dead ~ imag(1) + imag(x) + z", 18, 200, 0),
        190.158,
    ),
    "several contenders": (
        (locate, "_MOST_CONTENDERS", 1),
        ("y ~ real(1) + real(x + z)", 17, 4000, 0),
        23558.965,
    ),
}


@pytest.mark.parametrize("stage", STAGES)
def test_the_optimum_is_reached_with_a_stage_and_missed_without_it(stage, monkeypatch):
    switch, case, best = STAGES[stage]
    assert fit(*case).aic == pytest.approx(best, abs=CLOSE_AIC)
    monkeypatch.setattr(*switch)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        assert fit(*case).aic > best + CLOSE_AIC


def test_a_matched_sample_saves_passes_over_all_rows(monkeypatch):
    sizes, accumulate = [], objective.accumulate

    def counted(data, *args, **kwargs):
        sizes.append(data.n_rows)
        return accumulate(data, *args, **kwargs)

    def passes():
        sizes.clear()
        fit("y ~ real(x) + imag(u)", 0, 30_000, "estimate")
        return sizes.count(30_000)

    monkeypatch.setattr(objective, "accumulate", counted)
    matched = passes()
    monkeypatch.setattr(miniature, "matched", lambda sample, *args: sample)
    assert matched <= passes() / 2


def test_axes_that_cancel_converge_only_by_leaps(monkeypatch):
    case = "y ~ real(x + u) + imag(x)", 4, 100, "estimate"
    found = fit(*case)
    assert (found.converged, found.status) == (True, "limit")
    assert "cancel" in found.status_note
    monkeypatch.setattr(locate, "followed", lambda data, best: best)
    with pytest.warns(ConvergenceWarning, match="stalled"):
        assert not fit(*case).converged


@pytest.mark.parametrize(
    ("formula", "seed", "least"),
    [
        pytest.param("y ~ real(1) + imag(x) + imag(u)", 11, 0.0, id="the gradient refuses"),
        pytest.param("y ~ real(1) + real(u)", 0, -0.1, id="an outcome is negative"),
    ],
)
def test_no_proof_is_claimed_where_the_certificate_fails(formula, seed, least, monkeypatch):
    data = awkward(seed, 100).assign(y=lambda d: d.y.clip(lower=0))
    data.loc[data.y.idxmin(), "y"] = least
    assert not md.mdvlm(formula, data, corr=0).fit().proved_global
    # Nothing but the certificate stands in the way.
    monkeypatch.setattr(search, "certified", lambda *args: True)
    assert md.mdvlm(formula, data, corr=0).fit().proved_global


def test_an_axis_that_cancels_a_covariate_is_a_limit():
    found = fit("y ~ 1 + real(1) + real(x) + real(u) + x + u", 5, 500, "estimate")
    assert (found.converged, found.status) == (True, "limit")
    assert -2 * found.llf < 1601.04
    assert np.isinf(found.params[["real2.x", "Intercept", "x", "u"]]).all()
    assert "cancel" in found.status_note


def test_a_lopsided_cap_that_dives_at_rows_with_no_events_is_separated():
    with pytest.warns(PerfectSeparationWarning):
        found = fit("dead ~ imag(1) + imag(u) + u + z", 9, 150, "estimate")
    assert found.deviance < 139.76


@pytest.mark.parametrize("seed", [1, 2, 9])
def test_a_kink_far_along_a_valley_does_not_end_the_search_in_any_row_order(seed):
    rows = awkward(9, 150).sample(frac=1, random_state=seed)
    with pytest.warns(PerfectSeparationWarning):
        found = md.glm("dead ~ imag(1) + imag(u) + u + z", rows, family="binomial").fit()
    assert found.deviance < 139.76


def test_a_v_that_few_rows_are_beyond_is_not_taken_for_a_line():
    # Rounding decides whether it creeps far enough along its limit to be called separated too.
    with warnings.catch_warnings(action="ignore", category=PerfectSeparationWarning):
        found = fit("dead ~ real(1) + real(x) + real(u) + x + u", 4, 150, "estimate")
    assert found.status == "limit"
    assert found.deviance < 123.49
    assert -2 * found.llf == pytest.approx(found.deviance)


@pytest.mark.parametrize("weights", [{}, {"prob_weights": "u"}])
def test_a_resample_that_needs_its_own_search_is_fitted_under_the_exact_loss(weights, monkeypatch):
    data, formula = awkward(1, 300), "dead ~ real(1) + real(u) + z"
    found = md.glm(formula, data, family="binomial", **weights).fit()
    counts = np.random.default_rng(0).multinomial(300, np.full(300, 1 / 300))
    monkeypatch.setattr(refits, "_MOST_RIVALS", 0)
    params = refits.refit_batch(found._fit.model.problem, found._fit.optimum, None, counts[None])[0]
    direct = md.glm(
        formula, data.loc[data.index.repeat(counts)], family="binomial", **weights
    ).fit()
    assert params[0, -1] == pytest.approx(direct.params["z"], rel=1e-4)


def test_a_search_stops_once_every_outcome_is_separated():
    data = awkward(3, 60).assign(dead=lambda rows: 1 * (rows.x + rows.z > 0.5))
    model = md.glm("dead ~ real(1) + real(x) + x + z", data, family="binomial")
    with pytest.warns(PerfectSeparationWarning):
        found = model.fit()
    assert not found.converged
    assert 1e-12 < found.deviance < 1e-5  # and not chased to the end of the arithmetic
