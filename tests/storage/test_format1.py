"""Files that mdstats 0.1.0 wrote, against its own answers. See write_format1.py."""

import json
import pickle
import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import simulate, u_shape

import mdstats as md

with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as tar:
    FILES = {member.name: tar.extractfile(member).read() for member in tar}
ANSWERS = json.loads(FILES["answers.json"])
NEW = simulate(u_shape, n=60).head(8)


def test_the_cases_hold_every_status():
    assert {each["status"] for each in ANSWERS.values()} == {"interior", "boundary", "limit"}


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize("suffix", [".rows", ".bare"])
def test_a_file_opens_as_it_was_saved_and_saves_again(name, suffix):
    opened, said = md.load(FILES[name + suffix]), ANSWERS[name]
    opened.save(file := BytesIO())
    for fit in opened, md.load(file.getvalue()):
        assert (fit.status, list(fit.param_status)) == (said["status"], said["param_status"])
        assert fit.finite_params.tolist() == said["params"]
        for key in ("bse", "tvalues", "llf", "aic", "bic", "ssr", "scale", "rsquared", "fvalue"):
            assert_allclose(getattr(fit, key), said[key], rtol=1e-10, err_msg=key)
        assert_allclose(fit.predict(NEW), said["predicted"], rtol=1e-8, atol=1e-8)
    if suffix == ".bare" or said["status"] == "interior":
        # With rows, today's bands also allow for leaving an edge.
        assert_allclose(fit.get_prediction(NEW).se_mean, said["se_mean"], rtol=1e-6)
    if suffix == ".rows":
        assert_allclose(fit.resid, said["resid"], atol=1e-8)
    if suffix == ".bare" or said["status"] != "interior":
        assert fit.model.endog_names in str(fit.summary())


@pytest.mark.parametrize("name", ["old sign", "intercept", "vee", "boundary", "correlated"])
def test_profiles_and_bootstraps_have_the_saved_signs(name):
    fit = md.load(FILES[name + ".rows"])
    own = next(each for each in fit.params.index if each.endswith(".x1"))
    slope, (low, high) = fit.params[own], fit.conf_int().loc[own]
    assert low < slope < high
    assert np.sign(low) == np.sign(high) == np.sign(slope)
    assert np.sign(fit.bootstrap(15).params[own].median()) == np.sign(slope)


def test_the_old_sign_is_not_todays():
    data = simulate(lambda d: np.sqrt(100 + 4 * (d.x1 - 7) ** 2), n=60)
    today = md.mdvlm("y ~ real(1) + real(x1)", data).fit().params
    assert_allclose(today * [1, -1, -1], ANSWERS["old sign"]["params"], rtol=1e-6)


@pytest.mark.parametrize("name", ["parabola", "parabola hc1"])
def test_a_high_root_opens_as_todays_parabola(name):
    old = md.load(FILES[name + ".rows"])
    today = old.model.fit(cov_type=old.cov_type)
    assert_allclose(old.params, today.params, rtol=1e-4)
    assert old.equation(digits=3) == today.equation(digits=3)
    assert_allclose(old.get_prediction().se_mean, today.get_prediction().se_mean, rtol=1e-3)
    assert_allclose(old.turning_point("x1").conf_int, today.turning_point("x1").conf_int, rtol=1e-3)


def test_pickles_open():
    fit, model = pickle.loads(FILES["fit.pickle"]), pickle.loads(FILES["model.pickle"])
    assert fit.params.tolist() == ANSWERS["old sign"]["params"]
    assert_allclose(model.fit().params, fit.params, rtol=1e-6)


def test_a_pickle_that_calls_the_users_function_opens_with_trust():
    with pytest.raises(ValueError, match="trust=True"):
        pickle.loads(FILES["own function.pickle"])
    fit = md.load(FILES["own function.pickle"], trust=True)
    assert_allclose(fit.predict(NEW), ANSWERS["old sign"]["predicted"], rtol=1e-6)


def test_no_flipped_bit_goes_unnoticed(flipped_bits_are_noticed):
    flipped_bits_are_noticed(FILES["ols.rows"])
