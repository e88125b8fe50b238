"""The demos. data/README.md says how their files were made."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from cutline.api.inputs import open_data
from cutline.workspace.files import InputFiles, OpenFiles

FOLDER = Path(__file__).resolve().parent.parent.parent / "data"


def _demo_file(name: str) -> InputFiles:
    return InputFiles((FOLDER / name,))


def _read_tags_demo() -> OpenFiles:
    files = OpenFiles.read(_demo_file("debtags-validation.npz"))
    files = files.with_companion("test", _demo_file("debtags-test.npz"))
    files = files.with_companion("training", _demo_file("debtags-train.npz"))
    earlier = open_data(FOLDER / "debtags-validation-epoch1.npz")
    return replace(files, study=replace(files.study, rivals={"the earlier checkpoint": earlier}))


DEMOS: dict[str, Callable[[], OpenFiles]] = {
    "Demo: DistilRoBERTa tags Debian packages": _read_tags_demo,
    "Demo: MiniLM screens model-written, model-labelled messages": lambda: OpenFiles.read(_demo_file("support.csv")),
    "Demo: BERT finds entities in model-labelled sentences": lambda: OpenFiles.read(_demo_file("entities.jsonl")),
}


@cache
def demo(title: str) -> OpenFiles:
    """Return the files of one of `DEMOS`. They are read once, and shared by all browsers."""
    files = DEMOS[title]()
    return replace(files, study=replace(files.study, title=title), is_demo=True)
