"""A user's work in progress, and the actions on it. Nothing here knows of Streamlit."""
