"""Convert an encoder's state from format 1, which mdstats 0.1.0 wrote, to format 2.

This works on the data alone: nothing that the state names is imported or run.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mdstats.design import serial
from mdstats.design.patsy_objects import extended

# By patsy's class: the kind, and the name in format 2 of each field that is kept as it is.
_KINDS: dict[str, tuple[str, dict[str, str]]] = {
    "Center": ("center", {}),
    "Standardize": ("standardize", {"count": "current_n"}),
    "BS": ("b-spline", {"knots": "_all_knots"}),
    "CR": ("natural spline", {"knots": "_all_knots", "constraints": "_constraints"}),
    "CC": ("cyclic spline", {"knots": "_all_knots", "constraints": "_constraints"}),
    "TE": ("tensor", {"constraints": "_constraints"}),
    "Treatment": ("treatment", {"reference": "reference"}),
    "Sum": ("sum", {"omit": "omit"}),
    "Poly": ("polynomial", {"scores": "scores"}),
    "Helmert": ("helmert", {}),
    "Diff": ("difference", {}),
    "ContrastMatrix": ("matrix", {"matrix": "matrix", "suffixes": "column_suffixes"}),
}


def upgrade_state(state: Mapping[str, Any]) -> dict[str, Any]:
    """The same encoder in format 2. It goes on reading new data as 0.1.0 did."""
    return {
        "format": 2,
        "formula": state["formula"],
        "intercept": "written",
        "repairs_values": False,
        "takes_arrays": False,
        "variables": [dict(variable) for variable in state["variables"]],
        "computed": [],
        "factors": [
            {
                "code": factor["name"],
                "constants": [[place, _value(value)] for place, value in factor["constants"]],
                "transforms": [_value(transform) for transform in factor["transforms"]],
                "input_types": {},
                "width": factor["width"],
                "levels": factor["levels"],
                "contrast": _value(factor["contrast"]),
                "rows_checksum": factor["only_on"],
            }
            for factor in state["factors"]
        ],
    }


def _value(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    if data[0] != "patsy":
        return [_value(part) for part in data]
    _, (*_, name), (_, *items) = data
    if name not in _KINDS:
        raise ValueError(f"the saved formula holds patsy's {name}, which cannot be converted")
    old = {key: value for _, key, value in items}
    kind, kept = _KINDS[name]
    record = {"kind": kind} | {new: _value(old[key]) for new, key in kept.items()}
    if kind == "center":
        record["mean"] = _texts(_numbers(old["_sum"]) / old["_count"])
    elif kind == "standardize":
        record["mean"] = _texts(_numbers(old["current_mean"]))
        record["squares"] = _texts(_numbers(old["current_M2"]))
    elif kind == "b-spline":
        record["degree"] = int(_numbers(old["_degree"]))
    return record


def _numbers(data: Any) -> np.ndarray:
    if isinstance(data, list) and data[0] != "array":
        raise ValueError(f"a saved transform holds a {data[0]} in place of numbers")
    return np.asarray(serial.load(data))


def _texts(values: np.ndarray) -> Any:
    return serial.dump(extended(values))
