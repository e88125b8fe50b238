"""The actions that correct true labels. Each takes the current state, and returns a `Change` or raises `InputError`."""

from cutline.data import corrections
from cutline.data.corrections import Corrections, corrections_in_words, number_corrected
from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.reading.corrections_file import with_corrections_from
from cutline.reading.source import Source
from cutline.workspace.state import Change, WorkspaceState
from cutline.workspace.stored_corrections import warnings_if_not_stored


def correct(state: WorkspaceState, row: int, label: int, truth: bool) -> Change:
    """Say whether a label applies to a row. For multi-class data, a true label becomes the row's only class."""
    _check_cell(state.data, row, label)
    data, name = corrections.corrected(state.data, Corrections.of([row], [label], [truth])), state.data.names[label]
    notice = f"Row {row} {'now has' if truth else 'no longer has'} the label {quoted(name)}."
    return _change(f"correct row {row}", state, data, notice)


def take_back(state: WorkspaceState, row: int, label: int) -> Change:
    """Give a corrected label the truth that the user's file gives it."""
    _check_cell(state.data, row, label)
    data = corrections.taken_back(state.data, row, label)
    return _change(f"take back the correction of row {row}", state, data, f"Took back the correction of row {row}.")


def take_all_back(state: WorkspaceState) -> Change:
    notice = f"Took back {corrections_in_words(state.data)}."
    return _change("take back all corrections", state, corrections.uncorrected(state.data), notice)


def apply_file(state: WorkspaceState, source: Source) -> Change:
    """Apply a corrections file, on top of the corrections that there are."""
    data = with_corrections_from(state.data, source)
    notice = f"Applied {source.name}. The data now has {corrections_in_words(data)}."
    if data is state.data:
        notice = f"{source.name} changes nothing: the data already has the truth that it gives."
    elif not number_corrected(data):
        notice = f"Applied {source.name}. The truth is again that of your file."
    return _change(f"apply {source.name}", state, data, notice)


def _check_cell(data: Dataset, row: int, label: int) -> None:
    if row not in range(data.rows) or label not in range(len(data.names)):
        raise InputError("that row or label is not in the open data.")


def _change(action: str, state: WorkspaceState, data: Dataset, notice: str) -> Change:
    return Change(action, state.with_data(data), notice, warnings_if_not_stored(data))
