"""Integrations with scikit-learn, Hugging Face, spaCy and notebooks."""
