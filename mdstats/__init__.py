"""Regression with real and imaginary axes (MDVLM and MDVLM-IA), in statsmodels style."""

from mdstats import datasets
from mdstats.errors import DataError, FormulaError, PredictionWarning
from mdstats.formula_api import glm, mdvlm, ols, phreg
from mdstats.model import MDVLM, load
from mdstats.results import MDVLMResults
from mdstats.selection.compare import compare
from mdstats.selection_api import compare_alternatives, select_axes
lazy from mdstats.plots.overlay import plot_fits
lazy from mdstats.pooling import PooledResults, pool

__version__ = "0.2.0"

__all__ = [
    "MDVLM",
    "DataError",
    "FormulaError",
    "MDVLMResults",
    "PooledResults",
    "PredictionWarning",
    "compare",
    "compare_alternatives",
    "datasets",
    "glm",
    "load",
    "mdvlm",
    "ols",
    "phreg",
    "plot_fits",
    "pool",
    "select_axes",
]
