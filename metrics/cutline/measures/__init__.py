"""The table of metrics, the counts that they are computed from, rankings, curves and confusion matrices."""
