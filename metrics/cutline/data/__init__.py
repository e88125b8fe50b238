"""Datasets (dense, sparse, spans, summaries, unlabelled), true labels and row weights."""
