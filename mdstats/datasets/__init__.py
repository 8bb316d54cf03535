"""Small tables for examples. ``README.md`` in this folder gives their sources and licences."""

from importlib.resources import files

import pandas as pd

__all__ = ["concrete", "example1", "example2"]


def _table(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def example1() -> pd.DataFrame:
    """The first example of Kim (2019): 100 rows with ``y^2 = x1^2 - x2^2`` exactly."""
    return _table("example1")


def example2() -> pd.DataFrame:
    """The second example of Kim (2019): 100 rows with ``y^2 = x1^2 - (5 - x2)^2`` exactly."""
    return _table("example2")


def concrete() -> pd.DataFrame:
    """The compressive strength (MPa) of 1,030 concrete samples, by mixture (kg/m3) and age (days).

    From I-Cheng Yeh (1998), through the UCI Machine Learning Repository, under CC BY 4.0.
    """
    return _table("concrete")
