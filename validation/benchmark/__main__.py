"""Run the benchmark and write the tables in ``docs/speed.md``."""

import argparse
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from validation.benchmark import features, targets
from validation.pages import publish

_SECTIONS = {
    "goals": ("Goals", targets.table),
    "peers": ("One fit of two axes, where the peers start within 5% of the truth", features.peers),
    "interactive": ("Five variables on 5,000 rows", features.interactive),
    "scaling": ("Growth with the rows", features.scaling),
    "features": ("Every feature, for two axes", features.features),
    "outcomes": ("A U with an intercept and a covariate, for three outcomes", features.u_features),
}


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "statsmodels")
    )
    kernels = "/".join(sorted({pool.get("architecture", "?") for pool in threadpool_info()}))
    return (
        f"Measured on {found[1] if found else platform.processor()}, {os.cpu_count()} cores, "
        f"{kernels} BLAS kernels, with Python {platform.python_version()},\n{packages}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=_SECTIONS, help="print one table and write nothing")
    only = parser.parse_args().only
    parts = [_machine()]
    for title, table in [_SECTIONS[only]] if only else _SECTIONS.values():
        parts.append(f"## {title}\n\n{table()}")
        print(parts[-1], end="\n\n", flush=True)
    if not only:
        publish("speed.md", "validation.benchmark", "\n\n".join(parts))


if __name__ == "__main__":
    main()
