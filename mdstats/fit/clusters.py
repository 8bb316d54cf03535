"""Reading clusters, and the degrees of freedom of tests with few of them.

The usual cluster variance is too small, and noisier than its ``clusters - 1`` degrees of freedom
allow, when single clusters have leverage, as they do on the ends of a curve. The standard errors
stay the usual ones; the degrees of freedom are lowered to make up for both.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mdstats._typing import Array
from mdstats.errors import DataError
from mdstats.fit.bound_model import BoundModel
from mdstats.fit.sandwich import cells
from mdstats.fit.survey import check_present

_MANY = 500
_MOST_PSUS = 3  # a second grouping with so few values numbers the units within the first


def read_groups(model: BoundModel, groups: Any) -> tuple[Array, ...]:
    if groups is None:
        raise ValueError('cluster errors need groups, as in cov_kwds={"groups": "site"}')
    if isinstance(groups, pd.DataFrame):
        ways = [column for _, column in groups.items()]
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        ways = list(groups.T)
    elif isinstance(groups, list | tuple) and len(groups) < len(model.design.endog):
        ways = list(groups) if len(groups) <= 3 else [groups]
    else:
        ways = [groups]
    if len(ways) not in (1, 2):
        raise ValueError(f"groups has {len(ways)} variables; cluster by one or two")
    codes = tuple(group_codes(model, way) for way in ways)
    fewest, most = (1 + pick(way.max() for way in codes) for pick in (min, max))
    if len(codes) == 2 and (fewest <= _MOST_PSUS < most or cells(*codes).max() + 1 == most):
        raise ValueError(
            "one of the two groups is nested in the other, or has too few values to cluster by; "
            'for strata and their PSUs use cov_type="survey", cov_kwds={"strata": ..., "psu": ...}'
            ", and otherwise cluster by one variable"
        )
    return codes


def group_codes(model: BoundModel, groups: Any) -> Array:
    codes, labels = pd.factorize(model.design.align(groups, "groups"))
    check_present(codes, groups, "groups")
    if len(labels) < 2:
        what = f"groups {groups!r}" if isinstance(groups, str) else "groups"
        raise DataError(f"{what} has a single cluster; use a variable with two values or more")
    return np.asarray(codes)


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
