"""The demos. data/README.md says how they were made."""

from pathlib import Path

import streamlit as st

from cutline.reading.loading import load_dataset
from cutline.reading.options import ReadOptions
from cutline.reading.training_files import load_training
from cutline.study import Study

FOLDER = Path(__file__).resolve().parent.parent.parent / "data"


def _tags(title: str) -> Study:
    validation, test, early = (
        load_dataset(FOLDER / f"debtags-{part}.npz") for part in ("validation", "test", "validation-epoch1")
    )
    training = load_training(FOLDER / "debtags-train.npz", None, ReadOptions())
    return Study(title, validation, test, training, rivals={"the earlier checkpoint": early})


def _entities(title: str) -> Study:
    return Study(title, load_dataset(FOLDER / "entities.jsonl"))


DEMOS = {
    "Demo: DistilRoBERTa tags Debian packages": _tags,
    "Demo: BERT finds entities in model-labelled sentences": _entities,
}


@st.cache_resource(show_spinner=False)
def demo(title: str) -> Study:
    return DEMOS[title](title)
