"""The list of pages, and the parts that every page has: the header and the notices."""

from html import escape
from pathlib import Path

import streamlit as st

from cutline.data.corrections import corrections_in_words, is_corrected
from cutline.phrases import counted
from cutline.workspace.wording import KIND_NAMES, TASK_NAMES
from cutline.workspace.workspace import Workspace
from pages.common.connection import exchange_messages
from pages.common.notices import drop_confirmation_on_a_new_page, show_notices
from pages.common.session import current_storage, current_workspace
from pages.common.widgets import apply_widget_changes

FOLDER = Path(__file__).resolve().parent.parent
# The pages' titles by their addresses. Those of the first section stand in the bar, and the others in a menu.
SECTIONS = {
    "": {"thresholds": "Thresholds", "data": "Data", "curves": "Curves", "errors": "Errors", "export": "Export"},
    "Check": {"diagnose": "Diagnose", "compare": "Compare models", "watch": "Watch production"},
}
PAGES = tuple(name for titles in SECTIONS.values() for name in titles)
FIRST_PAGE = "thresholds"


def page_file(name: str) -> Path:
    return FOLDER / f"{name}.py"


def _page(name: str, title: str) -> st.Page:
    """Return a page. The default page is served at /, and leaves its own name free for a page that leads there."""
    is_first = name == FIRST_PAGE
    return st.Page(page_file(name), title=title, url_path="first" if is_first else name, default=is_first)


def navigate() -> st.Page:
    """Draw the navigation bar and the notices, and return the page that the user chose."""
    st.set_page_config(page_title="cutline", layout="wide")
    st.session_state["navigated"] = True
    pages = {section: [_page(name, title) for name, title in titles.items()] for section, titles in SECTIONS.items()}
    to_the_first_page = st.Page(
        lambda: st.switch_page(page_file(FIRST_PAGE)), url_path=FIRST_PAGE, title="cutline", visibility="hidden"
    )
    pages[""] += [st.Page(page_file("tune"), visibility="hidden"), to_the_first_page]
    page = st.navigation(pages, position="top")
    for style_sheet in sorted(FOLDER.glob("common/styles/*.css")):
        st.html(style_sheet)
    st.logo(FOLDER / "common" / "logo.svg")
    storage = current_storage()
    apply_widget_changes()
    drop_confirmation_on_a_new_page(storage.workspace, page.title)
    with st.container(key="frame"):
        exchange_messages(storage)
        show_notices(storage)
    return page


def open_page(with_header: bool = True) -> Workspace:
    """Start a page, and return this tab's workspace. Every page calls this first."""
    if not st.session_state.get("navigated"):
        # On a new server, Streamlit runs a directly linked page without app.py. After `navigate` has declared the
        # pages, every run starts in app.py.
        navigate()
        st.rerun()
    apply_widget_changes()  # This run may have skipped app.py.
    workspace = current_workspace()
    if with_header:
        show_header(workspace)
    return workspace


def show_header(workspace: Workspace) -> None:
    """Show which files are open, and any corrections, weights, prevalence or amounts that are in use."""
    files, data = workspace.state.files, workspace.state.data
    head, amount = data.spec.head, data.population.amount
    facts = [
        TASK_NAMES[data.task],
        counted(data.rows, "row"),
        f"positive class: {head.positive_class}" if head else counted(len(data.names), "label"),
        (KIND_NAMES[data.kind] if data.kind else "no scores")
        + (", lower is positive" if data.spec.lower_is_positive else ""),
        *(["spans match by overlap"] if data.reading.matching == "overlap" else []),
        *([f"test file: {name}"] if (name := files.name_of("test")) else []),
    ]
    badges = [data.population.in_words(), f"cost of a miss scaled by {amount!r}" if isinstance(amount, str) else ""]
    badges.append(corrections_in_words(data) if is_corrected(data) else "")
    page = st.session_state.get("page")  # The navigation does not show which page of its menu is open.
    prefix = f'<span class="cutline-lead">{page}:</span>' if page in SECTIONS["Check"].values() else ""
    st.html(
        f'<div class="cutline-masthead">{prefix}<span class="cutline-title">{escape(files.study.title)}</span>'
        + "".join(f'<span class="cutline-in-force">{escape(badge)}</span>' for badge in badges if badge)
        + f'<span class="cutline-aside">{escape(" · ".join(facts))}</span></div>'
    )
