"""The optimiser's door: arrays and a family in, a frozen solution out. See ``search``."""

from mdstats.optimize.correlated import solve_along
from mdstats.optimize.given_point import solution_at
from mdstats.optimize.linear import fit_columns
from mdstats.optimize.minima import Search
from mdstats.optimize.paper_coordinates import PaperModel, paper_model
from mdstats.optimize.paths import covariate_paths, level_paths, paper_paths
from mdstats.optimize.problem import Problem, prepare
from mdstats.optimize.refits import least_deviance, refit_batch
from mdstats.optimize.restricted import Paths
from mdstats.optimize.solution import Evidence, Solution, solve
from mdstats.optimize.widening import quantiles, widened

__all__ = [
    "Evidence",
    "PaperModel",
    "Paths",
    "Problem",
    "Search",
    "Solution",
    "covariate_paths",
    "fit_columns",
    "least_deviance",
    "level_paths",
    "paper_model",
    "paper_paths",
    "prepare",
    "quantiles",
    "refit_batch",
    "solution_at",
    "solve",
    "solve_along",
    "widened",
]
