"""Files to datasets: `formats` make tables, `layouts` propose readings of them, and the ranker chooses one."""
