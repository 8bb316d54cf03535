"""Wrote format1.tar.xz, with mdstats 0.1.0 (commit 3a18851) and tests/ on the path.

The archive stands for the files that users have, so add cases but never write it with a later
mdstats. Each case has its file with and without rows; answers.json has what 0.1.0 said of it.
"""

import json
import pickle
import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np
from samples import adjusted, arch, correlated, mixed, own_half, simulate, u_shape  # noqa: F401

import mdstats as md

U, TWO, RAISED = "y ~ real(1) + real(x1)", "y ~ real(x1) + imag(x2)", "y ~ 1 + real(1) + real(x1)"
SITES = {"cov_type": "cluster", "cov_kwds": {"groups": "site"}}


def late_u(d):
    return np.sqrt(100 + 4 * (d.x1 - 7) ** 2)


def bowl(d):
    return 0.3 * (d.x1 - 7) ** 2 + 0.01 * (d.x1 - 7) ** 4


# The formula, the true mean, and options for the model and for the fit.
CASES = {
    "ols": ("y ~ x1 + g", adjusted, {}, {}),
    "ols hc3": ("y ~ 0 + x1 + x2", adjusted, {"weights": "w"}, {"cov_type": "HC3"}),
    "u": (U, u_shape, {}, {}),
    "old sign": (U, late_u, {}, {"cov_type": "HC0"}),
    "arch": ("y ~ real(1) + imag(x1)", arch, {"freq_weights": "w"}, {"cov_type": "gauss-newton"}),
    "sampled": (TWO, mixed, {"prob_weights": "w"}, {}),
    "clusters": (TWO + " + z + g", adjusted, {"weights": "w"}, SITES),
    "two ways": (U, late_u, {}, {"cov_type": "cluster", "cov_kwds": {"groups": ["site", "w"]}}),
    "hac": (U, u_shape, {}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}, "use_t": False}),
    "correlated": ("y ~ real(x1) + real(x2)", correlated, {}, {"cov_type": "HC2"}),
    "fixed correlation": ("y ~ real(x1) + real(x2)", correlated, {"corr": 0.4}, {}),
    "merged": ("y ~ real(x1) + real(x2)", correlated, {"corr": 1}, {}),
    "boundary": (U, lambda d: 3 * abs(d.x1 - 7) - 1, {}, {}),
    "wall": (
        "y ~ real(1) + imag(x1)",
        lambda d: (144 - 9 * (d.x1 - 5) ** 2).clip(0) ** 0.5,
        {},
        {},
    ),
    "cancelling": ("y ~ real(x1 + x2) + imag(x1)", lambda d: 30 + d.x1 - d.x2, {}, {}),
    "limit": ("y ~ real(1) + imag(x1)", lambda d: 10 + 0.1 * d.x1**2, {}, {}),
    "not identified": ("y ~ real(x1) + real(x1) + z + I(2 * z)", u_shape, {}, {}),
    "intercept": (RAISED + " + z", lambda d: 4 * late_u(d) - 60, {}, {}),
    "vee": (RAISED, lambda d: 9 * abs(d.x1 - 7) ** 0.8 - 20, {}, {}),
    "parabola": (RAISED + " + z", bowl, {}, {}),
    "parabola hc1": ("y ~ 1 + real(1) + real(x1 + b)", bowl, {}, {"cov_type": "HC1"}),
    "lopsided": (RAISED + " + x1", lambda d: 4 * u_shape(d) + d.x1, {}, {}),
    "transforms": (
        "np.log(y) ~ real(center(x1) + C(g)) + imag(x2) + bs(z, df=4)",
        adjusted,
        {},
        {},
    ),
    "local": (TWO, mixed, {}, {"method": "bfgs", "start_params": [10, 1, 5, -1]}),
    "exact": ("I(2 * x1) ~ x1", u_shape, {}, {}),
}


def answers(fit, data):
    names = "params bse tvalues llf aic bic ssr scale rsquared fvalue df_resid resid param_status"
    found = {name: np.asarray(getattr(fit, name)).tolist() for name in names.split()}
    predicted = fit.get_prediction(data.head(8))
    return found | {
        "status": fit.status,
        "predicted": predicted.predicted_mean.tolist(),
        "se_mean": predicted.se_mean.tolist(),
    }


def main():
    assert md.__version__ == "0.1.0"
    files, said = {}, {}
    for name, (formula, mean, model_options, fit_options) in CASES.items():
        data = simulate(mean, n=60)
        fit = md.mdvlm(formula, data, **model_options).fit(**fit_options)
        said[name] = answers(fit, data)
        for suffix, remove_data in ((".rows", False), (".bare", True)):
            fit.save(file := BytesIO(), remove_data=remove_data)
            files[name + suffix] = file.getvalue()
    model = md.mdvlm(U, simulate(late_u, n=60))
    files["model.pickle"], files["fit.pickle"] = pickle.dumps(model), pickle.dumps(model.fit())
    own = md.mdvlm("y ~ real(1) + real(own_half(x1))", simulate(late_u, n=60)).fit()
    files["own function.pickle"] = pickle.dumps(own)
    files["answers.json"] = json.dumps(said).encode()
    with tarfile.open(Path(__file__).with_name("format1.tar.xz"), "w:xz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, BytesIO(data))
    print(*(f"{name}: {each['status']}" for name, each in said.items()), sep="\n")


if __name__ == "__main__":
    main()
