"""TRANSITIONAL."""

from cutline.reading.formats.registry import read_tables as read_tables
