"""What the formula of a file that is not trusted may use: pure functions of bounded cost.

Each function or method comes with the most positional arguments that it may be given, which keeps
out those that name a dtype, an axis or an output.
"""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from mdstats.design.traits import words_in


class UntrustedError(ValueError):
    """A saved formula that needs more than the known, harmless functions."""


def untrusted(what: str) -> UntrustedError:
    return UntrustedError(
        f"the saved formula uses {what}, which is not known to be harmless; "
        "if you trust the file, open it with md.load(path, trust=True)"
    )


def _taking(*groups: str) -> dict[str, int]:
    """The names in the first group take no argument, those in the second one, and so on."""
    return {name: count for count, names in enumerate(groups) for name in names.split()}


SUMMARIES = "mean median std var min max sum cumsum"
_PATSY = _taking(
    "Helmert Diff",
    "I Treatment Sum Poly center",
    "ContrastMatrix",
    "C",
    "standardize scale te",
    "",
    "cr cc",
    "bs",
)
_FUNCTIONS = {
    "numpy": {name: each.nin for name, each in vars(np).items() if isinstance(each, np.ufunc)}
    | _taking(
        "pi e inf nan",
        f"{SUMMARIES} amin amax nanmean nanmedian nanstd nanmin nanmax array asarray column_stack "
        "nan_to_num real sinc float64 float32 int64 int32",
        "round around isin quantile percentile digitize roll",
        "where clip select interp linspace arange",
    ),
    "pandas": _taking("", "isna isnull notna notnull to_numeric", "qcut Categorical", "cut"),
    "patsy": _PATSY,
    "patsy.builtins": _PATSY,
    "math": _taking("pi e inf", "sqrt exp log2 log10 log1p sin cos", "log"),
    "scipy.special": _taking("", "expit logit erf ndtr ndtri gammaln", "boxcox xlogy"),
    "builtins": _taking("", "abs float int bool str len list tuple", "round pow min max", "range"),
}
METHODS = _taking(
    f"{SUMMARIES} abs rank count isna isnull notna notnull ffill bfill interpolate to_numpy "
    "expanding cummax cummin",
    "astype round isin map fillna combine_first quantile shift diff pct_change rolling groupby "
    "transform eq ne lt le gt ge add sub mul div pow",
    "clip between where mask replace",
)
TEXT_METHODS = _taking(
    "lower upper title casefold len",
    "strip lstrip rstrip startswith endswith contains get",
    "slice",
)
PROPERTIES = frozenset({"str", "cat", "codes", "values", "iloc"})
KEYWORDS = words_in(
    "a_max a_min bins categories center constraints contrast ddof decimals default degree df "
    "duplicates errors fill_value include_intercept include_lowest inclusive knots labels "
    "levels lower lower_bound min_periods na nan num omit ordered other pct periods q reference "
    "rescale right scores upper upper_bound value window"
)
# The place and keyword of an argument that sets how much work a call does.
SIZES = {
    "round": (1, "decimals"),
    "around": (1, "decimals"),
    "linspace": (2, "num"),
    "cut": (1, "bins"),
    "qcut": (1, "q"),
}


def import_known(module: str, name: str | None = None) -> Any:
    """A listed module, or a listed name in it."""
    if module not in _FUNCTIONS or (name is not None and name not in _FUNCTIONS[module]):
        raise untrusted(f"the module {module}" if name is None else f"{module}.{name}")
    return import_module(module) if name is None else getattr(import_module(module), name)


def known_function(function: Any) -> tuple[str, int]:
    """The name of a listed function, and how many positional arguments it may have."""
    if id(function) not in _by_identity():
        raise untrusted(f"the function {getattr(function, '__name__', type(function).__name__)}")
    return _by_identity()[id(function)]


@cache
def _by_identity() -> dict[int, tuple[str, int]]:
    return {
        id(getattr(import_module(module), name)): (name, count)
        for module, names in _FUNCTIONS.items()
        for name, count in names.items()
        if hasattr(import_module(module), name)
    }
