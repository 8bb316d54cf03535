"""Small tables for examples. ``README.md`` in this folder gives their sources and licences."""

from importlib.resources import as_file, files

import pandas as pd

__all__ = ["concrete", "example1", "example2", "nhanes"]


def _table(name: str) -> pd.DataFrame:
    with as_file(files(__name__).joinpath(name)) as path:
        return pd.read_csv(path)


def example1() -> pd.DataFrame:
    """The first example of Kim (2019): 100 rows with ``y^2 = x1^2 - x2^2`` exactly."""
    return _table("example1.csv")


def example2() -> pd.DataFrame:
    """The second example of Kim (2019): 100 rows with ``y^2 = x1^2 - (5 - x2)^2`` exactly."""
    return _table("example2.csv")


def concrete() -> pd.DataFrame:
    """The compressive strength (MPa) of 1,030 concrete samples, by mixture (kg/m3) and age (days).

    From I-Cheng Yeh (1998), through the UCI Machine Learning Repository, under CC BY 4.0.
    """
    return _table("concrete.csv")


def nhanes() -> pd.DataFrame:
    """The 20,293 participants of the US National Health and Nutrition Examination Survey, 2009-12.

    ``weight`` is the examination weight, halved for two cycles, and ``psu`` is numbered within
    ``stratum``. ``sleep`` is hours a night, and ``depressed`` is 1 for several or most days.
    Public-domain data of the National Center for Health Statistics, from the R package NHANES.
    """
    return _table("nhanes.csv.gz")
