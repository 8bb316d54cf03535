import ast
import subprocess
import sys
from pathlib import Path

import pytest

import mdstats

PACKAGE = Path(mdstats.__file__).parent
# Each stage may import only itself and those before it.
STAGES = """_typing errors blocks progress least_squares datasets families design predictor optimize
fit inference selection report plots storage results pooling model_base model formula_api
selection_api __init__ demo"""


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    order = STAGES.split()
    for path in PACKAGE.rglob("*.py"):
        stage = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imported(path):
            if name.startswith("mdstats."):
                assert order.index(name.split(".")[1]) <= order.index(stage), (path, name)


@pytest.mark.parametrize("library", ["pandas", "patsy", "statsmodels", "mdstats.design"])
def test_the_solver_knows_only_arrays(library):
    for path in [*PACKAGE.glob("optimize/*.py"), *PACKAGE.glob("predictor/*.py")]:
        assert not any(name.startswith(library) for name in imported(path)), path


def test_importing_leaves_out_what_a_fit_does_not_need():
    late = {"matplotlib", "joblib", "tqdm", "mdstats.plots", "mdstats.pooling", "mdstats.storage"}
    code = f"import sys, mdstats; print({late} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
