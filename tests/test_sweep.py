"""The sweep must be able to fail."""

import numpy as np
import pandas as pd
import pytest

import mdstats as md
from validation.sweep.judge import judge

DATA = pd.DataFrame({"y": [1.0, 3, 2, 5], "x": [0.0, 1, 2, 3]})


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        (lambda: md.ols("y ~ x", DATA).fit().summary(), ""),
        (lambda: md.ols("y ~ x", DATA).fit(cov_type="other"), "refusal"),
        (lambda: md.ols("y ~ x", DATA).fit().cov_params(column="z"), "traceback"),
        (lambda: np.ones(1) / 0, "warning"),
        (lambda: ["95% CI nan to 2"], "NaN"),
        (lambda: DATA.assign(x=np.nan, note=""), "NaN"),
        (lambda: DATA.assign(x=np.nan, note="no such level"), ""),
    ],
)
def test_the_judge_tells_faults_from_refusals_and_reasons(call, fault):
    assert judge(0, "call", call)[0].fault == fault
