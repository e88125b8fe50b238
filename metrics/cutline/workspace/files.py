"""The files that are open in the dashboard.

A "companion" is an optional file that goes with the predictions: a test file, a training file or a file of losses. Its
"role" is its key in `study.COMPANIONS`. A "rival" is another model's predictions on the same rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from cutline.api.inputs import open_data, read_leniently
from cutline.data.dataset import Dataset
from cutline.diagnosis.leaks import is_the_same_data
from cutline.diagnosis.study import Study, title_of
from cutline.errors import InputError, message_of
from cutline.reading.label_names import read_names
from cutline.reading.loading import files_of
from cutline.reading.parts import SAME_LAYOUT
from cutline.reading.source import Source
from cutline.reading.training_files import load_history, load_training
from cutline.reading.uploads import sort_uploads
from cutline.rule.read_options import NO_OPTIONS, ReadOptions

Read = TypeVar("Read")


@dataclass(frozen=True, eq=False)
class InputFiles:
    """The files of one dataset, and the user's options for reading them.

    `sources` holds paths or uploads: one file, a file of scores and a file of truth, or parts of one set. `truth` is a
    further file, from which only the truth is taken.
    """

    sources: tuple[Source | str | Path, ...]
    options: ReadOptions = NO_OPTIONS
    truth: Source | str | Path | None = None

    @classmethod
    def dropped(cls, sources: Sequence[Source], options: ReadOptions) -> Self:
        """Build an instance from files that the user dropped into an upload box. One of them may list label names."""
        files = sort_uploads(sources)
        if not files.data:
            raise InputError(f"{sources[0].name}: it holds no predictions. Add the file of scores.")
        return cls(files.data, replace(options, names=read_names(files.names) or options.names))

    @property
    def name(self) -> str:
        files = filter(None, (*self.sources, self.truth))
        return " + ".join(Path(file.name if isinstance(file, Source) else file).name for file in files)

    def read(
        self, load: Callable[[Any, Any, ReadOptions], Read], like: ReadOptions = NO_OPTIONS
    ) -> tuple[Read, ReadOptions]:
        """Call `load(scores, truth, options)` on these files. Return the result, and the options that were used.

        `like` has options that were chosen for another file. Those that also work for these files are used too.
        """
        return read_leniently(partial(load, files_of(self.sources), self.truth), self.options, like)


@dataclass(frozen=True, eq=False)
class OpenFiles:
    """The data that is open in the dashboard, with the files and options that are needed to read it again.

    Attributes:
        study: The content of all the files.
        main: The files of the predictions. It is None for data that came as arrays, which cannot be read again.
        companions: The test, training and loss files, by role.
        set_aside: The companions that cannot be used with the current options, as a mapping from role to error message.
        first_fingerprint: The data's fingerprint before the user changed any reading option, or None if none was
            changed. The file will have this fingerprint when it is next opened, so saved work is stored under it.
        names_file: The file of label names that was dropped by itself onto this data, if any.
        is_demo: Whether these are the files of a demo, to which the user has added none of their own.
    """

    study: Study
    main: InputFiles | None = None
    companions: Mapping[str, InputFiles] = field(default_factory=dict)
    set_aside: Mapping[str, str] = field(default_factory=dict)
    first_fingerprint: str | None = None
    names_file: Source | None = None
    is_demo: bool = False

    @classmethod
    def read(cls, main: InputFiles, like: ReadOptions = NO_OPTIONS) -> Self:
        """Read the files of the predictions. `like` is as for `InputFiles.read`."""
        data, options = main.read(open_data, like)
        return cls(Study(title_of(data), data), replace(main, options=options))

    @property
    def options(self) -> ReadOptions:
        return self.main.options if self.main else NO_OPTIONS

    def name_of(self, role: str) -> str | None:
        """Return the file name of the companion in `role`: None if there is none, and "given" if it had no file."""
        if getattr(self.study, role) is None:
            return None
        return self.companions[role].name if role in self.companions else "given"

    def with_companion(self, role: str, opened: InputFiles | None) -> Self:
        """Read `opened`, and return a copy that has it as the companion in `role`. None removes that companion."""
        content: dict[str, Any] = {role: None if opened is None else self._companion(role, opened)}
        companions = _with_entry(self.companions, role, opened)
        set_aside = _with_entry(self.set_aside, role, None)
        return replace(self, study=replace(self.study, **content), companions=companions, set_aside=set_aside)

    def _companion(self, role: str, opened: InputFiles) -> Any:
        """Read a companion file and return its content. A test file that equals the open data is refused."""
        if role == "history":
            return load_history(opened.sources[0])
        if role == "training":
            return opened.read(load_training, self.options)[0]
        test = opened.read(open_data, self.options)[0]
        if is_the_same_data(self.study.data, test):
            raise InputError(
                f"{opened.name} holds the same rows that are open, so it cannot test thresholds that are chosen on "
                "them. Add a file of other rows."
            )
        return test

    def with_rival(self, name: str, opened: InputFiles) -> Self:
        """Return a copy with another model's predictions added. If they lack the truth, the open data's is used."""
        if len(opened.sources) == 1 and self.main and len(self.main.sources) > 1 and not self.study.data.reading.parts:
            truth = [
                source for source in self.main.sources if Source.of(source).name == self.study.data.reading.files[-1]
            ]
            opened = replace(opened, truth=truth[-1])
        name = f"{name} ({len(self.study.rivals) + 1})" if name in self.study.rivals else name
        rival = opened.read(
            partial(open_data, truth_from=self.study.data.unweighted), replace(self.options, column=None)
        )[0]
        return replace(self, study=replace(self.study, rivals={**self.study.rivals, name: rival}))

    def without_rivals(self) -> Self:
        return replace(self, study=replace(self.study, rivals={}))

    def read_again(self, options: ReadOptions, like: ReadOptions = NO_OPTIONS) -> Self:
        """Return a copy in which the predictions and their companions are read again with `options`.

        A companion that cannot be read with these options is listed in `set_aside`, and is tried again at the next
        change. Rivals are kept as they are. `like` is as for `InputFiles.read`.
        """
        if self.main is None:
            raise InputError("this data did not come from a file, so it cannot be read another way.")
        fresh = self.read(replace(self.main, options=options), like)
        first = self.first_fingerprint or self.study.data.fingerprint
        files = replace(
            self, study=replace(fresh.study, title=self.study.title), main=fresh.main, first_fingerprint=first
        )
        for role, opened in self.companions.items():
            try:
                files = files.with_companion(role, opened)
            except InputError as refusal:
                files = replace(files, set_aside={**files.set_aside, role: message_of(refusal)})
        return replace(files, study=replace(files.study, rivals=self.study.rivals))

    def with_part(self, source: Source) -> Self:
        """Return a copy in which the rows of `source` are stacked under those of the open files."""
        assert self.main is not None
        files = replace(self, main=replace(self.main, sources=(*self.main.sources, source))).read_again(self.options)
        if not files.study.data.reading.parts:
            raise InputError(f"{source.name} cannot be stacked under the open data. {SAME_LAYOUT}")
        return replace(files, study=replace(files.study, title=title_of(files.study.data)), first_fingerprint=None)

    def holding(self, data: Dataset, test: Dataset | None = None, **options: Any) -> Self:
        """Return a copy whose predictions are replaced by `data`, and whose test data by `test` if that is given.

        No file is read. The caller has converted the data in memory, and `options` are the reading options that would
        give the same result. They are recorded for the next time that the files are read.
        """
        main = self.main and replace(self.main, options=replace(self.options, **options))
        study = replace(self.study, data=data, test=test or self.study.test)
        first = self.first_fingerprint or self.study.data.fingerprint
        return replace(self, study=study, main=main, first_fingerprint=first)


def _with_entry(entries: Mapping[str, Read], key: str, value: Read | None) -> dict[str, Read]:
    """Return a copy of `entries` with `key` set to `value`, or removed if that is None."""
    return {name: entry for name, entry in {**entries, key: value}.items() if entry is not None}
