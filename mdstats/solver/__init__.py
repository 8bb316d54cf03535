"""Least squares for the model, on plain arrays. See ``search`` for the method."""

from mdstats.solver.basis import Axis, Specification
from mdstats.solver.solve import Problem, Solution, prepare, solve

__all__ = ["Axis", "Problem", "Solution", "Specification", "prepare", "solve"]
