"""The first moments of a visit. It imports nothing of cutline's, which is what takes the time."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

UNSEEN = {"visible": False}
BLANK = {"data": [{"type": "scatter"}], "layout": {"height": 10, "xaxis": UNSEEN, "yaxis": UNSEEN}}


@contextmanager
def fetching_plotly() -> Iterator[None]:
    """The browser fetches Plotly only once it meets a chart. A blank one lets it do so while we import and read."""
    place = st.container(key="starting").empty()
    if not st.session_state.get("navigated"):
        place.plotly_chart(BLANK, config={"staticPlot": True})
    yield
    place.empty()
