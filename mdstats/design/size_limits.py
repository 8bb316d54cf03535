"""Sizes far above real use, past which a model is refused before time or memory is spent."""

MAX_AXES = 16
MAX_AXIS_COLUMNS = 200
MAX_COLUMNS = 2_000
MAX_TERM_DEPTH = 1_000
MAX_FORMULA_LENGTH = 20_000
MAX_NESTING = 50
