"""Data for tests, and the model written out plainly to check the package against."""

import numpy as np
import pandas as pd


def simulate(mean, n=300, noise=1.0, seed=0):
    """``mean`` is a function of the frame. RandomState draws the same on every NumPy version."""
    rng = np.random.RandomState(seed)
    frame = pd.DataFrame(rng.uniform(0, 10, (n, 3)), columns=["x1", "x2", "x3"])
    frame["z"] = rng.normal(50, 10, n)
    frame["g"] = rng.choice(["a", "b", "c"], n)
    frame["b"] = rng.randint(0, 2, n).astype(float)
    frame["site"] = rng.randint(0, 25, n)
    frame["w"] = rng.randint(1, 5, n).astype(float)
    frame["y"] = mean(frame) + noise * rng.standard_normal(n)
    return frame


def u_shape(d):
    return np.sqrt(100 + 4 * (d.x1 - 4) ** 2)


def arch(d):
    return np.sqrt(200 - 4 * (d.x1 - 6) ** 2)


def mixed(d):
    return np.sqrt((12 + d.x1) ** 2 - (1.8 * d.x2 - 8) ** 2)


def correlated(d):
    a, b = 2 * d.x1 - 6, 3 * d.x2 - 4
    return np.sqrt(a * a + b * b + 0.8 * a * b)


def adjusted(d):
    return mixed(d) + 0.1 * (d.z - 50) + (d.g == "b")


def plain_mean(params, frame, fitted_on=None, corr=0.0):
    """The mean from parameter names alone, for numeric terms and treatment-coded ``g``."""

    def column(name, data):
        if name == "Intercept":
            return np.ones(len(data))
        return (
            (data.g == name[4:-1]).to_numpy(float)
            if name.startswith("g[")
            else data[name].to_numpy()
        )

    axes, total = {}, np.zeros(len(frame))
    for name, value in params.items():
        axis, _, term = name.partition(".")
        if axis[:4] in ("real", "imag"):
            axes[axis] = axes.get(axis, 0) + value * column(term, frame)
        elif axis != "corr":
            centre = column(name, frame if fitted_on is None else fitted_on).mean()
            total += value * (column(name, frame) - centre * (name != "Intercept"))
    f, rounding = 0, 1e-9 + 1e-14 * sum(axis**2 for axis in axes.values())
    for a, first in axes.items():
        for b, second in axes.items():
            sloped = all(
                any(n.startswith(c) and "Intercept" not in n for n in params.index) for c in (a, b)
            )
            r = 1 if a == b else params.get(f"corr.{min(a, b)}.{max(a, b)}", corr * sloped)
            f = f + (a[:4] == b[:4]) * (1 if a[0] == "r" else -1) * r * first * second
    return total + np.sqrt(np.where(f < -rounding, np.nan, np.maximum(f, 0)))


def plain_ssr(params, frame, corr=0.0):
    return float(((frame.y.to_numpy() - plain_mean(params, frame, corr=corr)) ** 2).sum())


def plain_jacobian(params, frame, fitted_on=None):
    columns = []
    for name in params.index:
        step = pd.Series(0.0, params.index)
        step[name] = 1e-6 * max(abs(params[name]), 1e-2)
        up, down = (plain_mean(params + s * step, frame, fitted_on) for s in (1, -1))
        columns.append((up - down) / (2 * step[name]))
    return np.column_stack(columns)


def own_half(values):
    """A user's own function, which a saved formula may call only if it is trusted."""
    return values / 2
