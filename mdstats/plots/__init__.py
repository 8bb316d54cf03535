"""Figures. matplotlib is imported when the first one is drawn."""

from mdstats.plots.contours import contour
from mdstats.plots.curves import Picture, curve
from mdstats.plots.overlay import plot_fits
from mdstats.plots.profiles import correlation, profile
from mdstats.plots.residuals import diagnostics

__all__ = ["Picture", "contour", "correlation", "curve", "diagnostics", "plot_fits", "profile"]
