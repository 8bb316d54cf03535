"""patsy's transforms and contrasts as means, knots and matrices. Only this file knows their fields.

A record is a dict with a ``kind``. Means and sums of squares are decimal text, since patsy holds
them in extended precision.
"""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import patsy

from mdstats.design.size_limits import MAX_COLUMNS

_CONTRASTS = {
    "treatment": (patsy.Treatment, "reference"),
    "sum": (patsy.Sum, "omit"),
    "polynomial": (patsy.Poly, "scores"),
    "helmert": (patsy.Helmert, None),
    "difference": (patsy.Diff, None),
}
_TRANSFORMS = {
    kind: function.__patsy_stateful_transform__
    for kind, function in {
        "center": patsy.center,
        "standardize": patsy.standardize,
        "b-spline": patsy.bs,
        "natural spline": patsy.cr,
        "cyclic spline": patsy.cc,
        "tensor": patsy.te,
    }.items()
}
_KINDS = {
    **{maker: kind for kind, (maker, _) in _CONTRASTS.items()},
    **{maker: kind for kind, maker in _TRANSFORMS.items()},
    patsy.ContrastMatrix: "matrix",
}
_HIGHEST_DEGREE = 19  # SciPy's splev has room for no more


def is_transform(value: Any) -> bool:
    return _KINDS.get(type(value)) in _TRANSFORMS


def planned_width(transform: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> int:
    """At least how many columns a transform makes of these arguments."""
    kind = _KINDS.get(type(transform), "")
    if kind == "tensor":
        return prod(prod(np.shape(basis)[1:]) for basis in args)
    if not kind.endswith("spline"):
        return 1
    names = ("x", "df", "knots", "degree") if kind == "b-spline" else ("x", "df", "knots")
    given = dict(zip(names, args, strict=False)) | dict(kwargs)
    _check_degree(given.get("degree", 0))
    return int(max(given.get("df") or 0, np.size(given.get("knots", 0)), given.get("degree", 0)))


def solvable(transform: Any, values: Any) -> Any:
    """A cubic spline's knots go to SciPy's solver, which is dropping the extended precision that
    ``standardize`` gives."""
    is_cubic = _KINDS.get(type(transform)) in ("natural spline", "cyclic spline")
    is_extended = getattr(values, "dtype", None) == np.longdouble
    return values.astype(float) if is_cubic and is_extended else values


def extended(values: Any) -> list[str]:
    return [np.format_float_scientific(np.longdouble(value)) for value in np.ravel(values)]


def describe(value: Any) -> dict[str, Any] | None:
    """The record of a transform or contrast, or None for any other object."""
    kind = _KINDS.get(type(value))
    fields: dict[str, Any]
    match kind:
        case None:
            return None
        case "center":
            fields = {"mean": extended(value._sum / value._count)}
        case "standardize":
            mean, squares = extended(value.current_mean), extended(value.current_M2)
            fields = {"mean": mean, "squares": squares, "count": value.current_n}
        case "b-spline":
            fields = {"knots": value._all_knots, "degree": int(value._degree)}
        case "natural spline" | "cyclic spline":
            fields = {"knots": value._all_knots, "constraints": value._constraints}
        case "tensor":
            fields = {"constraints": value._constraints}
        case "matrix":
            fields = {"matrix": value.matrix, "suffixes": list(value.column_suffixes)}
        case _:
            setting = _CONTRASTS[kind][1]
            fields = {setting: getattr(value, setting)} if setting else {}
    return {"kind": kind, **fields}


def rebuild(record: Mapping[str, Any]) -> Any:
    kind = record["kind"]
    if kind == "matrix":
        return patsy.ContrastMatrix(record["matrix"], record["suffixes"])
    if kind in _CONTRASTS:
        maker, setting = _CONTRASTS[kind]
        return maker(record[setting]) if setting else maker()
    value = _TRANSFORMS[kind]()
    if kind == "center":
        value._sum, value._count = _read_extended(record["mean"]), 1
    elif kind == "standardize":
        value.current_mean, value.current_n = _read_extended(record["mean"]), record["count"]
        value.current_M2 = _read_extended(record["squares"])
    else:
        value._all_knots = solvable(value, _bounded(record.get("knots")))
        value._constraints = _bounded(record.get("constraints"))
        value._degree = record.get("degree", 0)
        _check_degree(value._degree)
    return value


def _check_degree(degree: Any) -> None:
    if degree not in range(_HIGHEST_DEGREE + 1):
        raise ValueError(f"a spline's degree must be 0 to {_HIGHEST_DEGREE}, not {degree!r}")


def _read_extended(texts: list[str]) -> np.ndarray:
    return _bounded(np.array([np.longdouble(str(text)) for text in texts]))


def _bounded(array: Any) -> Any:
    if array is not None and max(array.shape) > MAX_COLUMNS + 2 * (_HIGHEST_DEGREE + 1):
        raise ValueError(f"a transform is wider than the limit of {MAX_COLUMNS:,} columns")
    return array
