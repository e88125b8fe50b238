"""Bytes to tables: one reader a format. Nothing here decides what a column means."""
