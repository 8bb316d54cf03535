"""A slower SciPy fit that ends inside the model, to give the harder cases a value to beat."""

import numpy as np

from validation.peers import HandWritten

_STEEP = 300.0


class Guarded(HandWritten):
    """Extra residuals push back from ``f < 0`` and from impossible correlations."""

    def _violations(self, params: np.ndarray) -> np.ndarray:
        _, _, f, _, metric = self._parts(params)
        size = np.sqrt(np.mean(self.y**2))
        least = np.append(np.sort(f)[:10] / size, np.linalg.eigvalsh(metric * self.signs) * size)
        return _STEEP * np.minimum(least - 1e-5 * size, 0) if self._can_violate else np.zeros(1)

    @property
    def _can_violate(self) -> bool:
        return self.signs.min() < 0 or (self.fixed is None and len(self.pairs) > 1)

    def residuals(self, params: np.ndarray) -> np.ndarray:
        return np.append(super().residuals(params), self._violations(params))

    def jacobian(self, params: np.ndarray) -> np.ndarray:
        here, steps = self._violations(params), 1e-8 * (np.abs(params) + 1e-3)
        rows = np.zeros((len(here), len(params)))
        if here.any():
            rows = (
                np.array([self._violations(params + s) for s in np.diag(steps)]) - here
            ).T / steps
        return np.vstack([super().jacobian(params), rows])

    def solve(self, start: np.ndarray, method: str | None = None) -> np.ndarray:
        """Then shrink the imaginary axes and the correlations until the point is valid."""
        params = super().solve(start, method)
        shrinking = np.zeros(self.size)
        shrinking[: self.cuts[-1]] = np.repeat(
            [*(self.signs < 0), 1], np.diff(self.cuts, prepend=0)
        )
        tries = (params * (1 - share * shrinking) for share in [0, *np.geomspace(1e-9, 1, 40)])
        return next((each for each in tries if self.ssr(each) < np.inf), start)
