"""An encoder's parts as JSON data in format 2, and back. `serial` writes the values."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mdstats.design import serial
from mdstats.design.allowed import untrusted
from mdstats.design.computed import Computed
from mdstats.design.expression import Expression, read_expression
from mdstats.design.factor import Factor
from mdstats.design.program import Program
from mdstats.errors import FormulaError

FORMAT = 2
State = Mapping[str, Any]


def _dump(value: Any, what: str) -> Any:
    try:
        return serial.dump(value)
    except serial.UnsavableError as error:
        raise FormulaError(f"cannot save {what}: {error}") from None


def dump_levels(levels: Any, name: str) -> Any:
    return _dump(levels, f"a level of {name}")


def factor_state(factor: Factor) -> dict[str, Any]:
    name = factor.program.expression.name
    return _program_state(factor.program) | {
        "width": factor.width,
        "levels": dump_levels(factor.levels, name),
        "contrast": _dump(factor.contrast, f"the contrast of {name}"),
        "rows_checksum": factor.only_on,
    }


def read_factor(
    state: State, written: Expression, computed: Collection[str], trust: bool
) -> Factor:
    expression = read_expression(written.name, written.origin, computed) if computed else written
    program = _read_program(state, expression, trust)
    levels, contrast = serial.load(state["levels"], trust), serial.load(state["contrast"], trust)
    width = state["width"]
    if not (isinstance(width, int) and width > 0 and (levels is None or len(levels))):
        raise ValueError(f"{written.name} has no columns")
    matrix = getattr(contrast, "matrix", contrast)
    if not trust and (shape := np.shape(matrix)) and max(shape) > len(levels or ()):
        raise untrusted(f"a contrast with more columns than levels in {written.name}")
    return Factor(program, width, levels, contrast, state["rows_checksum"])


def computed_state(computed: Computed) -> dict[str, Any]:
    return _program_state(computed.program) | {
        "inputs": computed.kinds,
        "rows_checksum": computed.only_on,
        "shared_checksum": computed.shared_on,
    }


def read_computed(state: State, origin: Any, trust: bool) -> Computed:
    program = _read_program(state, read_expression(state["code"], origin), trust)
    return Computed(program, state["inputs"], state["rows_checksum"], state["shared_checksum"])


def _program_state(program: Program) -> dict[str, Any]:
    code = program.expression.name
    return {
        "code": code,
        # Keyed by the place of the name among all the names in the code.
        "constants": [
            [place, _dump(program.constants[ref.slot], f"{ref.name!r} in {code}")]
            for place, ref in enumerate(program.expression.references)
            if ref.slot in program.constants
        ],
        "transforms": [_dump(each, f"the transform in {code}") for each in program.transforms],
        "input_types": {name: dump_levels(v, name) for name, v in program.held.items()},
    }


def _read_program(state: State, expression: Expression, trust: bool) -> Program:
    slots = [reference.slot for reference in expression.references]
    constants = {slots[place]: serial.load(value, trust) for place, value in state["constants"]}
    held = {name: serial.load(value, trust) for name, value in state["input_types"].items()}
    program = Program(expression, constants, held, trust)
    for transform, record in zip(program.transforms, state["transforms"], strict=True):
        saved = serial.load(record, trust)
        if type(saved) is not type(transform):
            raise ValueError(f"a saved transform does not belong to {expression.name}")
        transform.__dict__ = vars(saved)
    return program
