"""Compile summaries, equations and reports with pdflatex: ``python -m validation.latex``."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import mdstats as md

_PREAMBLE = r"\documentclass{article}\usepackage{amsmath,booktabs}\begin{document}"
_AWKWARD = r"[a]_b^c~d\e{f}<g>|#$%&*é"


def _fits() -> Iterator[tuple[md.MDVLMResults, str, str | None]]:
    """Each with a variable to report on, and one to group by."""
    rng = np.random.default_rng(0)
    x, z, noise = rng.uniform(0, 10, 400), rng.uniform(0, 10, 400), rng.normal(size=400)
    data = pd.DataFrame({"x": x, "z": z, _AWKWARD: x, "g": rng.choice(["*a_1", "[b]"], 400)})
    data = data.assign(site=np.arange(400) % 25, u=np.hypot(10, 2 * (x - 4)) + noise / 3)
    data = data.assign(v=np.abs(x - 4) ** 0.7 + noise / 3, p=np.abs(x - 4) ** 2.6 + noise)
    data = data.assign(dead=1 * (rng.logistic(size=400) < data.u - 12), count=rng.poisson(data.u))
    for formula in (
        "I(1e4 * u) ~ real(1) + real(x)",
        "I(1e-7 * u) ~ real(1) + real(x) + C(site)",
        "I(1e9 * u) ~ real(x) + real(z)",
        "u ~ real(1) + imag(x)",
        "v ~ 1 + real(1) + real(x) + x",
        "I(-1e5 * v) ~ 1 + imag(1) + imag(x)",
        "p ~ 1 + real(1) + real(x) + g",
        "p ~ 1 + real(1) + real(x) + real(z)",
        "I(2 * x) ~ x",
    ):
        yield md.mdvlm(formula, data).fit(), "x", None
    yield md.mdvlm(f"u ~ real(1) + real(Q({_AWKWARD!r}) * g)", data).fit(), _AWKWARD, "g"
    curve = "real(1) + real(x) + g"
    yield md.glm(f"dead ~ {curve}", data, family="binomial").fit(), "x", None
    yield md.glm(f"count ~ {curve}", data, family="poisson", exposure="z").fit(), "x", None
    yield md.glm(f"u ~ {curve}", data, family="gamma").fit(), "x", None
    yield md.phreg(f"z ~ {curve}", data, status="dead", strata="site").fit(), "x", None


def _error(body: str) -> str:
    """pdflatex's complaint, or nothing."""
    with TemporaryDirectory() as folder:
        text = f"{_PREAMBLE}\n{body}\n\\end{{document}}\n"
        (Path(folder) / "page.tex").write_text(text)
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "page.tex"]
        run = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    return run.stdout[-800:] if run.returncode else ""


def main() -> int:
    failures = 0
    for fit, var, by in _fits():
        summary = fit.summary(title=_AWKWARD)
        summary.add_extra_txt([summary.extra_txt, _AWKWARD])
        parts = [summary, fit.summary2(), fit.report(var, by=by)]
        error = _error("\n\n".join([*(p.as_latex() for p in parts), rf"\[{fit.equation(True)}\]"]))
        print("FAILED" if error else "ok", fit.model.formula, error)
        failures += bool(error)
    return failures


if __name__ == "__main__":
    sys.exit(main())
