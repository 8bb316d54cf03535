"""What a model is made of: the names of its columns, and the columns as arrays."""

from dataclasses import dataclass
from typing import Literal

from mdstats._typing import Array

Kind = Literal["real", "imag", "covariate"]


@dataclass(frozen=True)
class Term:
    """A formula term: its patsy name, its columns within the block, and the variables it reads."""

    name: str
    start: int
    stop: int
    variables: tuple[str, ...]


@dataclass(frozen=True)
class Block:
    """One axis (``real1``, ``imag1``) or the covariates. The intercept is a flag, not a column."""

    name: str
    kind: Kind
    intercept: bool
    columns: tuple[str, ...]
    terms: tuple[Term, ...]

    @property
    def param_names(self) -> list[str]:
        prefix = "" if self.kind == "covariate" else f"{self.name}."
        return [prefix + column for column in ("Intercept",) * self.intercept + self.columns]


@dataclass(frozen=True)
class Layout:
    """The names in a model. Real axes come before imaginary ones, each kind in formula order."""

    outcome: str
    axes: tuple[Block, ...]
    covariates: Block

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (*self.axes, self.covariates)


# One float64 array per entry of ``Layout.blocks``, shaped (columns, rows), so that each column is
# contiguous. A block with no columns, such as ``real(1)``, is shaped (0, rows).
Columns = tuple[Array, ...]
