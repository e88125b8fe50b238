"""Counts, rates and curves. Imports NumPy only: no files, no printing."""
