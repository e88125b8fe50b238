"""Tables to proposed readings: the ways in which people lay out scores and truth."""
