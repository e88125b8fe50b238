"""What is measured: the table of metrics and its grammar, counts, rankings, curves and confusion matrices."""
