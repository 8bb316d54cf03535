import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mdstats.design import parse, restore_design
from mdstats.errors import DataError, FormulaError


@pytest.mark.parametrize(
    ("rule", "right", "names"),
    [
        ("usual", "imag(x) + b", ["Intercept", "b[T.True]"]),
        ("usual", "0 + real(x) + z", ["z"]),
        ("written", "1 + imag(1) + imag(x)", ["Intercept"]),
        ("absorbed", "1 + b", ["b[T.True]"]),
        ("absorbed", "0 + b", ["b[T.True]"]),
        ("absorbed", "imag(x)", []),
        ("absorbed", "1", []),
    ],
)
def test_intercept_rules(build, frame, rule, right, names):
    design = build(f"y ~ {right}", frame, intercept=rule)
    copy = pickle.loads(pickle.dumps(design.encoder))
    for encoder in design.encoder, copy, design.refit(f"y ~ {right}").encoder:
        assert (encoder.layout.covariates.param_names, encoder.intercept_rule) == (names, rule)


def test_cap_without_a_level():
    with pytest.raises(FormulaError, match=r"1 \+.*real\(1\)"):
        parse("y ~ 0 + imag(x)", "usual")


def test_extras_follow_the_rows(build, frame):
    frame.loc[0, "z"] = frame.loc[1, "g"] = np.nan
    extras = {"status": "b", "entry": frame.z[::-1], "strata": ["g", "k"], "offset": 2}
    design = build("y ~ x", frame, extras=extras)
    assert design.n_missing == 2
    assert_array_equal(design.align_input("k", "psu"), frame.k)
    restored = restore_design(
        *(design.encoder, design.endog, design.variables, None, False, design.index),
        extras=design.extras,
        extra_names=design.extra_names,
        strata_levels=design.strata_levels,
    )
    for each in design, design.refit("y ~ 1"), restored.refit("y ~ x"):
        assert each.extra_names == {
            "status": "b",
            "entry": None,
            "strata": ("g", "k"),
            "offset": None,
        }
        numbers = [each.extras[role] for role in ("status", "entry", "offset")]
        assert_array_equal(numbers, [frame.b[2:], frame.z[2:], [2] * 38])
        labels = [each.strata_levels[code] for code in each.extras["strata"]]
        assert labels == list(zip(frame.g[2:], frame.k[2:], strict=True))
    with pytest.raises(DataError, match=r"status 'g' must be numbers.*recode"):
        build("y ~ x", frame, extras={"status": "g"})


def test_successes_and_failures(build, frame):
    frame.loc[0, "z"] = np.nan
    design = build("k + I(9 - z) ~ x", frame, paired_outcome=True)
    for each in design, design.refit(f"{design.layout.outcome} ~ g"):
        assert each.layout.outcome == "k + I(9 - z)"
        assert_array_equal([each.endog, each.extras["failures"]], [frame.k[1:], 9 - frame.z[1:]])


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        ("cbind(k, z - k) ~ x", r"k \+ I\(z - k\) ~"),
        ("Surv(y, b) ~ x", r'md.phreg\("y ~ ...", df, status="b"\)'),
        ("Surv(z, y, b) ~ x", 'status="b", entry="z"'),
        ("y ~ x + strata(g)", 'strata="g"'),
        ("y ~ x + offset(np.log(z))", "offset="),
    ],
)
def test_r_forms_show_ours(build, frame, formula, remedy):
    with pytest.raises(FormulaError, match=remedy):
        build(formula, frame)
