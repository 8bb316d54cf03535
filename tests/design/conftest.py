import numpy as np
import pandas as pd
import pytest
from patsy import EvalEnvironment

from mdstats.design import design_from_formula


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    rows = 40
    return pd.DataFrame(
        {
            "y": rng.normal(5, 1, rows),
            "x": rng.uniform(1, 3, rows),
            "z": rng.uniform(1, 3, rows),
            "k": rng.integers(1, 4, rows),
            "g": rng.choice(["c", "a", "b"], rows),
            "b": rng.random(rows) > 0.5,
        }
    )


@pytest.fixture
def build():
    """``design_from_formula`` with the names of the calling test."""

    def build(formula, data, **options):
        return design_from_formula(formula, data, EvalEnvironment.capture(1), **options)

    return build
