"""The dashboard: streamlit run app.py"""

from cutline.workspace import preloading
from pages.common.activity import showing_activity

with showing_activity():
    preloading.wait()
    from pages.common.downloads import finish_downloads
    from pages.common.navigation import navigate
    from pages.common.session import tabs

    try:
        navigate().run()
        finish_downloads()
    finally:
        tabs.limit_memory()
