"""Links under which a mean can reach the end of its range."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize

import mdstats as md


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
@pytest.mark.parametrize(
    ("family", "mean"),
    [
        (sm.families.Binomial, ("Identity", lambda x: np.clip(0.15 * x - 0.3, 0, 0.9))),
        (sm.families.Binomial, ("Log", lambda x: np.minimum(np.exp(0.3 * x - 2.2), 1))),
        (sm.families.Poisson, ("Identity", lambda x: np.maximum(x - 3, 0))),
    ],
)
def test_a_mean_at_the_end_of_its_range_gives_the_best_fit_within_it(family, mean):
    rng, link = np.random.RandomState(0), getattr(sm.families.links, mean[0])()
    x, z = rng.uniform(0, 10, (2, 400))
    y = rng.poisson(mean[1](x)) if family is sm.families.Poisson else rng.binomial(1, mean[1](x))
    data, law, columns = {"x": x, "z": z, "y": y}, family(link), np.c_[np.ones(400), x, z]
    line = md.glm("y ~ x + z", data, family=law).fit()
    top = np.inf if family is sm.families.Poisson else 1.0

    def room(b):
        means = link.inverse(columns @ b)
        return np.minimum(means, top - means) - 1e-9

    best = minimize(
        lambda b: law.deviance(y, np.clip(link.inverse(columns @ b), 1e-12, top - 1e-12)),
        [link(y.mean()), 0, 0],
        method="SLSQP",
        constraints={"type": "ineq", "fun": room},
        options={"ftol": 1e-10, "maxiter": 500},
    )
    assert (line.converged, line.status) == (True, "boundary")
    assert line.deviance == pytest.approx(best.fun, abs=1e-3)
    assert "end of its range" in line.status_note
    for terms in ("real(1) + real(x) + z", "real(x) + imag(z)"):
        curved = md.glm(f"y ~ {terms}", data, family=law).fit()
        assert curved.converged
        assert curved.deviance < line.deviance + 1e-3


@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
def test_an_offset_that_leaves_no_fit_in_range_is_refused():
    data = {"y": [0, 1] * 10, "x": np.arange(20.0), "shift": [-1, -1, 1, 1] * 5}
    family = sm.families.Binomial(sm.families.links.Identity())
    with pytest.raises(md.DataError, match="in range under the identity link"):
        md.glm("y ~ x", data, family=family, offset="shift").fit()
