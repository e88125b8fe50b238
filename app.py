"""The dashboard: streamlit run app.py"""

from pages.common.preloading import preloading_plotly

with preloading_plotly():
    from pages.common.navigation import navigate

    page = navigate()
page.run()
