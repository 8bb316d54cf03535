"""The search for one imaginary axis of one column, a constant axis and an outer intercept.

Given where it meets the wall at either end, the arch is a linear regression. An end that rests on
the last row is a minimum of its own whenever that row lies low, so those two places are scanned.
"""

import numpy as np

from mdstats.optimize.minima import Minimum, descend
from mdstats.optimize.scans import contenders, fit_curves, is_valley, predicted
from mdstats.optimize.valleys import Valleys
from mdstats.optimize.whitened_data import WhitenedData
from mdstats.predictor.coordinates import relaxed_coordinates
from mdstats.predictor.structure import Structure

_BEYOND = np.array([1e-7, 1e-3, 0.01, 0.05, 0.2, 1.0, 5.0, 100.0])  # ranges of the data
_SMOOTH = 5  # from this place in that list on, the loss has one valley


def applies(structure: Structure) -> bool:
    lone = structure.widths == (1,) and structure.mixed and not structure.groups[0].size
    return lone and structure.raised and structure.groups[1].n_intercepts == 1


def search_arches(structure: Structure, data: WhitenedData, visited: Valleys) -> list[Minimum]:
    score = data.columns[0]
    low, high = score.min(), score.max()
    left, right = np.meshgrid(low - (high - low) * _BEYOND, high + (high - low) * _BEYOND)
    starts, ends = left.ravel(), right.ravel()
    arches = np.sqrt((score - starts[:, None]) * (ends[:, None] - score))
    fitted, losses = fit_curves(data, arches)
    cells = np.flatnonzero(is_valley(losses.reshape(left.shape)))
    cells = cells[contenders(data, losses[cells])]
    if not (np.minimum(*np.divmod(cells, len(_BEYOND))) >= _SMOOTH - 1).any():
        smooth = losses.reshape(left.shape)[_SMOOTH:, _SMOOTH:]
        row, column = np.divmod(smooth.argmin(), len(smooth))
        cells = np.append(cells, (row + _SMOOTH) * len(_BEYOND) + column + _SMOOTH)
    cells = cells[~visited.hold(predicted(data, arches[cells], fitted[cells]))]
    if not len(cells):
        return []
    starts, ends, slopes = starts[cells], ends[cells], np.maximum(fitted[cells, 0], 1e-6)
    entries = slopes**2 * [-starts * ends, (starts + ends) / 2]
    system = relaxed_coordinates(structure)
    theta = system.from_finite(np.column_stack([*entries, slopes, fitted[cells, 1:]]))
    on_wall = np.minimum(*np.divmod(cells, len(_BEYOND))) == 0
    return descend(structure, data, system, theta, best=visited.least, sharp=on_wall)
