"""The first screen: the sliders, and the chosen label's curves."""

import streamlit as st

from cutline.figures import curves
from cutline.phrases import counted
from pages.common.board import show_board, show_focus
from pages.common.navigation import open_page, page_file
from pages.common.opening import open_predictions, upload_box
from pages.common.widgets import say, show_chart, show_findings

workspace = open_page()
data, label = workspace.data, workspace.label
if "wanted rows" in st.session_state:
    st.switch_page(page_file("errors"))

about, drop = st.columns([1.35, 1], vertical_alignment="center")
messages = st.container()
with about, st.container(gap=None):
    say(workspace.study.title, "title")
    positive = f" · positive class: {data.reading['positive']}" if "positive" in data.reading else ""
    test = f" · test file: {counted(workspace.study.test.rows, 'row')}" if workspace.study.test else ""
    say(
        f"{data.task} · {counted(data.rows, 'row')} · {counted(len(data.names), 'label')} · "
        f"{data.kind or 'no scores'}{positive}{test}",
        "aside",
    )
with drop:
    upload_box("Open your own predictions", "open", open_predictions(workspace), messages=messages, quiet=True)

sliders, charts = st.columns([1.35, 1])
with sliders:
    show_board(workspace)
with charts, st.container(gap="xsmall"):
    show_focus()
    if data.kind is not None:
        if workspace.cache.get("charted") != label:  # no threshold changes these; only their markers move
            subject = [curves.Subject.of(data, label)]
            workspace.cache["charts"] = (
                curves.precision_recall(subject, 270, no_skill=data.has_negatives),
                curves.roc(subject, 270) if data.has_negatives else None,
                curves.against_threshold(data, label, 300),
            )
            workspace.cache["charted"] = label
        precision, roc, threshold = workspace.cache["charts"]
        left, right = st.columns(2) if roc else (st.container(), st.container())
        with left:
            show_chart(precision, "precision", workspace.move_to_cut, csv=False)
        with right:
            if roc:
                show_chart(roc, "roc", workspace.move_to_cut, csv=False)
            else:
                say("Non-entities cannot be counted, so spans have no ROC curve, and TN counts tokens.", "aside")
        show_chart(threshold, "threshold", workspace.move_to_cut, csv=False)

findings = workspace.study.findings(workspace.decisions)
with messages:
    show_findings(one for one in findings if one.severity == "grave")
with sliders:
    show_findings(
        [one for one in findings if one.severity == "warning" or (one.severity == "note" and one in data.notes)][:3]
    )
if findings:
    sliders.page_link(
        page_file("diagnose"),
        label=f"All {counted(len(findings), 'finding')}, and a verdict for each label",
        icon=":material/arrow_forward:",
    )
