import copy
import gc
import json
import pickle
import subprocess
import sys
from datetime import time, timedelta, timezone
from io import BytesIO
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np
import pandas as pd
import pytest
from dateutil.tz import tzoffset
from numpy.testing import assert_allclose, assert_array_equal
from samples import adjusted, own_half, simulate, u_shape  # noqa: F401 (a formula calls it)
from statsmodels.genmod.families import Gamma, NegativeBinomial, links

import mdstats as md
from mdstats.storage import archive

DATA = simulate(adjusted).assign(x3s=lambda d: d.x3 / 50, start=lambda d: d.y / 3)
U = "real(1) + real(x2)"
SURVEY = {"cov_type": "survey", "cov_kwds": {"strata": DATA.g, "psu": DATA.site}}
SAMPLE = Path(__file__).with_name("format1.mdfit")


def transformed_fit():
    k = 2.5  # noqa: F841 (the formula reads it)
    formula = "np.log(y) ~ real(center(x1) + C(g)) + imag(I(x2 * k)) + bs(z, df=4) + np.log(x3)"
    return md.mdvlm(formula, DATA, weights="w").fit(cov_type="cluster", cov_kwds={"groups": "site"})


def survival(data=DATA, **options):
    roles = {"status": "b", "entry": "start", "strata": ["g", "w"], "offset": "x3s"}
    return md.phreg(f"y ~ {U} + z", data, **roles, **options)


def reloaded(fit, **options):
    file = BytesIO()
    fit.save(file, **options)
    return md.load(file.getvalue())


def assert_same(first, second):
    assert str(first.summary()) == str(second.summary())
    assert first.conf_int().equals(second.conf_int())
    assert first.pvalues.equals(second.pvalues)
    assert (
        first.get_prediction(DATA)
        .summary_frame()
        .equals(second.get_prediction(DATA).summary_frame())
    )


def test_a_new_process_gives_the_same_summary_and_predictions(tmp_path):
    fit = transformed_fit()
    fit.save(tmp_path / "fit")
    (tmp_path / "pickled").write_bytes(pickle.dumps(fit))
    (tmp_path / "data").write_bytes(pickle.dumps(DATA))
    code = """
import pickle, mdstats as md
k, data = -1, pickle.load(open("data", "rb"))
for fit in md.load("fit"), pickle.load(open("pickled", "rb")):
    print(fit.summary(), fit.predict(data).tolist())
"""
    output = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert output.stdout == f"{fit.summary()} {fit.predict(DATA).tolist()}\n" * 2, output.stderr


@pytest.mark.parametrize(
    "duplicate", [reloaded, copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))]
)
def test_a_copy_is_whole(duplicate):
    fit = transformed_fit()
    twin = duplicate(fit)
    assert_same(fit, twin)
    assert twin.resid.equals(fit.resid)


def test_a_loaded_fit_can_be_refitted():
    fit = md.mdvlm(f"y ~ {U} + center(x1) + z.shift(1)", DATA).fit()
    twin = reloaded(fit)
    assert str(twin.turning_point("x2")) == str(fit.turning_point("x2"))
    assert twin.bootstrap(10).params.equals(fit.bootstrap(10).params)
    assert md.compare_alternatives(twin).equals(md.compare_alternatives(fit))


@pytest.mark.parametrize(
    "make",
    [
        lambda: md.mdvlm("y ~ real(1) + imag(x1)", simulate(u_shape)).fit(),
        lambda: md.mdvlm("y ~ real(x1) + real(x2)", DATA, corr=1, prob_weights="w").fit(),
        lambda: md.mdvlm("y ~ real(x1) + imag(x2)", DATA).fit([10, 1, 5, -1], "bfgs"),
        lambda: md.MDVLM(DATA.y, real=[DATA.x1], imag=[DATA.x2]).fit(),
        lambda: md.ols("y ~ x1 + g", DATA).fit(),
        lambda: md.select_axes("y ~ x1", DATA).best,
        lambda: md.mdvlm("y ~ 1 + imag(1) + imag(x2) + x2", DATA).fit(),
        lambda: md.mdvlm(f"y ~ {U}", DATA).fit(cov_type="HAC", cov_kwds={"maxlags": 2}),
        lambda: md.glm(f"b + w ~ {U}", DATA, family="probit", offset="x3s").fit(),
        lambda: md.glm(f"w ~ {U}", DATA, family=NegativeBinomial(alpha=0.3), exposure="z").fit(),
        lambda: md.glm(f"y ~ {U}", DATA, family=Gamma(links.Log()), freq_weights="w").fit(),
        lambda: survival().fit(),
        lambda: survival(prob_weights="w", subset=DATA.site > 2).fit(**SURVEY),
    ],
)
def test_every_kind_of_fit(make):
    fit = make()
    whole, bare = reloaded(fit), reloaded(fit, remove_data=True)
    for twin in whole, bare, reloaded(bare), copy.deepcopy(bare):
        assert_same(fit, twin)
    assert whole.resid.equals(fit.resid)
    assert bare.conf_int(0.1).equals(fit.conf_int(0.1))
    assert (bare.llf, bare.scale) == pytest.approx((fit.llf, fit.scale), nan_ok=True)


def test_a_loaded_fit_knows_the_rows_that_were_left_out():
    data = DATA.assign(x2=DATA.x2.where(DATA.site != 5))
    fit = survival(data, prob_weights="w", subset=DATA.site > 2).fit()
    twin = reloaded(fit)
    assert twin.get_robustcov_results("survey", **SURVEY["cov_kwds"]).bse.equals(
        fit.model.fit(**SURVEY).bse
    )
    assert twin.predict_survival(DATA.head(), [15]).equals(fit.predict_survival(DATA.head(), [15]))


def test_a_pickle_with_rows_works_nothing_out():
    fit = md.mdvlm(f"y ~ {U}", DATA).fit()
    pickle.dumps(fit)
    assert not fit._coefficients.known_intervals
    assert not {"off_edges", "lookalikes"} & vars(fit._fit).keys()


def reachable(value, seen):
    if id(value) in seen or isinstance(value, (type, ModuleType, FunctionType)):
        return
    seen[id(value)] = value
    for part in [value.base] if isinstance(value, np.ndarray) else gc.get_referents(value):
        reachable(part, seen)


@pytest.mark.parametrize("make", [transformed_fit, lambda: survival().fit(**SURVEY)])
def test_remove_data_leaves_no_rows_in_memory(make):
    fit, found = make(), {}
    fit.summary(), fit.get_influence(), fit.get_prediction()
    fit.remove_data()
    reachable(fit, found)
    arrays = [value for value in found.values() if isinstance(value, np.ndarray)]
    assert len(arrays) > 20
    assert max(max(array.shape, default=0) for array in arrays) < 25  # the clusters, the fewest


def test_the_users_own_function_needs_trust():
    fit = md.mdvlm("y ~ real(own_half(x1))", DATA).fit()
    fit.save(file := BytesIO())
    with pytest.raises(ValueError, match=r"own_half.*trust=True") as refusal:
        md.load(file.getvalue())
    assert "damaged" not in str(refusal.value)
    for twin in md.load(file.getvalue(), trust=True), pickle.loads(pickle.dumps(fit)):
        assert twin.predict(DATA).equals(fit.predict(DATA))


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"p{i % 200}" for i in range(300)], name="id"),
        pd.MultiIndex.from_frame(DATA[["g", "site"]]),
        pd.date_range("2020-01-01", periods=300, tz="Asia/Seoul"),
        pd.period_range("2020-01", periods=300, freq="M"),
        pd.date_range("2020-01-01", periods=300, tz=timezone(timedelta(hours=9), "KST")),
    ],
)
def test_row_labels_survive(index):
    assert (
        reloaded(md.ols("y ~ x1", DATA.set_axis(index)).fit()).resid.index.tolist()
        == index.tolist()
    )


def test_remove_data_leaves_no_rows():
    data = DATA.set_axis([f"patient{i}" for i in range(300)]).assign(secret="hidden")
    fit = md.mdvlm("y ~ real(center(x1)) + imag(x2) + g", data, weights="w").fit(
        cov_type="cluster", cov_kwds={"groups": "site"}
    )
    whole, traces = copy.deepcopy(fit), [data.y, data.x1, data.x2, fit.resid, fit.fittedvalues]
    assert b"patient7" in pickle.dumps(fit)
    assert b"hidden" not in pickle.dumps(fit)
    fit.remove_data()
    saved = pickle.dumps(fit)
    assert b"patient" not in saved
    assert not any(value.tobytes() in saved for trace in traces for value in trace.to_numpy())
    assert (
        max(
            array.size
            for array in np.load(BytesIO(fit.__reduce__()[1][0])).values()
            if array.dtype != "u1"
        )
        < 100
    )
    assert_same(whole, pickle.loads(saved))
    assert whole.resid.notna().all()
    with pytest.raises(md.DataError, match="removed"):
        fit.turning_point("x2")


def test_an_unsavable_function_is_named_and_the_old_file_kept(tmp_path):
    def halve(x):
        return x / 2

    path = tmp_path / "fit"
    path.write_text("old")
    fit = md.mdvlm("y ~ real(halve(x1))", DATA).fit()
    with pytest.raises(ValueError, match="halve"):
        fit.save(path)
    assert path.read_text() == "old"
    assert_array_equal(copy.deepcopy(fit).predict(DATA), fit.predict(DATA))


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("disk full")

    path = tmp_path / "fit"
    path.write_text("old")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="disk full"):
        md.ols("y ~ x1", DATA).fit().save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_other_files_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="not a fit"):
        md.load(b"x,y\n1,2\n")
    file = BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(archive, "VERSION", 99)
        md.ols("y ~ x1", DATA).fit().save(file)
    with pytest.raises(ValueError, match="upgrade"):
        md.load(file.getvalue())


def test_a_model_can_be_pickled():
    model = md.mdvlm("y ~ real(center(x1)) + imag(x2)", DATA)
    assert pickle.loads(pickle.dumps(model)).fit().params.equals(model.fit().params)


def test_the_committed_file_of_format_1_opens_whole():
    """The file must never be written again: it stands for those that users have."""
    fit, expected = md.load(SAMPLE), json.loads(SAMPLE.with_suffix(".json").read_text())
    assert_allclose(fit.params, expected["params"], rtol=1e-12)
    assert_allclose(fit.bse, expected["bse"], rtol=1e-10)
    assert_allclose(fit.predict(DATA.head(5)), expected["predictions"], rtol=1e-10)
    assert_allclose(fit.resid @ (fit.resid * DATA.w), fit.ssr, rtol=1e-9)
    assert f"{expected['aic']:.2f}" in str(fit.summary())
    assert fit.turning_point("x2").estimate == pytest.approx(expected["turning_point"])


DAYS = pd.Series(pd.to_datetime(40 * (np.arange(300) % 3), unit="D"), index=DATA.index)


@pytest.mark.parametrize(
    "days",
    [
        DAYS,
        DAYS.dt.tz_localize("Asia/Seoul"),
        DAYS.dt.tz_localize("+09:00"),
        DAYS.dt.date,
        DAYS.dt.to_period("M"),
        DAYS - DAYS.min(),
        DAYS.map(lambda day: time(day.month)),
        DAYS.astype("date32[pyarrow]"),
    ],
    ids=lambda days: str(days.dtype),
)
def test_dates_as_levels(days):
    data, formula = DATA.assign(day=days), "y ~ real(x1) + imag(x2) + C(day)"
    fit = md.mdvlm(formula, data).fit()
    numbered = md.mdvlm(formula, DATA.assign(day=DAYS.dt.month)).fit()
    assert_allclose(fit.params, numbered.params)
    again = reloaded(fit)
    assert str(again.summary()) == str(fit.summary())
    assert_allclose(again.predict(data[::-1]), numbered.fittedvalues[::-1])


def test_row_labels_in_a_zone_without_a_name_keep_their_instants():
    index = pd.date_range("2020-01-01", periods=300, tz=tzoffset(None, 9 * 3600))
    found = reloaded(md.ols("y ~ x1", DATA.set_axis(index)).fit()).resid.index
    assert (found == index).all()


def test_the_results_class_loads_a_fit_but_not_a_model():
    model = md.ols("y ~ x1", DATA)
    file = BytesIO()
    model.fit().save(file)
    assert md.MDVLMResults.load(file.getvalue()).params.equals(model.fit().params)
    with pytest.raises(ValueError, match="has not been fitted"):
        md.load(model.__reduce__()[1][0])


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent'$"):
        md.ols("y ~ x1", DATA).fit().save(tmp_path / "absent" / "fit")
