"""Run the simulations and write the tables in ``docs/calibration.md``."""

import argparse
import zlib
from collections.abc import Callable

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from validation.calibration import effects, first_paper, tests
from validation.pages import markdown, publish

_CHUNK = 50
Draw = Callable[[str, int, np.random.Generator], dict[str, float]]


def _chunk(draw: Draw, name: str, n: int, first: int) -> list[dict[str, float]]:
    seed = zlib.crc32(name.encode())
    return [draw(name, n, np.random.default_rng([seed, n, first + i])) for i in range(_CHUNK)]


def _average(draw: Draw, name: str, n: int, samples: int) -> pd.Series:
    tasks = (delayed(_chunk)(draw, name, n, first) for first in range(0, samples, _CHUNK))
    means = pd.DataFrame([row for rows in Parallel(n_jobs=-1)(tasks) for row in rows]).mean()
    print(f"{name}, n = {n}\n{means.round(3).to_string()}\n", flush=True)
    return means


def _first_paper(samples: int) -> str:
    rows = []
    for mean in first_paper.MEANS:
        found = _average(first_paper.scores, mean, 100, samples)
        cells = (f"{found[f'RMSE {m}']:.3f} / {found[f'AIC {m}']:.1f}" for m in first_paper.MODELS)
        rows.append((mean, *cells))
    return markdown(("True mean", *first_paper.MODELS), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=3000, help="per scenario")
    samples = parser.parse_args().samples
    sections = {
        "The first paper's scenarios: mean RMSE / mean AIC": _first_paper,
    }
    tables = (f"## {title}\n\n{table(samples)}" for title, table in sections.items())
    text = "\n\n".join(
        [
            f"Each scenario has {samples:,} samples.",
            effects.section(samples),
            *tables,
            tests.section(samples),
        ]
    )
    publish("calibration.md", "validation.calibration", text)


if __name__ == "__main__":
    main()
