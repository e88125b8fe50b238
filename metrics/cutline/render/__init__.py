"""Turns results into sentences, tables and charts, and draws them as HTML.

Start with `blocks.py`, which defines the pieces (*blocks*) that every result is built from.
"""
