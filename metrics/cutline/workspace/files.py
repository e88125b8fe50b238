"""The open files, with what it takes to read them again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from cutline.api.inputs import open_data, read_leniently
from cutline.data.dataset import Dataset
from cutline.diagnosis.leaks import is_the_same_data
from cutline.diagnosis.study import Study
from cutline.errors import InputError, message_of
from cutline.reading.options import read_names
from cutline.reading.source import Source
from cutline.reading.training_files import load_history, load_training
from cutline.reading.uploads import sort_uploads
from cutline.rule.read_options import NO_OPTIONS as NO_OPTIONS  # TRANSITIONAL
from cutline.rule.read_options import ReadOptions

Read = TypeVar("Read")

COMPANIONS = {"test": "test file", "training": "training file", "history": "file of losses"}


def overlaid(options: ReadOptions, stated: ReadOptions) -> ReadOptions:  # TRANSITIONAL
    return stated.with_defaults(options)


@dataclass(frozen=True, eq=False)
class Opened:
    """Scores and perhaps truth, as uploads or paths, and what the user said about these very files."""

    sources: tuple[Source | str | Path, ...]
    options: ReadOptions = NO_OPTIONS

    @classmethod
    def dropped(cls, sources: Sequence[Source], options: ReadOptions) -> Self:
        """A file of names may come along."""
        files = sort_uploads(sources)
        if not files.data:
            raise InputError(f"{sources[0].name}: no predictions are in it. Add the file of scores.")
        return cls(files.data, replace(options, names=read_names(files.names) or options.names))

    @property
    def name(self) -> str:
        return " + ".join(Path(one.name if isinstance(one, Source) else one).name for one in self.sources)

    def read(
        self, load: Callable[[Any, Any, ReadOptions], Read], like: ReadOptions = NO_OPTIONS
    ) -> tuple[Read, ReadOptions]:
        """With the options that did it. Those of `like` were meant for another file, and hold as far as they fit."""
        scores, truth = (*self.sources, None)[:2]
        return read_leniently(partial(load, scores, truth), self.options, like)


@dataclass(frozen=True, eq=False)
class Files:
    study: Study
    main: Opened | None = None  # None for data that came as arrays, which cannot be read again
    companions: Mapping[str, Opened] = field(default_factory=dict)  # by the keys of `COMPANIONS`
    set_aside: Mapping[str, str] = field(default_factory=dict)  # why a file does not fit the present reading
    first_fingerprint: str | None = None  # of the data before any correction: as it will be opened next time

    @classmethod
    def read(cls, main: Opened, like: ReadOptions = NO_OPTIONS) -> Self:
        data, options = main.read(open_data, like)
        return cls(Study(Path(data.reading.files[0]).name, data), replace(main, options=options))

    @property
    def options(self) -> ReadOptions:
        return self.main.options if self.main else NO_OPTIONS

    def name_of(self, role: str) -> str | None:
        """Of the companion in this role, if one is in use."""
        if getattr(self.study, role) is None:
            return None
        return self.companions[role].name if role in self.companions else "given"

    def with_companion(self, role: str, opened: Opened | None) -> Self:
        content: dict[str, Any] = {role: None if opened is None else self._companion(role, opened)}
        companions = _with_entry(self.companions, role, opened)
        set_aside = _with_entry(self.set_aside, role, None)
        return replace(self, study=replace(self.study, **content), companions=companions, set_aside=set_aside)

    def _companion(self, role: str, opened: Opened) -> Any:
        if role == "history":
            return load_history(opened.sources[0])
        if role == "training":
            return opened.read(load_training, self.options)[0]
        test = opened.read(open_data, self.options)[0]
        if is_the_same_data(self.study.data, test):
            raise InputError(
                f"{opened.name} holds the very rows that are open, so it cannot test thresholds that are chosen on "
                "them. Add a file of other rows."
            )
        return test

    def with_rival(self, name: str, opened: Opened) -> Self:
        """Scores that come alone are judged by the open file's truth."""
        if len(opened.sources) == 1 and self.main and len(self.main.sources) > 1:
            truth = [one for one in self.main.sources if Source.of(one).name == self.study.data.reading.files[-1]]
            opened = replace(opened, sources=(*opened.sources, truth[-1]))
        name = f"{name} ({len(self.study.rivals) + 1})" if name in self.study.rivals else name
        rival = opened.read(
            partial(open_data, truth_from=self.study.data.unweighted), replace(self.options, column=None)
        )[0]
        return replace(self, study=replace(self.study, rivals={**self.study.rivals, name: rival}))

    def without_rivals(self) -> Self:
        return replace(self, study=replace(self.study, rivals={}))

    def read_again(self, options: ReadOptions, like: ReadOptions = NO_OPTIONS) -> Self:
        """Every file follows the correction. One that no longer fits is set aside, until a reading suits it again."""
        if self.main is None:
            raise InputError("this data came from no file of yours, so it cannot be read another way.")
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
        """With the same rows under another spec or matching, which these `options` would give."""
        main = self.main and replace(self.main, options=replace(self.options, **options))
        study = replace(self.study, data=data, test=test or self.study.test)
        first = self.first_fingerprint or self.study.data.fingerprint
        return replace(self, study=study, main=main, first_fingerprint=first)


def _with_entry(entries: Mapping[str, Read], key: str, value: Read | None) -> dict[str, Read]:
    return {name: one for name, one in {**entries, key: value}.items() if one is not None}
