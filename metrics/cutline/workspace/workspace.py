"""One person's work and every action on it. The pages and the notebook widget only draw it."""

import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cutline.data.population import Population
from cutline.data.slicing import Slicing
from cutline.data.spans import SpanDataset
from cutline.errors import InputError, located
from cutline.phrases import quoted, threshold_text
from cutline.reading.options import ReadOptions, read_names
from cutline.reading.source import Source
from cutline.reading.uploads import sort_uploads
from cutline.rule.rule import FLAG, OVERALL
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_file import read_thresholds
from cutline.rule.thresholds_writing import to_text
from cutline.workspace import resuming, tuning
from cutline.workspace.aim import GOAL_FORMS, USUAL_REVIEW, Aim
from cutline.workspace.board import Board
from cutline.workspace.files import COMPANIONS, NO_OPTIONS, Files, Opened, overlaid
from cutline.workspace.history import History
from cutline.workspace.measures import FOR_THE_GOAL, offered
from cutline.workspace.production import Production
from cutline.workspace.remarks import Remark, remark_on
from cutline.workspace.sliders import Sliders
from cutline.workspace.view import View
from cutline.workspace.wording import error_sentence
from cutline.workspace.work import Work, can_be_reviewed

MOST_CLIENTS = 50  # each visit to a page with sliders is one


class Notice(NamedTuple):
    """What the last action did, where the screen alone would not show it."""

    text: str
    is_warning: bool = False
    can_be_undone: bool = True


class Workspace:
    """An action does all it should, or raises `InputError` and changes nothing. Whatever it did can be undone."""

    def __init__(self, files: Files, chosen: Thresholds | None = None) -> None:
        work, remarks = (Work.on(files), []) if chosen is None else resuming.adopted(files, chosen, Aim())
        self.history, self.board = History(work), Board()
        self.view, self.opening = View(np.arange(len(work.data.names))), uuid.uuid4().hex
        self.notice = Notice(" ".join(remarks), is_warning=True, can_be_undone=False) if remarks else None
        self.refusal: str | None = None  # of the last action from the sliders
        self.production: Production | None = None  # watched beside the work, and no part of it
        self.acknowledged: dict[str, int] = {}
        self.lock = threading.RLock()

    @property
    def work(self) -> Work:
        return self.history.now

    def thresholds(self) -> Thresholds:
        """What the sliders show, as it is exported."""
        with self.lock:
            return resuming.exported(self.work)

    def thresholds_text(self) -> str:
        chosen = self.thresholds()
        return to_text(chosen.rule, chosen.record)

    # Steps

    def take(self, what: str, work: Work, notice: str = "", warnings: Sequence[str] = ()) -> None:
        before = self.work
        self._changing(lambda: self.history.take(what, work))
        if notice or warnings:
            self.notice = Notice(" ".join([notice, *warnings]).strip(), bool(warnings), self.work is not before)

    def undo(self) -> None:
        self._changing(self.history.undo)

    def redo(self) -> None:
        self._changing(self.history.redo)

    def _changing(self, change: Callable[[], None]) -> None:
        with self.lock:
            before = self.work
            change()
            self.notice = self.refusal = None
            now, view = self.work, self.view
            if now.study.data is not before.study.data:  # actions still on their way were meant for other labels
                self.opening = uuid.uuid4().hex
            if now.data.names != before.data.names:
                figures = view.figures if view.figures in offered(now.data) else FOR_THE_GOAL
                self.view = View(np.arange(len(now.data.names)), figures=figures, volume=view.volume, bands=view.bands)
            if now.sliders.rule.slices != before.sliders.rule.slices:
                self.view.at_slice = OVERALL

    def _slide(self, what: str, sliders: Sliders) -> None:
        self.take(what, replace(self.work, sliders=sliders))

    def _name(self, label: int) -> str:
        return quoted(self.work.data.names[label])

    # Thresholds

    def set_shared(self, threshold: float, level: int = FLAG) -> None:
        self._slide("move the global threshold", self.work.sliders.with_shared(threshold, level))

    def set_own(self, label: int, threshold: float, level: int = FLAG) -> None:
        self._need_unlocked(label)
        moved = self.work.sliders.with_own(np.array([label]), np.array([threshold], float), level, self.view.at_slice)
        self._slide(f"move {self._name(label)}", moved)
        self.choose(label)

    def _need_unlocked(self, label: int) -> None:
        if self.work.sliders.locked[label]:
            raise InputError(f"{self._name(label)} is locked. Unlock it to move it.")

    def follow(self, label: int) -> None:
        self._slide(f"hand {self._name(label)} back", self.work.sliders.following(label, self.view.at_slice))

    def set_lock(self, label: int, locked: bool) -> None:
        what = f"{'lock' if locked else 'unlock'} {self._name(label)}"
        self._slide(what, self.work.sliders.with_lock(np.array([label]), locked))

    def reset(self) -> None:
        self.take("reset", replace(self.work, sliders=self.work.sliders.reset(), best_cuts=None))

    def move_to_point(self, label: int, cut: float) -> None:
        """After a click on a curve, whose point lies at `cut`. A negative `label` is the micro average."""
        data, sliders = self.work.data, self.work.sliders
        ranking = data.curve_ranking.pooled if label < 0 else data.curve_ranking[label]
        below, above = ranking.neighbours(cut)
        cut = ranking.cut_near(cut) if np.isfinite(below) else ranking.cut_under(above)
        threshold = float(data.scale.stated(cut))
        if label < 0:
            moved = sliders.with_shared(threshold)
        else:
            self._need_unlocked(label)
            place = np.array([label]), np.array([threshold]), np.array([cut])
            moved = sliders.with_cuts(*place, at_slice=self.view.at_slice)
            self.choose(label)
        work = replace(self.work, sliders=moved)
        on_the_curve = float(ranking.counts(cut).flagged)
        reasons = _why_off_the_curve(work, label, on_the_curve) if self.view.at_slice == OVERALL else []
        told = f"The threshold is now {threshold_text(threshold)}, but the marker lies off the curve:" * bool(reasons)
        self.take("click on a curve", work, told, reasons)

    def move_to_best_f1(self, labels: Sequence[int]) -> None:
        self.take("best F1", tuning.at_best_f1(self.work, labels))

    # Goals

    def aim_at(self, **changes: Any) -> None:
        """Change fields of the `Aim`."""
        self.take("change the goal", replace(self.work, aim=replace(self.work.aim, **changes)))

    def set_goal_of(self, label: int, goal: str) -> None:
        self.aim_at(own_goals=self.work.aim.with_goal_of(label, goal).own_goals)

    def fill_goal_form(self, form: int, number: str | None) -> None:
        chosen = GOAL_FORMS[form]
        self.aim_at(goal=chosen.goal.format((number or chosen.usual).strip(" %").replace(",", ".")))

    def set_goals_and_locks(self, goals: Sequence[str], locked: Sequence[bool]) -> None:
        """One of each for every label."""
        aim = replace(self.work.aim, own_goals={at: goal.strip() for at, goal in enumerate(goals) if goal.strip()})
        locks = np.array(locked, bool)
        sliders = self.work.sliders.with_lock(np.flatnonzero(locks)).with_lock(np.flatnonzero(~locks), False)
        self.take("change goals and locks", replace(self.work, aim=aim, sliders=sliders))

    def set_review(self, goal: str | None) -> None:
        """With a goal for the review cut, every slider has a second handle."""
        if goal is not None and not can_be_reviewed(self.work.data):
            raise InputError("a multi-class rule already abstains on doubtful rows, so it has no review band.")
        goal = None if goal is None else goal.strip() or USUAL_REVIEW
        aim, sliders = replace(self.work.aim, review=goal), self.work.sliders.with_review(goal is not None)
        self.take("change the review band", replace(self.work, aim=aim, sliders=sliders))

    def slice_by(self, column: str | None) -> None:
        slices = () if column is None else Slicing.of(self.work.data, column).names
        self._slide("change the slices", self.work.sliders.with_slices(column, slices))

    def stand_for(self, population: Population) -> None:
        self.take("change whom the rows stand for", self.work.with_population(population))

    def tune(self) -> None:
        self.take("tune", tuning.tuned(self.work))

    def put_tuning_back(self) -> None:
        self.take("put the tuned thresholds back", tuning.put_back(self.work))

    # Files

    def open(self, sources: Sequence[Source], options: ReadOptions = NO_OPTIONS) -> None:
        """Files that were dropped together: predictions, label names and thresholds, or any of them."""
        dropped = sort_uploads(sources)
        chosen = Thresholds(*read_thresholds(dropped.thresholds)) if dropped.thresholds else None
        options = replace(options, names=read_names(dropped.names) or options.names)
        work, warnings = self.work, list[str]()
        if dropped.data:
            recorded = resuming.reading_of(chosen) if chosen else NO_OPTIONS
            work = Work.on(Files.read(Opened(dropped.data, options), recorded))
        elif options != NO_OPTIONS:
            work, warnings = self._corrected(overlaid(work.files.options, options))
        if chosen is not None and dropped.thresholds is not None:
            with located(dropped.thresholds.name):
                work, warnings = resuming.adopted(work.files, chosen, work.aim)
        names = ", ".join(source.name for source in sources)
        self.take(f"open {names}", work, f"Opened {names}.", warnings)

    def open_files(self, files: Files) -> None:
        self.take(f"open {files.study.title}", Work.on(files), f"Opened {files.study.title}.")

    def correct(self, options: ReadOptions) -> None:
        work, warnings = self._corrected(options)
        self.take("read the file another way", work, "The file was read again.", warnings)

    def _corrected(self, options: ReadOptions) -> tuple[Work, list[str]]:
        work, left = self.work.carried_to(self.work.files.read_again(options))
        warnings = [f"{what.capitalize()} do not fit this reading; Undo brings them back." for what in left]
        return work, warnings + [f"The {COMPANIONS[role]} is set aside." for role in work.files.set_aside]

    def add(self, role: str, sources: Sequence[Source], options: ReadOptions = NO_OPTIONS) -> None:
        """`role` is a key of `COMPANIONS`."""
        opened = Opened(tuple(sources), options) if role == "history" else Opened.dropped(sources, options)
        files = self.work.files.with_companion(role, opened)
        self.take(
            f"add {opened.name}", replace(self.work, files=files), f"Added {opened.name} as the {COMPANIONS[role]}."
        )

    def remove(self, role: str) -> None:
        work = replace(self.work, files=self.work.files.with_companion(role, None))
        self.take(f"remove the {COMPANIONS[role]}", work, f"Removed the {COMPANIONS[role]}.")

    def add_rival(self, name: str, opened: Opened) -> None:
        files = self.work.files.with_rival(name, opened)
        self.board.comparison(replace(self.work, files=files))  # a model that cannot be compared is refused here
        self.take(f"add {name}", replace(self.work, files=files), f"Added {name} to the comparison.")

    def remove_rivals(self) -> None:
        work = replace(self.work, files=self.work.files.without_rivals())
        self.take("remove the other models", work, "Removed the other models.")

    def match_spans(self, overlap: bool) -> None:
        study = self.work.study
        data, test = (one.matched(overlap) if isinstance(one, SpanDataset) else one for one in (study.data, study.test))
        assert data is not None
        self.take(
            "match spans another way", self.work.carried_to(self.work.files.holding(data, test, overlap=overlap))[0]
        )

    # The view

    def choose(self, label: int) -> None:
        self.view.label = range(len(self.work.data.names))[label]

    def pick_slice(self, line: int) -> None:
        self.view.at_slice = range(len(self.work.sliders.own))[line]

    def set_volume(self, text: str) -> None:
        digits = text.replace(",", "").replace(" ", "")
        if digits and not (digits.isdecimal() and 0 < float(digits) < 1e15):
            raise InputError(f"the rows a day are a whole number above 0, not {quoted(text)}.")
        self.view.volume = float(digits) if digits else None

    # Talking to the sliders

    def payload(self, one_row: bool = False, lists_rows: bool = False) -> dict[str, Any]:
        """For `mount`. `one_row` draws only the chosen label; `lists_rows` says that the host lists a count's rows."""
        with self.lock:
            work, (done, undone) = self.work, (self.history.done, self.history.undone)
            remark = Remark(self.refusal, "error") if self.refusal else remark_on(work)
            return self.board.payload(work, self.view, [self.view.label] if one_row else self.view.listed) | {
                "opening": self.opening,
                "acknowledged": dict(self.acknowledged),
                "undo": done[-1].what if done else None,
                "redo": undone[-1].what if undone else None,
                "remark": remark._asdict(),
                "oneRow": one_row,
                "listsRows": lists_rows and work.data.has_rows,
            }

    def receive(self, message: Mapping[str, Any]) -> None:
        """The sliders repeat their numbered actions until these are acknowledged. Each is done once."""
        client = message["client"]
        with self.lock:
            for number, name, *arguments in message["actions"]:
                if number <= self.acknowledged.get(client, 0):
                    continue
                try:
                    if message["opening"] == self.opening:
                        self._act(name, arguments)
                except Exception:  # or it would come again, and fail again, for ever
                    self._acknowledge(client, number)
                    raise
                self._acknowledge(client, number)

    def _acknowledge(self, client: str, number: int) -> None:
        others = [(one, done) for one, done in self.acknowledged.items() if one != client]
        self.acknowledged = dict([*others, (client, number)][-MOST_CLIENTS:])

    def _act(self, name: str, arguments: Sequence[Any]) -> None:
        self.refusal = None
        try:
            ACTIONS[name](self, *arguments)
        except (InputError, MemoryError) as refusal:
            self.refusal = error_sentence(refusal)


def _why_off_the_curve(work: Work, label: int, flagged_on_the_curve: float) -> list[str]:
    counts, own = work.decisions.counts, work.sliders.own
    if np.isclose(counts.flagged.sum() if label < 0 else counts.flagged[label], flagged_on_the_curve):
        return []
    if label < 0 and own[OVERALL].any():
        return [f"{own[OVERALL].sum():,} of the labels keep their own thresholds. Reset hands them back."]
    if work.sliders.rule.slices:
        return ["the curve is for one threshold on all rows, and the slices have their own."]
    return ["the curve is one class against the rest, and a row is only ever flagged as its top class."]


ACTIONS: dict[str, Callable[..., None]] = {
    "set": Workspace.set_own,
    "share": Workspace.set_shared,
    "follow": Workspace.follow,
    "lock": Workspace.set_lock,
    "reset": Workspace.reset,
    "best": lambda workspace: workspace.move_to_best_f1([workspace.view.label]),
    "best-all": lambda workspace: workspace.move_to_best_f1(range(len(workspace.work.data.names))),
    "goal": lambda workspace, goal: workspace.aim_at(goal=goal.strip()),
    "goal-form": Workspace.fill_goal_form,
    "goal-of": Workspace.set_goal_of,
    "tune": Workspace.tune,
    "undo": Workspace.undo,
    "redo": Workspace.redo,
    "choose": Workspace.choose,
    "slice": Workspace.pick_slice,
    "volume": Workspace.set_volume,
    "show": lambda workspace, figures: setattr(workspace.view, "figures", figures),
    "rows": lambda workspace, outcome: setattr(workspace.view, "wanted_rows", outcome),
    "list": lambda workspace, search, order: workspace.view.list_by(workspace.work.decisions, search, order),
    "page": lambda workspace, page: workspace.view.turn_to(page),
}
