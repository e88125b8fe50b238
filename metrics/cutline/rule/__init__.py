"""What the scores are, the rule that decides, and the thresholds file. It needs only NumPy."""
