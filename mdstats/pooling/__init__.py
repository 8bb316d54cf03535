"""Fits of one model to several imputed data sets, combined by Rubin's rules."""

from mdstats.pooling.results import PooledResults, pool

__all__ = ["PooledResults", "pool"]
