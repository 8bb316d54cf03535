"""The outcomes that a predictor can be fitted to."""

from mdstats.families.base import Derivatives, Family, FamilyKind, WeightKind, Working
from mdstats.families.cox import Baseline, Cox
from mdstats.families.gaussian import GAUSSIAN, Gaussian
from mdstats.families.glm import Glm
from mdstats.families.kinds import cox_kind, read_kind
from mdstats.families.links import Link, fixed_dispersion, link_of, robust_by_default
from mdstats.families.outcomes import make_family

__all__ = [
    "GAUSSIAN",
    "Baseline",
    "Cox",
    "Derivatives",
    "Family",
    "FamilyKind",
    "Gaussian",
    "Glm",
    "Link",
    "WeightKind",
    "Working",
    "cox_kind",
    "fixed_dispersion",
    "link_of",
    "make_family",
    "read_kind",
    "robust_by_default",
]
