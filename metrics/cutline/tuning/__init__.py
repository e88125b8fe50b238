"""Goals, the search for thresholds, held-out estimates and the thresholds file."""
