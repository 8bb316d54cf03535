"""Run one call, and say what was wrong with it."""

import re
import signal
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from statsmodels.tools.sm_exceptions import ModelWarning

import mdstats as md

PACKAGE = str(Path(md.__file__).parent)
SLOW, STALLED, _GIVEN_UP = 1.0, 5.0, 10.0  # seconds of CPU
_NAN = re.compile(r"(?<![\w.])nan(?![\w.])", re.IGNORECASE)
_MARK = re.compile("limit|boundary|not identified|none [(]|collinear|too few rows")
_BAR = re.compile(r"\[\d\d:\d\d")
_REASONS = ("note", "status", "verdict")
_F_TEST = ("fvalue", "f_pvalue")
_LIKELIHOOD = ("llf", "llnull", "aic", "aicc", "bic")


class Outcome(NamedTuple):
    seed: int
    call: str
    seconds: float
    fault: str  # "", "refusal" (which is no fault), "traceback", "warning", "NaN" or "stall"
    detail: str


class _GivenUp(BaseException):
    pass


def _give_up(*_: Any) -> None:
    raise _GivenUp


def _place(error: BaseException) -> tuple[str, bool]:
    """The package's last line in the traceback, and whether that line raised on purpose."""
    frames = traceback.extract_tb(error.__traceback__)
    own = ([frame for frame in frames if frame.filename.startswith(PACKAGE)] or frames)[-1]
    meant = own is frames[-1] and own.filename.startswith(PACKAGE) and "raise " in (own.line or "")
    return f"{Path(own.filename).name}:{own.lineno}", meant


def _blank_rows(table: pd.DataFrame, fit: Any) -> pd.DataFrame:
    """Those with a NaN for which neither the table nor ``param_status`` gives a reason."""
    if fit is not None:
        marked = fit.param_status.index[fit.param_status != "estimated"]
        table = table.drop(index=marked, columns=marked, errors="ignore")
        if np.isnan(fit.llf):  # sampling weights, as the summary says
            table = table.drop(columns=list(_LIKELIHOOD), errors="ignore")
    blank = table.isna().any(axis=1)
    for name in table.columns.intersection(_REASONS):
        blank &= table[name].fillna("").isin(["", "estimated", "interior"])
    return table[blank]


def _unexplained(result: Any, fit: Any) -> str:
    if isinstance(result, pd.Series | pd.DataFrame):
        table = pd.DataFrame(result)
        rows = _blank_rows(table, fit)
        explained = rows.empty or table.attrs.get("note") or table.attrs.get("notes")
        return "" if explained else f"{rows.index[0]}: {list(rows.columns[rows.isna().any()])[:6]}"
    if isinstance(result, np.ndarray | float):
        return "in the values" * bool(np.isnan(result).any())
    if type(result) in (list, dict):
        parts = result.values() if isinstance(result, dict) else result
        return next(filter(None, (_unexplained(part, fit) for part in parts)), "")
    if isinstance(getattr(result, "notes", None), pd.Series):
        return _unexplained(result.summary_frame(), fit)
    lines = (" ".join(line.split()) for line in str(result).splitlines() if _NAN.search(line))
    return next((line for line in lines if not _MARK.search(line)), "")[:200]


def _has_no(fit: Any, name: str) -> bool:
    """As the summary says, sampling weights have no likelihood, and an exact fit has no test."""
    return (name in _LIKELIHOOD and np.isnan(fit.llf)) or (name in _F_TEST and fit.exact)


def judge(seed: int, name: str, call: Callable[[], Any], fit: Any = None) -> tuple[Outcome, Any]:
    result, fault, detail = None, "", ""
    signal.signal(signal.SIGPROF, _give_up)
    with warnings.catch_warnings(record=True) as caught, redirect_stderr(StringIO()) as screen:
        warnings.simplefilter("always")
        start = time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, _GIVEN_UP)
            result = call()
            blank = "" if name == "fit" else _unexplained(result, fit)
        except (Exception, _GivenUp) as error:
            (place, meant), blank = _place(error), ""
            fault = "stall" if isinstance(error, _GivenUp) else "refusal" if meant else "traceback"
            detail = f"{place} {type(error).__name__}: {' '.join(str(error).split())[:200]}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        seconds = time.process_time() - start
    foreign = [w for w in caught if not issubclass(w.category, md.PredictionWarning | ModelWarning)]
    if seconds > STALLED or fault == "stall":
        fault = "" if _BAR.search(screen.getvalue()) else "stall"
    elif foreign and fault != "traceback":
        first = foreign[0]
        fault, detail = "warning", f"{Path(first.filename).name}:{first.lineno} {first.message}"
    elif blank and not (caught or _has_no(fit, name)):
        fault, detail = "NaN", blank
    return Outcome(seed, name, seconds, fault, detail), result
