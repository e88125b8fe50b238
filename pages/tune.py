"""The address /tune. Tuning is on the Thresholds page, so this opens that page with its options unfolded."""

import streamlit as st

from pages.common.navigation import FIRST_PAGE, open_page, page_file

view = open_page(with_header=False).view
view.unfolded = sorted({*view.unfolded, "options"})
st.switch_page(page_file(FIRST_PAGE))
