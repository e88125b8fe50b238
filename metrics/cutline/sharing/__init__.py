"""HTML files for someone who has neither the data nor Python: the report, and the sliders in one file."""
