"""The state of the dashboard and the actions on it. Nothing in this package imports Streamlit."""
