"""Run the simulations and write the tables in ``docs/calibration.md``."""

import argparse
from importlib import import_module

from joblib import Parallel, delayed

from validation.pages import publish

SECTIONS = (
    "shape",
    "effects",
    "limits",
    "tests",
    "nested",
    "coefficients",
    "pooling",
    "first_paper",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500, help="per scenario")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SECTIONS,
        help="print these sections, and leave the page as it is",
    )
    options = parser.parse_args()
    # Importing them all first makes a missing section fail at once.
    sections = [import_module(f"{__package__}.{name}").section for name in options.only or SECTIONS]
    run = Parallel(n_jobs=-1 if len(sections) > 1 else 1, verbose=10)
    text = "\n\n".join(run(delayed(section)(options.samples) for section in sections))
    if options.only:
        print(text)
    else:
        publish("calibration.md", "validation.calibration", text)


if __name__ == "__main__":
    main()
