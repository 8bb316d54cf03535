"""Row blocks small enough that a pass over the data works from the processor's cache."""

_BLOCK_VALUES = 60_000
_FEWEST_ROWS = 1024


def row_blocks(n_rows: int, values_per_row: int) -> list[slice]:
    size = max(_BLOCK_VALUES // max(values_per_row, 1), _FEWEST_ROWS)
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]
