"""Running and scoring spaCy pipelines."""
