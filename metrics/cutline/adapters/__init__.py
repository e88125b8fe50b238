"""Where cutline meets other libraries."""
