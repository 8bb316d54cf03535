import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest

import mdstats as md

# threadpoolctl remembers which thread set a limit first, so this needs a process of its own.
THREADS = """
import os
os.environ["OPENBLAS_NUM_THREADS"] = "2"
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits
import mdstats as md
from mdstats.blocks import one_thread

def counts():
    return {p["num_threads"] for p in threadpool_info() if p["internal_api"] == "openblas"}

def fit(_):
    md.mdvlm("compressive_strength ~ real(cement) + imag(age)", md.datasets.concrete()).fit()

def limited():
    with threadpool_limits(1):
        return counts()

before = counts()
with one_thread(), one_thread():
    assert counts() <= {1}
fit(0)
with ThreadPoolExecutor(3) as pool:
    list(pool.map(fit, range(9)))
    assert counts() == before
    assert pool.submit(limited).result() <= {1}
assert counts() == before
"""


def test_fits_leave_the_users_thread_counts_and_limits_alone():
    subprocess.run([sys.executable, "-c", THREADS], check=True)


@pytest.mark.parametrize("build", [md.mdvlm, md.glm])
def test_a_fit_lets_its_callers_locals_go(build):
    def caller():
        large, power = np.zeros(10), 2  # noqa: F841
        fit = build("compressive_strength ~ real(I(cement**power))", md.datasets.concrete()).fit()
        return fit, weakref.ref(large)

    fit, large = caller()
    gc.collect()
    assert large() is None
    assert fit.converged
