"""The dashboard: streamlit run app.py"""

from pages.common.starting import start

start()

from pages.common.navigation import navigate  # noqa: E402

navigate().run()
