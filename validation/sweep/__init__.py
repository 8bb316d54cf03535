"""Random public data, formulas and options, through every public method."""
