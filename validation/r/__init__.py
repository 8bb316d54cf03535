"""The comparison with R's optim, nls, lm and sandwich."""
