"""After shipping: whether scores with no truth have moved, and which of their rows are worth labelling."""
