"""From a formula and a data frame, or from arrays, to named columns of float64."""

from mdstats.design.allowed import UntrustedError
from mdstats.design.arrays import design_from_arrays
from mdstats.design.build import Design, design_from_formula, restore_design
from mdstats.design.encoder import Encoded, Encoder
from mdstats.design.expression import quote
from mdstats.design.formula import parse

__all__ = [
    "Design",
    "Encoded",
    "Encoder",
    "UntrustedError",
    "design_from_arrays",
    "design_from_formula",
    "parse",
    "quote",
    "restore_design",
]
