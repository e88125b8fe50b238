"""The dashboard: streamlit run app.py"""

from pages.common.navigation import navigate

navigate().run()
