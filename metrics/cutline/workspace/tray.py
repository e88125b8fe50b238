"""Dropped files that could not be read. They wait for an answer or a missing file, and never block the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cutline.errors import AmbiguityError, InputError
from cutline.reading.options import ReadOptions
from cutline.reading.source import Source
from cutline.reading.uploads import sort_uploads
from cutline.rule.read_options import NO_OPTIONS

Opener = Callable[[Sequence[Source], ReadOptions], None]


@dataclass
class Tray:
    sources: tuple[Source, ...] = ()
    options: ReadOptions = NO_OPTIONS
    refusal: InputError | None = None
    refusal_together: InputError | None = None  # of these files along with those that waited before

    def drop(self, sources: Sequence[Source], opener: Opener) -> None:
        """Predictions after predictions are first tried alone. Names and thresholds first go with the others."""
        waiting = tuple(one for one in self.sources if one.name not in {new.name for new in sources})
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

    def answer(self, options: ReadOptions, opener: Opener) -> None:
        self._open(self.sources, options, opener)

    def clear(self) -> None:
        self.sources, self.options, self.refusal, self.refusal_together = (), NO_OPTIONS, None, None

    def _open(self, sources: tuple[Source, ...], options: ReadOptions, opener: Opener) -> None:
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
