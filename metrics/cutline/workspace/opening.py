"""The actions on a workspace's files. Each takes the current state, and returns a `Change` or raises `InputError`."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from cutline.data.corrections import corrections_in_words, is_corrected
from cutline.data.reading import Reading
from cutline.data.truth import NoTruthError
from cutline.diagnosis.study import COMPANIONS
from cutline.errors import AmbiguityError, InputError, located, message_of, reword
from cutline.reading.corrections_file import is_meant_for, may_hold_corrections
from cutline.reading.label_names import read_names
from cutline.reading.refusals import NoScoresError
from cutline.reading.source import Source
from cutline.reading.uploads import Uploads, sort_uploads
from cutline.rule.read_options import NO_OPTIONS, ReadOptions
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_file import read_thresholds
from cutline.workspace import correcting, saving
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.more_files import OTHER_DATA, TEST_FILE, test_file_among, use_of_new_file
from cutline.workspace.state import Change, WorkspaceState
from cutline.workspace.wording import files_with_roles, in_a_sentence


def open_uploads(
    before: WorkspaceState, sources: Sequence[Source], options: ReadOptions, earlier_names: Source | None = None
) -> Change:
    """Open files that were uploaded together: any of predictions, label names, thresholds and corrections.

    `earlier_names` are label names that were dropped just before. They went onto the open data because they fitted it,
    but may have been meant for the new data. They are used if that has no names of its own.
    """
    uploads = sort_uploads(sources)
    thresholds = Thresholds(*read_thresholds(uploads.thresholds)) if uploads.thresholds else None
    state, warnings, test_file = before, list[str](), None
    answer, options = options.use_as, replace(options, use_as=None)
    recorded = thresholds.record.reading if thresholds else NO_OPTIONS
    uploads, corrections, already_read = _without_corrections(uploads, before, options, recorded)
    if corrections and len(sources) == 1:
        return correcting.apply_file(before, corrections)
    if uploads.data:
        files = already_read or _read_data(uploads, options, recorded)
        if len(sources) == 1 and (use := use_of_new_file(before.files, files.study.data, answer)) != OTHER_DATA:
            return add_companion(before, "test", sources, options) if use == TEST_FILE else add_part(before, sources[0])
        if (position := test_file_among(files.study.data, answer)) is not None:
            test_file = uploads.data[position]
            uploads = replace(uploads, data=uploads.data[:position] + uploads.data[position + 1 :])
            files = _read_data(uploads, options, recorded)
        if earlier_names and not (files.study.data.named or uploads.names or thresholds):
            with suppress(InputError):
                with_names = replace(uploads, names=earlier_names)
                files, uploads = _read_data(with_names, options, NO_OPTIONS), with_names
        state = WorkspaceState.at_default(
            files.with_companion("test", InputFiles((test_file,))) if test_file else files
        )
    elif uploads.names or options != NO_OPTIONS:
        options = replace(options, names=read_names(uploads.names) or options.names)
        with located(f"{uploads.names.name} does not fit the open data") if uploads.names else nullcontext():
            change = read_again(before, options.with_defaults(before.files.options))
        state = replace(change.state, files=replace(change.state.files, names_file=uploads.names))
        warnings = list(change.warnings)
    if thresholds is not None and uploads.thresholds is not None:
        with located(uploads.thresholds.name):
            loaded, about_thresholds = saving.load_thresholds(state.files, thresholds, state.settings)
        state, losses = loaded.with_corrections_of(state)
        warnings += [*about_thresholds, *losses]
    if corrections:
        _, state, _, about_corrections = correcting.apply_file(state, corrections)
        warnings += about_corrections
    action = f"open {', '.join(source.name for source in sources)}"
    roles = _roles(uploads, state.data.reading) + ([(test_file.name, "test")] if test_file else [])
    roles += [(corrections.name, "corrections")] if corrections else []
    change = Change(action, state, f"Opened {files_with_roles(roles)}.", warnings)
    return _with_removed_files(change, before) if uploads.data else change


def _without_corrections(
    uploads: Uploads, before: WorkspaceState, options: ReadOptions, recorded: ReadOptions
) -> tuple[Uploads, Source | None, OpenFiles | None]:
    """Take the file of corrections out of the uploaded data, if there is one, and return it apart.

    It can look like data, so it is judged against the data that it would correct: the other files, or the open data.
    If the remaining files were read for that, they are returned too.
    """
    candidates = [source for source in uploads.data if may_hold_corrections(source)]
    if len(candidates) != 1:
        return uploads, None, None
    others = replace(uploads, data=tuple(source for source in uploads.data if source is not candidates[0]))
    try:
        files = _read_data(others, options, recorded) if others.data else None
    except (NoTruthError, NoScoresError):  # it is the other half of a pair
        return uploads, None, None
    if is_meant_for(candidates[0], files.study.data if files else before.data):
        return others, candidates[0], files
    return uploads, None, None


def _read_data(uploads: Uploads, options: ReadOptions, recorded: ReadOptions) -> OpenFiles:
    """Read uploaded predictions. If only the file of names prevents that, the error is about that file."""
    with_names = replace(options, names=read_names(uploads.names) or options.names)
    try:
        return OpenFiles.read(InputFiles(uploads.data, with_names), recorded)
    except (AmbiguityError, NoTruthError, NoScoresError):
        raise
    except InputError as refusal:
        if uploads.names and _can_be_read(InputFiles(uploads.data, options), recorded):
            reword(refusal, f"{uploads.names.name} was taken for label names, but does not fit ", message_of(refusal))
        raise


def _can_be_read(files: InputFiles, recorded: ReadOptions) -> bool:
    try:
        OpenFiles.read(files, recorded)
    except InputError:
        return False
    return True


def _roles(uploads: Uploads, reading: Reading) -> list[tuple[str, str]]:
    """Return each uploaded file's name with its key of `FILE_ROLES`. `reading` says how the data was read."""
    data = [(source.name, "data") for source in uploads.data]
    if len(data) > 1 and reading.parts:
        data = [(in_a_sentence(reading.parts), "parts")]
    elif len(data) > 1:
        data = list(zip(reading.files, ("scores", "truth") if reading.joined else ("class", "class"), strict=True))
    extras = (uploads.names, "names"), (uploads.thresholds, "thresholds")
    return data + [(source.name, role) for source, role in extras if source]


def _with_removed_files(change: Change, before: WorkspaceState) -> Change:
    """Add a sentence on what was closed with the data in `before`. It is a warning if that was the user's own."""
    earlier = before.files
    if is_corrected(before.data):
        warning = f"The earlier data was closed with its {corrections_in_words(before.data)}. Undo opens it again."
        change = change._replace(warnings=[*change.warnings, warning])
    roles = [role for role in COMPANIONS if role in earlier.companions]
    removed = [f"the {COMPANIONS[role]} {earlier.companions[role].name}" for role in roles]
    if earlier.study.rivals:
        removed.append(f"the {'other models' if len(earlier.study.rivals) > 1 else 'other model'} on Compare")
    if not removed:
        return change
    if earlier.is_demo:
        closed = "The demo and its test file were closed." if "test" in roles else "The demo was closed."
        return change._replace(notice=f"{change.notice} {closed}")
    warning = f"This removed {in_a_sentence(removed)}, which belonged to the earlier data."
    return change._replace(warnings=[*change.warnings, warning])


def switch_to(before: WorkspaceState, files: OpenFiles) -> Change:
    """Switch to `files` that are already read, such as a demo, with the default thresholds and goals."""
    change = Change(f"open {files.study.title}", WorkspaceState.at_default(files), f"Opened {files.study.title}.")
    return _with_removed_files(change, before)


def read_again(state: WorkspaceState, options: ReadOptions) -> Change:
    """Read the open files with other options. Keep the thresholds, goals and weights that still apply."""
    state, losses = state.with_files(state.files.read_again(options))
    warnings = [*losses, "Undo restores them."] if losses else []
    warnings += [f"The {COMPANIONS[role]} no longer fits, and is not used." for role in state.files.set_aside]
    return Change("read the file with other options", state, "The file was read again.", warnings)


def add_part(state: WorkspaceState, source: Source) -> Change:
    """Stack one more file under the open data. The other models on Compare are removed, as they lack its rows."""
    rivals = state.study.rivals
    state, losses = state.with_files(state.files.without_rivals().with_part(source))
    warnings = [*losses, *(["The other models on Compare were removed, as they lack these rows."] if rivals else [])]
    notice = f"Added {source.name} as another part. There are now {state.data.rows:,} rows. Tune again to use them all."
    return Change(f"add {source.name}", state, notice, warnings)


def add_companion(state: WorkspaceState, role: str, sources: Sequence[Source], options: ReadOptions) -> Change:
    """Add a test file, a training file or a file of losses. `role` is a key of `COMPANIONS`."""
    opened = InputFiles(tuple(sources), options) if role == "history" else InputFiles.dropped(sources, options)
    state = replace(state, files=replace(state.files.with_companion(role, opened), is_demo=False))
    return Change(f"add {opened.name}", state, f"Added {opened.name} as the {COMPANIONS[role]}.")


def remove_companion(state: WorkspaceState, role: str) -> Change:
    state = replace(state, files=state.files.with_companion(role, None))
    return Change(f"remove the {COMPANIONS[role]}", state, f"Removed the {COMPANIONS[role]}.")


def add_other_model(state: WorkspaceState, name: str, opened: InputFiles) -> Change:
    state = replace(state, files=replace(state.files.with_rival(name, opened), is_demo=False))
    return Change(f"add {name}", state, f"Added {name} to the comparison.")


def remove_other_models(state: WorkspaceState) -> Change:
    state = replace(state, files=state.files.without_rivals())
    return Change("remove the other models", state, "Removed the other models.")


def match_spans(state: WorkspaceState, overlap: bool) -> Change:
    """Set how a predicted span must match a true one, in the open and test files: by `overlap`, or else exactly."""
    data, test = state.study.data, state.study.test
    files = state.files.holding(data.matched(overlap), test and test.matched(overlap), overlap=overlap)
    return Change("change how spans are matched", state.with_files(files)[0])
