"""Code in a formula sees a column as the caller holds it, so the answers are patsy's."""

import json

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mdstats.design import Encoder, restore_design
from mdstats.errors import DataError, FormulaError

SECOND, SCORES = "2", np.array([0.0, 1.0, 5.0, 7.0])


def impute(values):
    return values.fillna(1.5)


def is_second(values):
    return 1.0 * (values == "2")


def previous(values):
    return np.r_[0, values.to_numpy()[:-1]]


@pytest.fixture
def messy(frame):
    return frame.assign(
        y=frame.y.mask(frame.index % 5 == 3),
        arm=frame.k.astype(str),
        site=(frame.index % 2).astype(str),
        stage=frame.k.astype(str).replace("3", "3+"),
        dose=pd.Categorical.from_codes(frame.k, ["none", "low", "mid", "high"], ordered=True),
        gaps=frame.z.mask(frame.b),
        town=frame.g.mask(frame.b).astype(object),
        single=(frame.k / 10).astype(np.float32),
    ).set_axis(range(100, 140))


@pytest.mark.parametrize(
    "right",
    [
        "np.where(arm == '2', 2 * x, x)",
        "I((arm == SECOND) & (site == '1'))",
        "arm.isin(['1', '3']) + arm.str.len()",
        "arm.map({'1': 0.5, '2': 1, '3': 4})",
        "C(arm.replace('3', '2'))",
        "I(stage == '3+')",
        "is_second(arm)",
        "C(arm) + arm:x",
        "I(1 * (k.astype(str) == '1')) + C(k.astype(str))",
        "I(SCORES[k]) + I(k & 1)",
        "I(single == 0.1) + I(single > 0.2)",
        "dose.cat.codes + I(dose > 'none')",
        "x.shift(1, fill_value=5)",
        "x + x.shift(2) + z.diff()",
        "x.rolling(3).mean() + x.groupby(g).shift(1)",
        "x.cumsum() + I(z - z.mean()) + previous(z)",
        "I(gaps / gaps.sum()) + I(x > x.mean())",
        "gaps.fillna(0) + gaps.isna()",
        "gaps.fillna(gaps.mean())",
        "np.where(np.isnan(gaps), 0, gaps) + gaps.ffill()",
        "np.where(b, 0, gaps) + b",
        "impute(gaps)",
        "C(town.fillna('none'), Sum)",
        "I(x * (x.index > 110))",
    ],
)
def test_same_as_patsy(build, messy, right):
    design = build(f"y ~ {right}", messy)
    expected = patsy.dmatrices(f"y ~ {right}", messy, return_type="dataframe")[1]
    assert design.layout.covariates.param_names == list(expected)
    assert design.index.equals(expected.index)
    assert design.n_missing == len(messy) - len(expected)
    assert_allclose(design.columns[0].T, expected.iloc[:, 1:], rtol=1e-12)

    is_ours = any(name in right for name in ("impute", "is_second", "previous"))
    state = design.encoder if is_ours else json.loads(json.dumps(design.encoder.to_state()))
    encoder = state if is_ours else Encoder.from_state(state, trust="index" in right)
    restored = restore_design(encoder, design.endog, design.variables, None, False, design.index)
    for other in restored, design.refit(f"y ~ {right}"), restored.refit(f"y ~ {right}"):
        assert_array_equal(other.columns[0], design.columns[0])
    again = encoder.encode(messy)
    rows = again.index if again.complete is None else again.index[again.complete]
    assert_array_equal(again.columns[0][:, rows.isin(design.index)], design.columns[0])


def test_new_rows(build, messy):
    right = (
        "dose.cat.codes + I(arm == '2') + center(gaps.fillna(0)) + I(1 * (k.astype(str) == '1'))"
    )
    design = build(f"y ~ {right}", messy)
    new = {"dose": "high", "arm": "2", "gaps": np.nan, "k": 1.0}
    mean = messy.gaps.fillna(0)[design.index].mean()
    assert_allclose(design.encoder.encode(new).columns[0][:, 0], [1, 3, -mean, 1])
    with pytest.raises(FormulaError, match="whole numbers"):
        design.encoder.encode(new | {"k": 1.5})


def test_numbers_as_text_stay_numbers_in_arithmetic(build, frame):
    text = frame.astype({"x": str, "z": str, "k": str})
    right = "I(x + z) + np.where(k == '2', x, 0) + I(x * (g == 'a')) + z.astype(float)"
    expected = [frame.x * (frame.g == "a"), frame.z]
    expected = [frame.x + frame.z, frame.x * (frame.k == 2), *expected]
    assert_allclose(build(f"y ~ {right}", text).columns[0], expected)


def test_large_integers_do_not_overflow(build, frame):
    design = build("y ~ I(k.astype(int) * k**3)", frame.assign(k=frame.k * 10**6))
    assert_allclose(design.columns[0][0], frame.k**4 * 1e24)


@pytest.mark.parametrize("term", ["I(gaps > 2)", "np.where(gaps > 2, 1, 0)", "gaps.clip(0, 2)"])
def test_a_gap_is_not_hidden(build, messy, term):
    design = build(f"y ~ {term}", messy)
    assert design.index.equals(messy.dropna(subset=["y", "gaps"]).index)
    assert list(design.variables) == ["gaps"]


def test_what_can_move_beside_a_whole_column_term(build, messy):
    design = build("y ~ x + x.shift(1) + z + I((z - z.mean())**2)", messy)
    moved = design.encoder.encode(design.variables | {"x": design.variables["x"] + 1})
    assert_allclose((moved.columns[0] - design.columns[0]).mean(axis=1), [1, 0, 0, 0])
    for data in design.variables | {"z": design.variables["z"] + 1}, messy[:9]:
        with pytest.raises(DataError, match="whole column"):
            design.encoder.encode(data)
