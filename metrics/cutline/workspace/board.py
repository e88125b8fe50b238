"""The costly parts of what the sliders draw, kept from one move to the next."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from cutline.data.decisions import Decisions
from cutline.errors import InputError
from cutline.workspace import payload
from cutline.workspace.aim import Aim, understood
from cutline.workspace.counting import Counter, Side
from cutline.workspace.measures import Prices, Shown
from cutline.workspace.view import View
from cutline.workspace.work import Work

if TYPE_CHECKING:
    from cutline.diagnosis.comparison import Comparison

Kept = TypeVar("Kept")
OPEN_MODEL = "the open model"


class Board:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Any]] = {}

    def kept(self, name: str, key: object, make: Callable[[], Kept]) -> Kept:
        """One result under each name, made again when its `key` changes."""
        if name not in self._kept or self._kept[name][0] != key:
            self._kept[name] = key, make()
        return self._kept[name][1]  # type: ignore[no-any-return]

    def _sides(self, work: Work) -> tuple[list[Side], str | None]:
        def make() -> tuple[list[Side], str | None]:
            files, trouble = [work.decisions], None
            try:
                files += [work.study.on_test(work.decisions)] if work.study.test else []
            except InputError as refusal:
                trouble = str(refusal)
            if work.data.amounts is not None and files[-1].dataset.amounts is None:
                files, trouble = (
                    files[:1],
                    "the test file: it lacks the amounts at stake, so its costs would be others.",
                )
            return [Side(one, work.data.scale, len(work.data.names)) for one in files], trouble

        return self.kept("sides", (work.data, work.study.test, work.sliders.rule.by, work.sliders.rule.slices), make)

    def on_test(self, work: Work) -> Decisions | None:
        sides = self._sides(work)[0]
        return sides[1].at(work.sliders.rule) if len(sides) > 1 else None

    def test_trouble(self, work: Work) -> str | None:
        """Why the test file cannot be reported on, such as a weight column that it lacks."""
        return self._sides(work)[1]

    def comparison(self, work: Work) -> "tuple[Comparison, dict[str, Any]]":
        """Of the open model and its rivals, each tuned for the common goal; and its `to_dict()`."""
        from cutline.diagnosis.comparison import compare  # with SciPy, which the first screen need not wait for

        study, groups = work.study, work.data.population.groups
        parsed = understood(work.aim.goal)
        goal = Aim.goal if parsed is None or parsed.is_fixed else parsed.text

        def make() -> "tuple[Comparison, dict[str, Any]]":
            found = compare({OPEN_MODEL: study.data, **study.rivals}, groups, goal=goal)
            return found, found.to_dict()

        return self.kept("comparison", (study.data, study.rivals, goal, work.data.population), make)

    def shown(self, work: Work, view: View) -> Shown:
        return Shown.of(view.figures, work.aim.goal, work.sliders.rule.has_review, view.volume)

    def counter(self, work: Work, view: View) -> Counter:
        sides, measures, prices = self._sides(work)[0], self.shown(work, view).measures, Prices.of(work.aim)
        key = sides, measures, prices, Counter.key(work.sliders, view.at_slice)
        return self.kept("counter", key, lambda: Counter(sides, work.sliders, view.at_slice, measures, prices))

    def payload(self, work: Work, view: View, listed: list[int]) -> dict[str, Any]:
        counter = self.counter(work, view)
        return {
            **payload.about_the_data(work, counter),
            **payload.about_the_controls(work, view),
            **payload.about_the_figures(work, view, self.shown(work, view), counter),
            **payload.about_the_sliders(work, view, counter, list(dict.fromkeys([*listed, view.label]))),
            "listed": listed,
            "chosen": view.label,
        }
