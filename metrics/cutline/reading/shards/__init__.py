"""Shards too large for memory, folded into a summary."""
