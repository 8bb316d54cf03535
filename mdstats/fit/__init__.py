"""A model bound to its data, and the fit that every later stage reads."""
