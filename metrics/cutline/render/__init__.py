"""Turns results into sentences, tables and charts, and draws them as HTML. `blocks.py` defines what is drawn."""
