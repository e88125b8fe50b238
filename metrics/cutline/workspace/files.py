"""The dashboard's files: those that are open, and uploads that could not be read yet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from cutline.api.inputs import open_data, read_leniently
from cutline.data.dataset import Dataset
from cutline.diagnosis.leaks import is_the_same_data
from cutline.diagnosis.study import Study
from cutline.errors import AmbiguityError, InputError, message_of
from cutline.reading.label_names import read_names
from cutline.reading.source import Source
from cutline.reading.training_files import load_history, load_training
from cutline.reading.uploads import sort_uploads
from cutline.rule.read_options import NO_OPTIONS, ReadOptions

Read = TypeVar("Read")
UploadOpener = Callable[[Sequence[Source], ReadOptions], None]

COMPANIONS = {"test": "test file", "training": "training file", "history": "file of losses"}


@dataclass(frozen=True, eq=False)
class InputFiles:
    """One input as paths or uploads, which are the scores and perhaps their truth, with the user's options for it."""

    sources: tuple[Source | str | Path, ...]
    options: ReadOptions = NO_OPTIONS

    @classmethod
    def dropped(cls, sources: Sequence[Source], options: ReadOptions) -> Self:
        """Take the uploaded files. One of them may hold the label names."""
        files = sort_uploads(sources)
        if not files.data:
            raise InputError(f"{sources[0].name}: it holds no predictions. Add the file of scores.")
        return cls(files.data, replace(options, names=read_names(files.names) or options.names))

    @property
    def name(self) -> str:
        return " + ".join(Path(source.name if isinstance(source, Source) else source).name for source in self.sources)

    def read(
        self, load: Callable[[Any, Any, ReadOptions], Read], like: ReadOptions = NO_OPTIONS
    ) -> tuple[Read, ReadOptions]:
        """Read these files with `load`, and return its result and the options that worked.

        The options in `like` were meant for another file, and are used as far as they fit.
        """
        scores, truth = (*self.sources, None)[:2]
        return read_leniently(partial(load, scores, truth), self.options, like)


@dataclass(frozen=True, eq=False)
class OpenFiles:
    """The open study, with what is needed to read its files again.

    Attributes:
        main: The files of the predictions. None for data that came as arrays, which cannot be read again.
        companions: The test, training and loss files, by the keys of `COMPANIONS`.
        set_aside: For each companion that does not fit the current options, the reason.
        first_fingerprint: The fingerprint before the user changed any option, which is how the file will open next
            time.
    """

    study: Study
    main: InputFiles | None = None
    companions: Mapping[str, InputFiles] = field(default_factory=dict)
    set_aside: Mapping[str, str] = field(default_factory=dict)
    first_fingerprint: str | None = None

    @classmethod
    def read(cls, main: InputFiles, like: ReadOptions = NO_OPTIONS) -> Self:
        """Open the main files. The options in `like` are used as far as they fit."""
        data, options = main.read(open_data, like)
        return cls(Study(Path(data.reading.files[0]).name, data), replace(main, options=options))

    @property
    def options(self) -> ReadOptions:
        return self.main.options if self.main else NO_OPTIONS

    def name_of(self, role: str) -> str | None:
        """Return the name of the companion file in this role, or None if none is in use."""
        if getattr(self.study, role) is None:
            return None
        return self.companions[role].name if role in self.companions else "given"

    def with_companion(self, role: str, opened: InputFiles | None) -> Self:
        """Return a copy with this test, training or loss file. None removes the one in that role."""
        content: dict[str, Any] = {role: None if opened is None else self._companion(role, opened)}
        companions = _with_entry(self.companions, role, opened)
        set_aside = _with_entry(self.set_aside, role, None)
        return replace(self, study=replace(self.study, **content), companions=companions, set_aside=set_aside)

    def _companion(self, role: str, opened: InputFiles) -> Any:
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
        """Return a copy with another model to compare. If it has no truth, it takes that of the open file."""
        if len(opened.sources) == 1 and self.main and len(self.main.sources) > 1:
            truth = [
                source for source in self.main.sources if Source.of(source).name == self.study.data.reading.files[-1]
            ]
            opened = replace(opened, sources=(*opened.sources, truth[-1]))
        name = f"{name} ({len(self.study.rivals) + 1})" if name in self.study.rivals else name
        rival = opened.read(
            partial(open_data, truth_from=self.study.data.unweighted), replace(self.options, column=None)
        )[0]
        return replace(self, study=replace(self.study, rivals={**self.study.rivals, name: rival}))

    def without_rivals(self) -> Self:
        return replace(self, study=replace(self.study, rivals={}))

    def read_again(self, options: ReadOptions, like: ReadOptions = NO_OPTIONS) -> Self:
        """Read every file again with new options. A companion that no longer fits is set aside until it fits again."""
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

    def holding(self, data: Dataset, test: Dataset | None = None, **options: Any) -> Self:
        """Return a copy with `data`, which is the same rows as these `options` would read them."""
        main = self.main and replace(self.main, options=replace(self.options, **options))
        study = replace(self.study, data=data, test=test or self.study.test)
        first = self.first_fingerprint or self.study.data.fingerprint
        return replace(self, study=study, main=main, first_fingerprint=first)


def _with_entry(entries: Mapping[str, Read], key: str, value: Read | None) -> dict[str, Read]:
    """Return a copy of `entries` with `key` set to `value`, or removed if that is None."""
    return {name: entry for name, entry in {**entries, key: value}.items() if entry is not None}


@dataclass
class PendingUploads:
    """Uploads that could not be read. They wait for an answer or a missing file, and never block the next upload.

    Attributes:
        refusal: Why `sources` could not be read.
        refusal_together: Why they could not be read together with the files that waited before them.
    """

    sources: tuple[Source, ...] = ()
    options: ReadOptions = NO_OPTIONS
    refusal: InputError | None = None
    refusal_together: InputError | None = None

    def drop(self, sources: Sequence[Source], opener: UploadOpener) -> None:
        """Try to open new uploads, alone and together with those that wait.

        Predictions that follow predictions are tried alone first. Names and thresholds are tried together first.
        """
        waiting = tuple(old for old in self.sources if old.name not in {new.name for new in sources})
        if waiting and not (_holds_predictions(sources) and _holds_predictions(waiting)):
            self._open((*waiting, *sources), self.options, opener)
            if self.refusal is None or isinstance(self.refusal, AmbiguityError):
                return
        self._open(tuple(sources), NO_OPTIONS, opener)
        alone = self.refusal
        if waiting and alone is not None and not isinstance(alone, AmbiguityError):
            self._open((*waiting, *sources), NO_OPTIONS, opener)
            if self.refusal is not None and not isinstance(self.refusal, AmbiguityError):
                self.sources, self.refusal, self.refusal_together = tuple(sources), alone, self.refusal

    def answer(self, options: ReadOptions, opener: UploadOpener) -> None:
        """Try the waiting files again with the options that the user chose."""
        self._open(self.sources, options, opener)

    def clear(self) -> None:
        self.sources, self.options, self.refusal, self.refusal_together = (), NO_OPTIONS, None, None

    def _open(self, sources: tuple[Source, ...], options: ReadOptions, opener: UploadOpener) -> None:
        try:
            opener(sources, options)
        except InputError as refusal:
            self.clear()
            self.sources, self.options, self.refusal = sources, options, refusal.with_traceback(None)
        else:
            self.clear()


def _holds_predictions(sources: Sequence[Source]) -> bool:
    try:
        return bool(sort_uploads(sources).data)
    except InputError:
        return True
