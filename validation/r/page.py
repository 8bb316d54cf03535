"""The generated part of ``docs/r.md``."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from validation.pages import markdown, publish
from validation.r import families
from validation.r.answers import Answer
from validation.r.cases import CASES
from validation.r.compare import Difference, differences

_SHOWN_IN_FULL = ("NHEFS, covariates",)

Pairs = dict[str, tuple[Answer, Answer]]  # ours and R's, by case


def _largest_differences(pairs: Pairs, measure: Callable[..., list[Difference]]) -> str:
    by_quantity: dict[str, list[Difference]] = {}
    for difference in chain.from_iterable(measure(*pair) for pair in pairs.values()):
        by_quantity.setdefault(difference.quantity, []).append(difference)
    rows = (
        (name, str(len(found)), f"{max(d.size for d in found):.1e}", f"{found[0].tolerance:.0e}")
        for name, found in by_quantity.items()
    )
    return markdown(("Quantity", "Fits", "Largest difference", "Tolerance"), rows)


def _default_optim(title: str, theirs: Answer) -> str:
    if "default_optim_ssr" in theirs:
        return f"{theirs['default_optim_ssr']:.9g}"
    return "cannot start" if "real(" in CASES[title].formula else ""


def _sums_of_squares(pairs: Pairs) -> str:
    rows = (
        (
            title,
            f"`{CASES[title].formula}`",
            f"{ours['ssr']:.9g}",
            f"{theirs['ssr']:.9g}" + ("" if "params" in theirs else " (not converged)"),
            _default_optim(title, theirs),
        )
        for title, (ours, theirs) in pairs.items()
    )
    return markdown(("Fit", "Formula", "mdstats", "R", "Default `optim`"), rows)


def _coefficients(ours: Answer, theirs: Answer) -> str:
    columns = {
        "Estimate": ours["params"],
        "`optim`": theirs["optim_params"],
        "`nls`": theirs["params"],
        "Standard error": ours["errors"]["Hessian"],
        "R's": theirs["errors"]["Hessian"],
        "HC1 error": ours["errors"]["HC1"],
        "`sandwich`": theirs["errors"]["HC1"],
    }
    rows = (
        (f"`{name}`", *(f"{value:.7g}" for value in values))
        for name, values in zip(theirs["names"], np.transpose([*columns.values()]), strict=True)
    )
    return markdown(("Parameter", *columns), rows)


def _turn(answer: Answer) -> str:
    turn = answer["turning_point"]
    return "{:.6g} ({:.6g} to {:.6g})".format(turn["estimate"], *turn["limits"])


def _turning_points(pairs: Pairs) -> str:
    rows = (
        (title, f"`{theirs['turning_point']['variable']}`", _turn(ours), _turn(theirs))
        for title, (ours, theirs) in pairs.items()
        if "turning_point" in theirs
    )
    return markdown(("Fit", "Variable", "mdstats", "R"), rows)


def write_page(pairs: Pairs, others: Pairs, versions: dict[str, str]) -> None:
    sections = {
        "GLMs, Cox models and surveys": _largest_differences(others, families.differences),
        "Least squares": _largest_differences(pairs, differences),
        "Sums of squares": _sums_of_squares(pairs),
        **{f"Coefficients: {title}": _coefficients(*pairs[title]) for title in _SHOWN_IN_FULL},
        "Turning points, with 95% profile intervals": _turning_points(pairs),
    }
    software = ", ".join(f"{name} {version}" for name, version in versions.items())
    tables = "".join(f"\n### {heading}\n\n{table}\n" for heading, table in sections.items())
    publish("r.md", "validation.r", f"Measured with {software}.\n{tables.rstrip()}")
