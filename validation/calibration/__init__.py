"""Whether intervals cover and tests hold their size, by simulation."""
