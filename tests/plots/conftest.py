import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import mdstats as md

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def frame():
    rng = np.random.default_rng(1)
    x, z = rng.uniform(0, 10, (2, 200))
    group, noise = rng.choice(["a", "b"], 200), rng.normal(0, 0.3, 200)
    below = x * (z + 0.5) / 10
    columns = {
        "x": x,
        "z": z,
        "g": group,
        "w": rng.integers(1, 6, 200),
        "hill": np.sqrt(64 - (x - 4) ** 2) + noise,
        "y": np.sqrt(64 - (x - 4) ** 2) + 0.2 * z + (group == "a") + noise,
        "decay": 2 + 5 * np.exp(-x / 2) + noise,
        "oblique": np.sqrt((x + 1) ** 2 + (z + 1) ** 2 + (x + 1) * (z + 1)) + noise,
        "below": below,
        "wedge": np.sqrt((1 + z) ** 2 - below**2) + noise,
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="session")
def cohort():
    """A U in a skewed exposure, for events, counts and times."""
    rng = np.random.default_rng(3)
    x, group = rng.lognormal(3.2, 0.2, 1500), rng.choice(["a", "b"], 1500)
    eta, years = np.hypot(0.5, 0.2 * (x - 26)) - 1.5, rng.uniform(1, 3, 1500)
    columns = {
        "x": x,
        "g": group,
        "dose": rng.integers(0, 5, 1500),
        "years": years,
        "dead": 1 * (rng.logistic(size=1500) < eta),
        "count": rng.poisson(years * np.exp(eta)),
        "time": rng.exponential(np.exp(-eta)),
        "seen": 1 * (rng.random(1500) < 0.7),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="session")
def by_family(cohort):
    curve = "real(1) + real(x) + g"
    return {
        "odds": md.glm(f"dead ~ {curve}", cohort, family="binomial").fit(),
        "rate": md.glm(f"count ~ {curve}", cohort, family="poisson", exposure="years").fit(),
        "hazard": md.phreg(f"time ~ {curve}", cohort, status="seen").fit(),
    }


@pytest.fixture(scope="session")
def hill(frame):
    return md.mdvlm("hill ~ real(1) + imag(x)", frame).fit()


@pytest.fixture(scope="session")
def full(frame):
    return md.mdvlm("y ~ real(1) + imag(x) + z + g", frame).fit()


@pytest.fixture(scope="session")
def wedge(frame):
    """A fit that is undefined in one corner of its variables' ranges."""
    return md.mdvlm("wedge ~ real(z) + imag(below)", frame).fit()


@pytest.fixture(scope="session")
def large():
    rng = np.random.default_rng(2)
    x, z = rng.uniform(0, 10, (2, 20_000))
    y = 3 + x + z + rng.normal(size=len(x))
    y[123] += 30
    return md.ols("y ~ x + z", {"x": x, "z": z, "y": y}).fit()


@pytest.fixture
def drawn():
    """Finds the artists of one layer."""
    return lambda ax, layer: [a for a in ax.get_children() if a.get_label() == f"_{layer}"]


@pytest.fixture
def legend():
    """Reads a legend, one entry to a string."""
    return lambda ax: [" ".join(text.get_text().split()) for text in ax.get_legend().get_texts()]
