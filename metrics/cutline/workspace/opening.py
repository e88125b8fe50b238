"""The actions on a workspace's files. Each takes the current state, and returns a `Change` or raises `InputError`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cutline.errors import located
from cutline.reading.label_names import read_names
from cutline.reading.source import Source
from cutline.reading.uploads import sort_uploads
from cutline.rule.read_options import NO_OPTIONS, ReadOptions
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_file import read_thresholds
from cutline.workspace import saving
from cutline.workspace.files import COMPANIONS, InputFiles, OpenFiles
from cutline.workspace.state import WorkspaceState


class Change(NamedTuple):
    """A new state, with what the user is told about it. The fields are the arguments of `Workspace.commit`."""

    action: str
    state: WorkspaceState
    notice: str = ""
    warnings: Sequence[str] = ()


def open_uploads(state: WorkspaceState, sources: Sequence[Source], options: ReadOptions) -> Change:
    """Open files that were uploaded together: any of predictions, label names and a thresholds file."""
    uploads = sort_uploads(sources)
    thresholds = Thresholds(*read_thresholds(uploads.thresholds)) if uploads.thresholds else None
    options = replace(options, names=read_names(uploads.names) or options.names)
    warnings: Sequence[str] = ()
    if uploads.data:
        recorded = thresholds.record.reading if thresholds else NO_OPTIONS
        state = WorkspaceState.at_default(OpenFiles.read(InputFiles(uploads.data, options), recorded))
    elif options != NO_OPTIONS:
        _, state, _, warnings = read_again(state, options.with_defaults(state.files.options))
    if thresholds is not None and uploads.thresholds is not None:
        with located(uploads.thresholds.name):
            state, about_thresholds = saving.load_thresholds(state.files, thresholds, state.settings)
        warnings = [*warnings, *about_thresholds]
    names = ", ".join(source.name for source in sources)
    return Change(f"open {names}", state, f"Opened {names}.", warnings)


def switch_to(state: WorkspaceState, files: OpenFiles) -> Change:
    """Switch to `files` that are already read, such as a demo, with the default thresholds and goals."""
    return Change(f"open {files.study.title}", WorkspaceState.at_default(files), f"Opened {files.study.title}.")


def read_again(state: WorkspaceState, options: ReadOptions) -> Change:
    """Read the open files with other options. Keep the thresholds, goals and weights that still apply."""
    state, losses = state.with_files(state.files.read_again(options))
    warnings = [*losses, "Undo restores them."] if losses else []
    warnings += [f"The {COMPANIONS[role]} no longer fits, and is not used." for role in state.files.set_aside]
    return Change("read the file with other options", state, "The file was read again.", warnings)


def add_companion(state: WorkspaceState, role: str, sources: Sequence[Source], options: ReadOptions) -> Change:
    """Add a test file, a training file or a file of losses. `role` is a key of `COMPANIONS`."""
    opened = InputFiles(tuple(sources), options) if role == "history" else InputFiles.dropped(sources, options)
    state = replace(state, files=state.files.with_companion(role, opened))
    return Change(f"add {opened.name}", state, f"Added {opened.name} as the {COMPANIONS[role]}.")


def remove_companion(state: WorkspaceState, role: str) -> Change:
    state = replace(state, files=state.files.with_companion(role, None))
    return Change(f"remove the {COMPANIONS[role]}", state, f"Removed the {COMPANIONS[role]}.")


def add_other_model(state: WorkspaceState, name: str, opened: InputFiles) -> Change:
    state = replace(state, files=state.files.with_rival(name, opened))
    return Change(f"add {name}", state, f"Added {name} to the comparison.")


def remove_other_models(state: WorkspaceState) -> Change:
    state = replace(state, files=state.files.without_rivals())
    return Change("remove the other models", state, "Removed the other models.")


def match_spans(state: WorkspaceState, overlap: bool) -> Change:
    """Set how a predicted span must match a true one, in the open and test files: by `overlap`, or else exactly."""
    data, test = state.study.data, state.study.test
    files = state.files.holding(data.matched(overlap), test and test.matched(overlap), overlap=overlap)
    return Change("change how spans are matched", state.with_files(files)[0])
