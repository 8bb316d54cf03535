"""Run the manual's examples and rewrite their output, the figures and the API reference.

From the repository's root: ``python -m docs.refresh``. The tests check that nothing is stale.
"""

import inspect
import re
import shutil
from contextlib import chdir, redirect_stdout
from functools import cached_property
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
from matplotlib import pyplot

import mdstats as md
from mdstats.inference import (
    bootstrap,
    effects,
    group_turns,
    influence,
    joint_optimum,
    nonlinearity,
    prediction,
    shape,
    turning,
)
from mdstats.report import findings
from mdstats.selection_api import Selection

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
_EXAMPLE = re.compile(r"```python\n(.*?)```\n(\n```text\n.*?```\n)?", re.DOTALL)
_ABOUT = """Written from the docstrings by `python -m docs.refresh`. Throughout, `var` names a
variable, `alpha=0.05` gives 95% intervals, and `ax` is a matplotlib `Axes`."""
_RETURNED = [
    turning.TurningPoint,
    group_turns.GroupTurns,
    joint_optimum.JointOptimum,
    shape.ShapeTest,
    nonlinearity.NonlinearityTest,
    findings.Report,
    prediction.LinkPrediction,
    effects.MarginalEffects,
    effects.Contrast,
    bootstrap.Bootstrap,
    influence.Influence,
    Selection,
    md.PooledResults,
]


def with_fresh_output(text: str) -> str:
    """Run a page's examples in order. Only an example that shows its output has it rewritten."""
    matplotlib.use("Agg")
    names: dict[str, Any] = {}

    def run(example: re.Match[str]) -> str:
        with redirect_stdout(StringIO()) as output:
            exec(example[1], names)
        lines = "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())
        return f"```python\n{example[1]}```\n" + (f"\n```text\n{lines}```\n" if example[2] else "")

    try:
        return _EXAMPLE.sub(run, text)
    finally:
        pyplot.close("all")


def _markdown(docstring: str) -> str:
    """NumPy-style sections become one list, less the arguments that the signature says all of."""
    text, *sections = re.split(r"\n\n(\w+)\n-{3,}\n", docstring.replace("``", "`"))
    items = []
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        lead = {"Returns": "Returns `", "Attributes": "`."}.get(title, "`")
        for head, detail in re.findall(r"^(\S.*)((?:\n {4}.*)*)", body, re.MULTILINE):
            names, _, kind = head.removesuffix(", optional").partition(" : ")
            name = names.replace(", ", ", .") if title == "Attributes" else names
            kind = "" if kind == "optional" else kind
            if detail or title == "Attributes" or kind.startswith(("{", '"')):
                about = f" ({kind})" * bool(kind) + f": {' '.join(detail.split())}" * bool(detail)
                items.append(f"- {lead}{name}`{about}")
    return "\n\n".join(filter(None, [text, "\n".join(items)]))


def _call(item: Any) -> str:
    parameters = inspect.signature(item).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def _entry(name: str, item: Any, level: int, called: bool = True) -> str:
    call = _call(item) if called else ""
    return f"{'#' * level} `{name}{call}`\n\n{_markdown(inspect.getdoc(item) or '')}"


def _members(kind: type, prefix: str) -> list[str]:
    """Lists of the properties and of the simple methods, then an entry for each other method."""
    bases = [base for base in kind.__mro__[::-1] if base.__module__.startswith("mdstats")]
    own = {name: item for base in bases for name, item in vars(base).items() if name[0] != "_"}
    properties, short, entries = [], [], []
    for name, item in sorted(own.items()):
        text = inspect.getdoc(item) if item.__doc__ else None
        line = _markdown(" ".join((text or "").split()))
        if text and isinstance(item, property | cached_property):
            properties.append(f"- `.{name}`: {line}")
        elif text and inspect.isfunction(item):
            if "\n\n" in text:
                entries.append(_entry(f"{prefix}.{name}", item, 3))
            else:
                short.append(f"- `.{name}{_call(item)}`: {line}")
    return [*("\n".join(each) for each in (properties, short) if each), *entries]


def api_reference() -> str:
    others = (name for name in md.__all__ if inspect.isroutine(getattr(md, name)))
    functions = dict.fromkeys(["mdvlm", "ols", "glm", "phreg", *others])
    parts = ["# API reference", _ABOUT]
    parts += [_entry(f"md.{name}", getattr(md, name), 2) for name in functions]
    parts += [_entry("md.MDVLM", md.MDVLM, 2), *_members(md.MDVLM, "model")]
    parts += [
        _entry("md.MDVLMResults", md.MDVLMResults, 2, False),
        *_members(md.MDVLMResults, "fit"),
    ]
    for kind in _RETURNED:
        parts += [_entry(kind.__name__, kind, 2, False), *_members(kind, kind.__name__)]
    parts += [_entry(f"md.datasets.{n}", getattr(md.datasets, n), 2) for n in md.datasets.__all__]
    for error in (md.FormulaError, md.DataError, md.PredictionWarning):
        parts.append(_entry(f"md.{error.__name__}", error, 2, False))
    return "\n\n".join(parts) + "\n"


def main() -> None:
    (DOCS / "api.md").write_text(api_reference())
    with TemporaryDirectory() as folder, chdir(folder):
        for page in PAGES:
            page.write_text(with_fresh_output(page.read_text()))
        for image in Path(folder).glob("*.png"):
            if (DOCS / "images" / image.name).exists():
                shutil.copy(image, DOCS / "images")


if __name__ == "__main__":
    main()
