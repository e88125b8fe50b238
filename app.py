"""The dashboard: streamlit run app.py"""

from pages.common.starting import fetching_plotly

with fetching_plotly():
    from pages.common.navigation import navigate

    page = navigate()
page.run()
