"""One short file a page. Streamlit runs them; only `common` is imported."""
