"""The model as a careful user would fit it with patsy and SciPy. It shares no code with mdstats."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import patsy
from scipy.optimize import least_squares

_AXIS = re.compile(r"(real|imag)\(([^()]*)\)")


def split_formula(formula: str) -> tuple[str, list[tuple[str, str]], list[str]]:
    """The outcome, each axis's kind and terms, and the terms outside, for plain variable names."""
    outcome, right = (side.strip() for side in formula.split("~"))
    outside = [term.strip() for term in _AXIS.sub("", right).split("+") if term.strip()]
    return outcome, _AXIS.findall(right), outside


class HandWritten:
    """Residuals and their analytic Jacobian, with parameters in mdstats' order."""

    def __init__(self, formula: str, data: pd.DataFrame, corr: float | str = "estimate") -> None:
        outcome, axes, outside = split_formula(formula)
        self.y = data[outcome].to_numpy(float)
        self.axes = [np.asarray(patsy.dmatrix(terms, data)) for _, terms in axes]
        self.signs = np.array([1.0 if kind == "real" else -1.0 for kind, _ in axes])
        self.outer = np.empty((len(data), 0))
        if outside:
            columns = np.asarray(patsy.dmatrix(" + ".join(outside), data))
            columns[:, 1:] -= columns[:, 1:].mean(axis=0)
            self.outer = columns[:, "1" not in outside :]
        sloped = [index for index, axis in enumerate(self.axes) if axis.shape[1] > 1]
        self.pairs = [(a, b) for a, b in combinations(sloped, 2) if self.signs[a] == self.signs[b]]
        self.fixed = None if corr == "estimate" else float(corr)
        sizes = [axis.shape[1] for axis in self.axes] + [len(self.pairs) * (self.fixed is None)]
        self.cuts = np.cumsum(sizes)
        self.size = self.cuts[-1] + self.outer.shape[1]

    def _parts(self, params: np.ndarray) -> tuple[np.ndarray, ...]:
        *coefs, corr, outer = np.split(params, self.cuts)
        metric = np.diag(self.signs)
        for index, (a, b) in enumerate(self.pairs):
            value = corr[index] if self.fixed is None else self.fixed
            metric[a, b] = metric[b, a] = self.signs[a] * value
        scores = np.array([axis @ coef for axis, coef in zip(self.axes, coefs, strict=True)])
        pulls = metric @ scores
        return scores, pulls, np.einsum("ij,ij->j", scores, pulls), outer, metric

    def residuals(self, params: np.ndarray) -> np.ndarray:
        _, _, f, outer, _ = self._parts(params)
        errors = np.sqrt(np.maximum(f, 1e-12)) - self.y
        return errors + self.outer @ outer if len(outer) else errors

    def jacobian(self, params: np.ndarray) -> np.ndarray:
        scores, pulls, f, _, _ = self._parts(params)
        slope = (f > 1e-12) / np.sqrt(np.maximum(f, 1e-12))
        parts = [
            axis * (pull * slope)[:, None] for axis, pull in zip(self.axes, pulls, strict=True)
        ]
        if self.fixed is None:
            parts += [
                (self.signs[a] * scores[a] * scores[b] * slope)[:, None] for a, b in self.pairs
            ]
        return np.hstack([*parts, self.outer])

    def ssr(self, params: np.ndarray) -> float:
        """Infinite for parameters outside the model."""
        _, _, f, _, metric = self._parts(params)
        valid = f.min() >= 0 and np.linalg.eigvalsh(metric * self.signs)[0] >= -1e-12
        return float(np.square(HandWritten.residuals(self, params)).sum()) if valid else np.inf

    def start(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """A start with ``f > 0``: large real axes with OLS slopes, or random ones from ``rng``."""
        size, parts = np.sqrt(np.mean(self.y**2)), []
        for axis, sign in zip(self.axes, self.signs, strict=True):
            columns, level = axis[:, 1:], size if sign > 0 else 0.1 * size
            slopes = sign * np.linalg.lstsq(axis, self.y, rcond=None)[0][1:]
            if rng is not None:
                level *= rng.uniform(0.1, 2)
                slopes = rng.normal(0, 0.3 * size, len(slopes)) / columns.std(axis=0)
            parts.append((level, slopes, columns.mean(axis=0)))
        rest = np.zeros(self.size - self.cuts[-2])
        for shrink in 0.5 ** np.arange(30):
            axes = [np.r_[level - shrink * b @ mean, shrink * b] for level, b, mean in parts]
            if self.ssr(params := np.concatenate([*axes, rest])) < np.inf:
                break
        return params

    def solve(self, start: np.ndarray, method: str | None = None) -> np.ndarray:
        """``trf`` where correlations need bounds, else ``lm``, unless ``method`` says."""
        upper = np.full(self.size, np.inf)
        upper[self.cuts[-2] : self.cuts[-1]] = 1.0
        method = method or ("trf" if np.isfinite(upper).any() else "lm")
        bounds = (-upper, upper) if method == "trf" else (-np.inf, np.inf)
        return least_squares(self.residuals, start, self.jacobian, bounds, method, x_scale="jac").x

    def best_of(self, n_starts: int) -> float:
        rng = np.random.default_rng(1)
        starts = [self.start(), *(self.start(rng) for _ in range(n_starts - 1))]
        return min(self.ssr(self.solve(start)) for start in starts)

    def standard_errors(self, params: np.ndarray) -> np.ndarray:
        jacobian, residuals = self.jacobian(params), self.residuals(params)
        variance = residuals @ residuals / (len(residuals) - len(params))
        return np.sqrt(np.diag(variance * np.linalg.pinv(jacobian.T @ jacobian)))
