"""The outcomes that a predictor can be fitted to."""
