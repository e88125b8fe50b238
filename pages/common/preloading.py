"""Speeds up the first visit. This module must not import cutline, because it runs before that slow import."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

HIDDEN_AXIS = {"visible": False}
BLANK_CHART = {"data": [{"type": "scatter"}], "layout": {"height": 10, "xaxis": HIDDEN_AXIS, "yaxis": HIDDEN_AXIS}}


@contextmanager
def preloading_plotly() -> Iterator[None]:
    """Show a hidden chart while the `with` block runs, so that the browser downloads Plotly in the meantime."""
    placeholder = st.container(key="starting").empty()
    if not st.session_state.get("navigated"):
        placeholder.plotly_chart(BLANK_CHART, config={"staticPlot": True})
    yield
    placeholder.empty()
