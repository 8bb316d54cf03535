"""Type names shared by every stage."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:
    Axes = Figure = Any  # matplotlib is optional, and slow to import

Array = NDArray[Any]
At = Mapping[str, Any] | None  # the values at which to hold other variables

__all__ = ["Array", "At", "Axes", "Figure"]
