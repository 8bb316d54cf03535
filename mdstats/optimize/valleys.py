"""Which starts lead to a minimum that is already known, judged by least squares."""

from collections.abc import Iterable

import numpy as np

from mdstats._typing import Array
from mdstats.optimize.minima import Minimum, aic_point
from mdstats.optimize.whitened_data import WhitenedData

_SAME_VALLEY_AIC = 0.005


class Valleys:
    """The floors of known valleys, on the rows of ``data``."""

    def __init__(self, data: WhitenedData, known: Iterable[Minimum] = ()) -> None:
        self._data = data
        self._weights = np.ones(data.n_rows) if data.weights is None else data.weights
        self._floors: list[tuple[Array, float]] = []
        for minimum in known:
            self.add(data.eta(minimum.coefs))

    def _squares(self, eta: Array) -> Array:
        errors = eta - self._data.outcome
        return np.asarray(0.5 * (errors * errors) @ self._weights + self._data.unexplained)

    @property
    def least(self) -> float:
        return min((loss for _, loss in self._floors), default=np.inf)

    def add(self, eta: Array) -> None:
        self._floors.append((eta, float(self._squares(eta))))

    def hold(self, eta: Array) -> Array:
        """For each predictor. Within one valley, the loss rises by about the squared distance."""
        held = np.zeros(eta.shape[:-1], dtype=bool)
        for floor, loss in self._floors:
            apart = 0.5 * np.square(eta - floor) @ self._weights - 1.5 * (self._squares(eta) - loss)
            held |= apart < _SAME_VALLEY_AIC * aic_point(loss, self._data)
        return held
