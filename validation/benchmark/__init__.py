"""Time mdstats beside its peers, in one run."""
