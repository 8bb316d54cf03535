"""A fit in words, equations and tables."""
