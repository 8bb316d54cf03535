"""Degrees of freedom for tests with few clusters.

The usual cluster variance is too small, and noisier than its ``clusters - 1`` degrees of freedom
allow, when single clusters have leverage, as they do on the ends of a curve. The standard errors
stay the usual ones; the degrees of freedom are lowered to make up for both.
"""

import numpy as np
from scipy import special

from mdstats._typing import Array

_MANY = 500


def effective_df(codes: Array, directions: Array, inflation: float) -> float:
    """``directions`` are orthonormal over the rows; ``inflation`` is the variance's correction.

    With ``A`` a cluster's share of their cross-product, and ``u`` a random unit vector, the
    variance is short by the sum of ``u'A A u``, and rests on ``1 / sum((u'A u)^2)`` clusters.
    """
    count, size = int(codes.max()) + 1, len(directions)
    if count > _MANY or not size:
        return count - 1.0
    traces, squares = np.zeros(count), 0.0
    for a in range(size):
        for b in range(a + 1):
            shares = np.bincount(codes, directions[a] * directions[b])
            squares += (1 if a == b else 2) * float(shares @ shares)
            traces += shares * (a == b)
    kept = max(1 - squares / size, 1e-3)
    df = max(kept * size * (size + 2) / (traces @ traces + 2 * squares), 1.0)
    # Errors that are alike within clusters add to the shortfall, so it counts twice, as it does in
    # the jackknife. One number must do for everything: match the critical value of a 5% test.
    critical = special.stdtrit(df, 0.975) / min(kept * inflation, 1.0)
    return float(np.clip(special.stdtridf(0.975, critical), 1.0, count - 1))
