"""Results in, figures out; and the report."""
