"""Wrote format2.tar.xz, with mdstats 0.2.0 and tests/ on the path.

The archive stands for the files that users have, so never write it with a later mdstats. Each case
has its file with and without rows; answers.json has what 0.2.0 said of it.
"""

import json
import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np
from samples import simulate, u_shape

import mdstats as md

ARCHIVE = Path(__file__).with_name("format2.tar.xz")
U = "real(1) + real(x1) + g"


def fits():
    data, rng = simulate(u_shape, n=120), np.random.RandomState(1)
    risk = np.exp((u_shape(data) - 12) / 2)
    data["count"], data["time"] = rng.poisson(risk * data.w), rng.exponential(1 / risk)
    survey = {"cov_type": "survey", "cov_kwds": {"strata": "b", "psu": "site"}}
    return {
        "survey": md.mdvlm(f"y ~ {U} + center(z)", data, prob_weights="w").fit(**survey),
        "poisson": md.glm(f"count ~ {U}", data, family="poisson", exposure="w").fit(),
        "cox": md.phreg(f"time ~ {U}", data, status="b", strata="w").fit(),
    }


def answers(fit):
    predicted = fit.get_prediction(simulate(u_shape, n=8))
    found = {name: getattr(fit, name) for name in ("params", "bse", "pvalues", "llf", "aic")}
    found |= {"intervals": fit.conf_int(), "bands": predicted.summary_frame()}
    found["predicted"] = predicted.predicted_mean
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def main():
    files, said = {}, {}
    for name, fit in fits().items():
        said[name] = answers(fit) | {"turning_point": fit.turning_point("x1").estimate}
        for suffix, remove_data in ((".rows", False), (".bare", True)):
            fit.save(file := BytesIO(), remove_data=remove_data)
            files[name + suffix] = file.getvalue()
    files["answers.json"] = json.dumps(said).encode()
    with tarfile.open(ARCHIVE, "w:xz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, BytesIO(data))


if __name__ == "__main__":
    main()
