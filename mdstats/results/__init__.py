"""The results class, a file for each topic. Methods hand over to the modules that do the work."""

from mdstats.results.effects import EffectsMethods
from mdstats.results.figures import FiguresMethods
from mdstats.results.saving import SavingMethods
from mdstats.results.shape import ShapeMethods
from mdstats.results.tables import TablesMethods
from mdstats.results.tests import TestsMethods


class MDVLMResults(
    TestsMethods,
    EffectsMethods,
    ShapeMethods,
    TablesMethods,
    FiguresMethods,
    SavingMethods,
):
    """A fitted model, as `MDVLM.fit` returns it, for any kind of outcome.

    Estimates are Series by parameter, and residuals are Series by fitted row. An attribute that
    the family does not have, such as ``rsquared`` outside least squares, raises AttributeError.
    """
