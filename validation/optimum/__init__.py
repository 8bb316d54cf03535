"""Whether the default fit reaches the best known optimum."""
