"""Answers from R, and ours in the same form.

An answer always has ``names`` and ``ssr``. It has ``params`` only if R converged, and the
likelihood and ``errors`` only if the fit also has residuals.
"""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import mdstats as md
from validation.r.tables import SOURCES, table

Answer = dict[str, Any]

COMMITTED = Path(__file__).with_name("answers.json")

COVARIANCES: dict[str, dict[str, Any]] = {
    "Hessian": {"cov_type": "nonrobust"},
    "Gauss-Newton": {"cov_type": "gauss-newton"},
    **{name: {"cov_type": name} for name in ("HC0", "HC1", "HC2", "HC3")},
    "cluster": {"cov_type": "cluster", "groups": "site"},
    "cluster, uncorrected": {"cov_type": "cluster", "groups": "site", "use_correction": False},
    "two-way cluster": {"cov_type": "cluster", "groups": ["site", "period"]},
    "Newey-West": {"cov_type": "HAC", "maxlags": 4},
    "Newey-West, corrected": {"cov_type": "HAC", "maxlags": 4, "use_correction": True},
    "uniform HAC": {"cov_type": "HAC", "maxlags": 2, "kernel": "uniform"},
}


def run_r() -> str:
    """R's answers as JSON. R is given the data and nothing else."""
    with TemporaryDirectory() as folder:
        for name in SOURCES:
            table(name).to_csv(Path(folder, f"{name}.csv"), index=False)
        output = Path(folder, COMMITTED.name)
        command = ["Rscript", "--vanilla", "answers.R", folder, str(output)]
        subprocess.run(command, cwd=COMMITTED.parent, check=True)
        return output.read_text()


def read_committed() -> dict[str, Any]:
    return json.loads(COMMITTED.read_text())


def signs_like(params: pd.Series, theirs: Any) -> np.ndarray:
    """Negating an axis, and its correlations, changes nothing, and R has its own convention."""
    parts = params.index.str.split(".")
    axes = np.sign((params * theirs).groupby(parts.str[0]).sum()).filter(regex=r"^(real|imag)\d")
    owners = [part[1:] if part[0] == "corr" else part[:1] for part in parts]
    return np.array([np.prod([axes.get(name) or 1.0 for name in own]) for own in owners])


def our_answer(fit: md.MDVLMResults, theirs: Answer) -> Answer:
    """Each quantity that ``theirs`` has, in R's order of parameters and R's count for AIC."""
    names = theirs["names"]
    signs = signs_like(fit.params[names], theirs.get("params", 0.0))
    params = signs * fit.params[names].to_numpy()
    answer = {"ssr": fit.ssr, "params": params, "optim_params": params}
    if "llf" in theirs:
        answer |= {"llf": fit.llf, "aic": fit.aic + 2, "bic": fit.bic + np.log(fit.nobs)}
        answer["errors"] = {
            name: fit.get_robustcov_results(**options).bse[names].to_numpy()
            for name, options in COVARIANCES.items()
        }
    if "profile" in theirs:
        answer["profile"] = np.sort(
            signs[:, None] * fit.conf_int(method="profile").loc[names].to_numpy()
        )
    if "turning_point" in theirs:
        turn = fit.turning_point(theirs["turning_point"]["variable"], method="model")
        answer["turning_point"] = {"estimate": turn.estimate, "limits": turn.conf_int}
    return answer
