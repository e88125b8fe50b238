"""What a service needs to apply thresholds: the rule, its file, and the matching of scores. It needs only NumPy."""
