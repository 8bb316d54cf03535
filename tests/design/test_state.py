"""Saved encoders. data/format1.json holds states and columns that mdstats 0.1.0 wrote."""

import datetime as dt
import json
import math  # noqa: F401
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erfc  # noqa: F401

import mdstats as md
from mdstats.design import Encoder, UntrustedError, parse, serial
from mdstats.storage.format1_formula import upgrade_state

OLD = json.loads((Path(__file__).parent / "data" / "format1.json").read_text())
MODULES = {"np": ["module", "numpy"], "pd": ["module", "pandas"]}
FUNCTIONS = {"I": ["import", "patsy.builtins", "I"]} | {
    name: ["import", "builtins", name] for name in ("round", "pow", "range", "list", "str")
}


@pytest.mark.parametrize("case", OLD["cases"], ids=lambda case: case["state"]["formula"])
def test_format_1_predicts_what_it_did(case):
    state = upgrade_state(case["state"])
    encoder = Encoder.from_state(state, trust="erfc" in state["formula"])
    assert [block.param_names for block in encoder.layout.blocks] == case["names"]
    for each in encoder, pickle.loads(pickle.dumps(encoder)):
        # Only the last digits of another machine's logarithms and QR may differ.
        assert_allclose(np.vstack(each.encode(OLD["data"]).columns), case["columns"], 0, 1e-13)
    text = json.dumps([state, encoder.to_state()], allow_nan=False)
    assert '"_' not in text
    assert "patsy." not in text.replace("patsy.builtins", "")


@pytest.mark.parametrize(
    "right",
    [
        "standardize(x) + center(np.sqrt(z)) + te(bs(x, df=3), cc(z, df=3), constraints='center')",
        "cr(x, knots=np.linspace(1.5, 2.5, 3)) + pd.cut(z, np.arange(0, 5, 2), right=False)",
        "I(x**2 / 10**3) + I(-x % 2) + I(2**k) + I(x * math.log(2)) + round(z, 1)",
        "np.clip(x, 1.5, 2) + x.clip(upper=2) + np.maximum(x, z) + x.between(1, 2)",
        "I((x > 2) & ~b) + g.isin(['a']) + C(g.str.upper() + k.astype(str)) + g.str[0]",
        "np.select([x > 2, z > 2], [x, z], 0) + C(k, levels=list(range(1, 4))) + C(g, Sum)",
        "I(x - x.groupby(g).transform('mean')) + g.str.contains('a|b') + bs(x, df=4).iloc[:, 1:]",
    ],
)
def test_ordinary_formulas_need_no_trust(build, frame, right):
    design = build(f"y ~ {right}", frame)
    encoder = Encoder.from_state(json.loads(json.dumps(design.encoder.to_state())))
    assert_array_equal(encoder.encode(frame).columns[0], design.columns[0])


@pytest.fixture
def edited(build, frame):
    """A state whose one term is rewritten to ``code``, with these constants."""

    def edited(code, **constants):
        state = build("y ~ x:g", frame).encoder.to_state()
        known, formula = MODULES | FUNCTIONS | constants, f"y ~ {code}"
        (expression,) = (v for k, v in parse(formula).expressions.items() if k != "y")
        places = [
            [at, known[r.name]] for at, r in enumerate(expression.references) if r.name in known
        ]
        return state | {
            "formula": formula,
            "factors": [state["factors"][0] | {"constants": places}],
        }

    return edited


@pytest.mark.parametrize(
    ("code", "constants", "named"),
    [
        ("f(x)", {"f": ["import", "this", "s"]}, r"this\.s"),
        ("m.f(x)", {"m": ["module", "this"]}, "module this"),
        ("f(x)", {"f": ["import", "builtins", "eval"]}, "eval"),
        ("I(x + c)", {"c": ["list", {"kind": "sum", "omit": ["module", "this"]}]}, "this"),
        ("np.load(x)", {}, "numpy.load"),
        ("np.ctypeslib.as_array(x)", {}, "as_array|ctypeslib"),
        ("pd.eval(g)", {}, "pandas.eval"),
        ("x.to_csv()", {}, "to_csv"),
        ("x.apply(str)", {}, "apply"),
        ("I(x.__class__)", {}, "__class__"),
        ("I(x + 9**9**9)", {}, "power"),
        ("I(x + c**c)", {"c": 10**9}, "power"),
        ("I(x + (1 << 10**9))", {}, "LShift"),
        ("x.isin([0] * 10**10)", {}, "lists"),
        ("I(x" + " + 1" * 200 + ")", {}, "operations deep"),
        ("np.log(x, out=z)", {}, "argument out"),
        ("f(x)", {"f": 3}, "the function int"),
        ("I(x + c * 2)", {"c": 2**2000}, "huge integer"),
        ("I(x + c**2)", {"c": 2**100}, "power of a huge integer"),
        ("I(g + (c + c))", {"c": "a" * 600}, "text of 1,200 characters"),
        ("x.isin(c)", {"c": ["range", 0, 10**12, 1]}, "huge"),
        ("I(x + c)", {"c": ["Decimal", "1e999999999"]}, "huge"),
    ],
)
def test_refused_on_loading(edited, code, constants, named):
    with pytest.raises(UntrustedError, match=rf"({named}).*md.load\(path, trust=True\)"):
        Encoder.from_state(edited(code, **constants))
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    "code",
    [
        "I(g * 10**5)",
        "I('%9999d' % x)",
        "I(x + pow(9, 10**6))",
        "I(x + round(5, -10**6))",
        "x.astype('U99999')",
        "np.array(x, 'U99999')",
        "I(x.values[:, None] * x.values)",
        "I(np.column_stack([x]) * x.values)",
        "x.isin(np.arange(10**6))",
        "x.isin(np.linspace(0, 1, num=10**6))",
        "pd.cut(x, 10**4)",
        "x.where(np.arange)",
        "x.isin(np.arange(x))",
        "I(x + x.mean)",
        "I(1 < x < 2)",
        "x.transform('to_csv')",
        "g.str.contains('(a*)*b')",
        "g.str.replace('', 'aaa')",
    ],
)
def test_costly_steps_are_refused_before_they_run(edited, frame, code):
    with pytest.raises(UntrustedError):
        pickle.loads(pickle.dumps(Encoder.from_state(edited(code)))).encode(frame)


def test_trust_and_pickle_allow_any_importable_function(build, frame):
    design = build("y ~ erfc(x)", frame)
    state = design.encoder.to_state()
    with pytest.raises(UntrustedError, match="erfc"):
        Encoder.from_state(state)
    for encoder in (
        Encoder.from_state(state, trust=True),
        pickle.loads(pickle.dumps(design.encoder)),
    ):
        assert_array_equal(encoder.encode(frame).columns[0], design.columns[0])


@pytest.mark.parametrize(
    "zone", [None, "UTC", "Asia/Seoul", dt.timezone(-dt.timedelta(hours=3.5), "NST")]
)
def test_zoned_labels(zone):
    moment = pd.Timestamp("2024-03-01 12:00:00.000000001", tz=zone)
    assert serial.load(serial.dump(moment)).isoformat() == moment.isoformat()
    if zone:
        assert moment.tz_convert(serial.zone_name(moment.tz)).isoformat() == moment.isoformat()


@pytest.mark.parametrize("spline", ["cr", "cc"])
@pytest.mark.parametrize("inner", ["standardize", "center"])
def test_a_cubic_spline_takes_patsys_extended_precision(spline, inner):
    x, y = np.random.RandomState(0).normal(5, 2, (2, 80))
    plain, nested = (
        md.ols(f"y ~ {spline}({term}, df=3, constraints='center')", {"x": x, "y": y}).fit()
        for term in ("x", f"{inner}(x)")
    )
    assert_allclose(nested.predict({"x": x}), plain.fittedvalues)
