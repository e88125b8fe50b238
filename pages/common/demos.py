"""The demos. data/README.md says how they were made."""

from dataclasses import replace
from pathlib import Path

import streamlit as st

from cutline.reading.loading import load_dataset
from cutline.workspace.files import Files, Opened

FOLDER = Path(__file__).resolve().parent.parent.parent / "data"


def _opened(name: str) -> Opened:
    return Opened((FOLDER / name,))


def _tags() -> Files:
    files = Files.read(_opened("debtags-validation.npz"))
    files = files.with_companion("test", _opened("debtags-test.npz"))
    files = files.with_companion("training", _opened("debtags-train.npz"))
    earlier = load_dataset(FOLDER / "debtags-validation-epoch1.npz")
    return replace(files, study=replace(files.study, rivals={"the earlier checkpoint": earlier}))


def _entities() -> Files:
    return Files.read(_opened("entities.jsonl"))


DEMOS = {
    "Demo: DistilRoBERTa tags Debian packages": _tags,
    "Demo: BERT finds entities in model-labelled sentences": _entities,
}


@st.cache_resource(show_spinner=False)
def demo(title: str) -> Files:
    files = DEMOS[title]()
    return replace(files, study=replace(files.study, title=title))
