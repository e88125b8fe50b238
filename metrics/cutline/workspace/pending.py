"""The files in an upload box that are not open yet: those that wait for another file, and those that were refused."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cutline.data.truth import NoTruthError
from cutline.errors import AmbiguityError, InputError, message_of
from cutline.messages import Message
from cutline.reading.refusals import NoScoresError
from cutline.reading.source import Source
from cutline.reading.uploads import only_side_in, sort_uploads
from cutline.rule.read_options import NO_OPTIONS, ReadOptions
from cutline.rule.thresholds_file import read_thresholds
from cutline.workspace.wording import files_with_roles

UploadOpener = Callable[[Sequence[Source], ReadOptions], None]

SIDES, EXTRAS = ("scores", "truth"), ("names", "thresholds")


@dataclass
class PendingUploads:
    """Uploaded files that could not be opened yet. They never prevent a later upload from opening by itself.

    Attributes:
        waiting: The files that need another file, by role. A role is one of `SIDES` or `EXTRAS`.
        cause: The error that the waiting files gave without the missing one. It is a detail, and not a failure.
        replaced: A sentence on the waiting file that the last upload replaced, if it replaced one.
        refusal: An error or a question about the last upload.
        refused: The files of data that `refusal` is about. They are tried again when the user says how to read them.
        options: The reading options that were last tried.
    """

    waiting: dict[str, Source] = field(default_factory=dict)
    cause: InputError | None = None
    replaced: str = ""
    refusal: InputError | None = None
    refused: tuple[Source, ...] = ()
    options: ReadOptions = NO_OPTIONS

    @property
    def sides(self) -> tuple[Source, ...]:
        """The waiting files of scores and of truth."""
        return tuple(self.waiting[role] for role in SIDES if role in self.waiting)

    def drop(self, sources: Sequence[Source], opener: UploadOpener) -> None:
        """Open newly uploaded files with `opener`, together with the waiting files that go with them."""
        self.replaced = ""
        try:
            uploads = sort_uploads(sources)
            if uploads.thresholds:
                read_thresholds(uploads.thresholds)  # A damaged file must not wait for data.
        except InputError as refusal:
            self._refuse((), refusal)
            return
        extras = {role: source for role in EXTRAS if (source := getattr(uploads, role))}
        for role, source in extras.items():
            self._keep(role, source)
        if uploads.data:
            self.options = NO_OPTIONS
            self._open_data(uploads.data, opener, list(extras))
            return
        if self.refused:
            self._open_data(self.refused, opener, list(extras))
            if self.refusal is None or isinstance(self.refusal, AmbiguityError) or len(self.refused) > 1:
                return
            self.dismiss_refusal()  # The new files did not help the refused one, so they may be meant for others.
        if self.sides:
            self._open_data(self.sides, opener, list(extras))
        else:
            self._open_extras(opener, list(extras))

    def answer(self, options: ReadOptions, opener: UploadOpener) -> None:
        """Try again with the options that the user chose."""
        self.options = options
        if data := self.refused or self.sides:
            self._open_data(data, opener, needed=[])
        else:
            self._open_extras(opener, list(self.waiting))

    def dismiss_refusal(self) -> None:
        """Forget the refused file. Of a pair that did not fit together, the file that came first still waits."""
        last = self.refused[-1:]
        self.waiting = {role: source for role, source in self.waiting.items() if not _is_among(source, last)}
        self.refusal, self.refused, self.options = None, (), NO_OPTIONS

    def clear(self) -> None:
        self.dismiss_refusal()
        self.waiting, self.cause, self.replaced = {}, None, ""

    def waiting_text(self) -> str:
        """Return a sentence that lists the waiting files with their roles, and one that says what to drop next."""
        files = files_with_roles([(source.name, role) for role, source in self.waiting.items()])
        if len(self.sides) == len(SIDES):
            return f"Not opened yet: {files}."
        if self.sides:
            missing = "true labels" if "scores" in self.waiting else "scores"
            return f"Received {files}. Now drop the file of {missing}. {self.replaced}".strip()
        return f"Received {files}, but no data that fits. Now drop the predictions. {self.replaced}".strip()

    def _open_extras(self, opener: UploadOpener, needed: Sequence[str]) -> None:
        """Apply label names or thresholds to the open data. If they do not fit it, they wait for other data."""
        error = self._attempt((), opener, needed)
        if isinstance(error, AmbiguityError):
            self._refuse((), error)
        elif error is not None:
            self.cause, self.refusal = error, None

    def _open_data(self, data: tuple[Source, ...], opener: UploadOpener, needed: Sequence[str]) -> None:
        """Open `data` alone, or else with an earlier file. A file of only scores or only truth waits for the other."""
        alone = self._attempt(data, opener, needed)
        if alone is None:
            return
        if len(data) > 1 or isinstance(alone, AmbiguityError):
            self._refuse(data, alone)
            return
        (source,) = data
        side, together = only_side_in(source, alone), None
        for partner in self._partners_of(source, side):
            together = self._attempt((partner, source), opener, needed)
            if together is None:
                return
            is_other_side = side and _is_among(partner, self.sides) and partner is not self.waiting.get(side)
            if is_other_side or isinstance(together, AmbiguityError):
                if side and is_other_side:
                    self._keep(side, source)
                self._refuse((partner, source), together)
                return
        if side is None:
            self._refuse(data, _with_second_error(alone, together))
        else:
            self._keep(side, source)
            self.cause, self.refusal, self.refused = _with_second_error(alone, together), None, ()

    def _partners_of(self, source: Source, side: str | None) -> list[Source]:
        """Return the earlier files that could complete `source`, which holds `side`. The likeliest comes first."""
        earlier = sorted(self.sides, key=lambda other: other is self.waiting.get(side or ""))
        earlier += [other for other in self.refused if not _is_among(other, earlier)]
        return [other for other in earlier if other.name != source.name]

    def _attempt(self, data: tuple[Source, ...], opener: UploadOpener, needed: Sequence[str]) -> InputError | None:
        """Call `opener` with `data` and the waiting names and thresholds. Return its error, or None if it succeeded.

        Names or thresholds that do not fit are left waiting, unless their role is `needed`, as for those just dropped.
        """
        extras = [role for role in EXTRAS if role in self.waiting]
        optional = [role for role in extras if role not in needed]
        omissions = dict.fromkeys([(), *((role,) for role in optional), tuple(optional)])
        errors: list[InputError] = []
        for omitted in omissions:
            try:
                opener([*data, *(self.waiting[role] for role in extras if role not in omitted)], self.options)
            except InputError as error:
                error.__context__ = None  # With its traceback, it would keep the parsed file in memory.
                errors.append(error.with_traceback(None))
                if isinstance(error, AmbiguityError | NoTruthError | NoScoresError):
                    break
            else:
                unused = {role: self.waiting[role] for role in omitted}
                self.clear()
                self.waiting, self.cause = unused, next(iter(errors), None)
                return None
        return errors[-1]

    def _keep(self, role: str, source: Source) -> None:
        earlier = self.waiting.get(role)
        if earlier is not None and earlier.name != source.name:
            self.replaced = f"{source.name} replaces {earlier.name}."
        self.waiting[role] = source

    def _refuse(self, data: tuple[Source, ...], refusal: InputError) -> None:
        self.refused, self.refusal = data, refusal


def _is_among(source: Source, sources: Sequence[Source]) -> bool:
    """Test by identity, since comparing two sources would compare all their bytes."""
    return any(source is other for other in sources)


def _with_second_error(alone: InputError, together: InputError | None) -> InputError:
    """Return the error of a file alone, with the error that it gave together with an earlier file, if that differs."""
    if together is None or str(together) == str(alone):
        return alone
    return InputError(Message(message_of(alone), " Together with the earlier file: ", message_of(together)))
