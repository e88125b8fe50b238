"""Datasets (dense, sparse, spans, summaries, unlabelled), their true labels and their row weights.

`building.py` makes a dataset from arrays, `dataset.py` says what every dataset can do, and `decisions.py` applies
thresholds to one.
"""
