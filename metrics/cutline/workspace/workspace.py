"""One user's workspace: its state, and every action on it. The pages and the notebook widget only draw it."""

import copy
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from cutline.data.decisions import Decisions
from cutline.data.population import Population
from cutline.data.slicing import Slicing
from cutline.diagnosis.evaluation import Evaluation
from cutline.errors import InputError
from cutline.messages import Message
from cutline.phrases import counted, quoted, threshold_text
from cutline.reading.source import Source
from cutline.rule.read_options import NO_OPTIONS, ReadOptions
from cutline.rule.rule import FLAG, OVERALL
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_writing import to_text
from cutline.workspace import correcting, opening, saving, tuning
from cutline.workspace.actions import ACTIONS, TUNING_ACTIONS
from cutline.workspace.counting import RankedFile, SliderCounter, ranked_files
from cutline.workspace.displayed_metrics import FOR_THE_GOAL, LabelCosts, MetricLayout
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.goal_settings import DEFAULT_REVIEW_GOAL, GoalSettings
from cutline.workspace.outcome import outcome_of
from cutline.workspace.payload import board_payload
from cutline.workspace.production import Production
from cutline.workspace.sliders import Sliders
from cutline.workspace.state import UndoHistory, WorkspaceState
from cutline.workspace.together import TradeOffRequest, moved_to_step
from cutline.workspace.view import View
from cutline.workspace.wording import error_sentence, for_a_page

if TYPE_CHECKING:
    from cutline.diagnosis.comparison import Comparison
    from cutline.tuning.joint.trade_off import TradeOff

Result = TypeVar("Result")
MAX_CLIENTS = 50  # A client is one set of sliders in a browser. Each visit to a page with sliders makes a new one.


class Notice(NamedTuple):
    """A message that confirms the last action or warns about it. With `can_be_undone`, it has an Undo button."""

    text: str
    is_warning: bool = False
    can_be_undone: bool = True


class Workspace:
    """The state of one user's session, with the actions that change it.

    An action either completes or raises `InputError` and changes nothing. Every change to `state` can be undone.

    Attributes:
        view: What the user is looking at. It is not part of the undo history or of any export.
        data_id: A random id that changes whenever other data is opened. The browser sends it with each action, so that
            an action that was meant for earlier data can be ignored.
        refusal: The error of the last action from the sliders, if that action failed.
        error: The error of the last action from anywhere else, or of a download. It is shown as a notice.
        production: The production scores on the Watch page. They are not part of `state`.
        acknowledged: For each client (a set of sliders in a browser), the sequence number of the last action handled.
    """

    def __init__(
        self, files: OpenFiles, thresholds: Thresholds | None = None, corrections: Source | None = None
    ) -> None:
        state, warnings = WorkspaceState.at_default(files), list[str]()
        if thresholds is not None:
            state, warnings = saving.load_thresholds(files, thresholds, GoalSettings())
        if corrections is not None:
            state = correcting.apply_file(state, corrections).state
        self.history = UndoHistory(state)
        self.view = View(np.arange(len(state.data.names)))
        self.data_id = uuid.uuid4().hex
        self.notice = Notice(_paragraph(warnings), is_warning=True, can_be_undone=False) if warnings else None
        self.refusal: str | None = None
        self.error: str | None = None
        self.production: Production | None = None
        self.acknowledged: dict[str, int] = {}
        self._last_refused: tuple[str, int] | None = None  # The client and the number of that action.
        self.lock = threading.RLock()
        self._cache: dict[str, tuple[object, Any]] = {}

    def copy(self) -> "Workspace":
        """Return a workspace with the same data, work and history. A change to either leaves the other as it is."""
        with self.lock:
            other = copy.copy(self)
            other.history = UndoHistory(self.state, list(self.history.done), list(self.history.undone))
            other.view = replace(self.view, choices=dict(self.view.choices))
            other.lock, other._cache = threading.RLock(), {}
            return other

    @property
    def state(self) -> WorkspaceState:
        return self.history.current

    def thresholds(self) -> Thresholds:
        """Return the thresholds on the sliders, as they are exported."""
        with self.lock:
            return saving.export_thresholds(self.state)

    def thresholds_text(self) -> str:
        """Return the content of the thresholds.json that the user downloads."""
        thresholds = self.thresholds()
        return to_text(thresholds.rule, thresholds.record)

    def clear_errors(self) -> None:
        self.refusal = self.error = None

    # Results that are slow to compute, and are kept from one move of a slider to the next

    def cached(self, name: str, key: object, compute: Callable[[], Result]) -> Result:
        """Return the cached result of `compute()`. Each `name` holds one result, recomputed when `key` changes."""
        if name not in self._cache or self._cache[name][0] != key:
            self._cache[name] = key, compute()
        result: Result = self._cache[name][1]
        return result

    def _ranked_files(self) -> tuple[list[RankedFile], str | None]:
        state, rule = self.state, self.state.sliders.rule
        key = state.data, state.study.test, rule.by, rule.slices
        return self.cached("ranked files", key, lambda: ranked_files(state))

    def test_decisions(self) -> Decisions | None:
        """Return the sliders' thresholds applied to the test file, or None if there is no usable test file."""
        files, _ = self._ranked_files()
        return files[1].decisions_at(self.state.sliders.rule) if len(files) > 1 else None

    def test_file_problem(self) -> str | None:
        """Return a sentence on why the test file cannot be evaluated, such as a missing weight column, or else None."""
        _, cause = self._ranked_files()
        return cause and Message("No metrics are shown for ", cause)

    def evaluation(self) -> Evaluation:
        """Return the metrics, verdicts and findings at the sliders' thresholds. Pages and downloads all show this."""
        state, bands = self.state, self.view.bands
        return self.cached(
            "evaluation", (state, bands), lambda: state.study.evaluate(state.decisions, state.goal_results, bands)
        )

    def comparison(self, state: WorkspaceState | None = None) -> "Comparison":
        """Compare the open model with the other models, in `state` or else in the current state."""
        state = state or self.state
        key = state.data, state.study.rivals, state.settings, state.confidence
        return self.cached("comparison", key, lambda: tuning.compare_models(state))

    def trade_off(self) -> "TradeOff":
        """Return what all labels together gain and lose as their thresholds move."""
        request = TradeOffRequest.of(self.state)
        return self.cached("trade-off", request, request.computed)

    def _layout(self) -> MetricLayout:
        state, view = self.state, self.view
        goal = state.settings.goal_or_default(state.data)
        return MetricLayout.of(view.layout, goal, state.sliders.rule.has_review, view.rows_per_day)

    def counter(self) -> SliderCounter:
        """Return the `SliderCounter` for the slice and the metrics that the user is viewing."""
        files, _ = self._ranked_files()
        state, slice_index, layout = self.state, self.view.slice_index, self._layout()
        key = files, layout, LabelCosts.of(state.settings), SliderCounter.cache_key(state.sliders, slice_index)
        return self.cached("counter", key, lambda: SliderCounter(files, state, slice_index, layout))

    # Undo and redo

    def commit(self, action: str, state: WorkspaceState, notice: str = "", warnings: Sequence[str] = ()) -> None:
        """Make `state` the current state, and add an entry to the undo history.

        Args:
            action: The name of the change on the Undo button, such as "move 'joy'".
            notice: A confirmation to show to the user. Any `warnings` are shown after it.
        """
        before = self.state
        self._change_state(lambda: self.history.push(action, state))
        if notice or warnings:
            self.notice = Notice(_paragraph([notice, *warnings]), bool(warnings), self.state is not before)

    def undo(self) -> None:
        self._change_state(self.history.undo)

    def redo(self) -> None:
        self._change_state(self.history.redo)

    def _change_state(self, change: Callable[[], None]) -> None:
        """Run `change`, and then reset the parts of the view that no longer fit the state."""
        with self.lock:
            before = self.state
            change()
            self.notice = self.refusal = self.error = None
            after, view = self.state, self.view
            if after.study.data is not before.study.data:
                self.data_id, self._cache = uuid.uuid4().hex, {}  # Old results would keep the old data in memory.
            if after.data.names != before.data.names:
                layout = view.layout if view.layout in MetricLayout.choices(after.data) else FOR_THE_GOAL
                labels = np.arange(len(after.data.names))
                self.view = View(labels, layout=layout, rows_per_day=view.rows_per_day, bands=view.bands)
            if after.sliders.rule.slices != before.sliders.rule.slices:
                self.view.slice_index = OVERALL

    def _commit_sliders(self, action: str, sliders: Sliders) -> None:
        self.commit(action, replace(self.state, sliders=sliders))

    def _quoted_name(self, label: int) -> str:
        return quoted(self.state.data.names[label])

    # Thresholds

    def set_global_threshold(self, threshold: float, level: int = FLAG) -> None:
        self._commit_sliders("move the global threshold", self.state.sliders.with_global(threshold, level))

    def set_threshold(self, label: int, threshold: float, level: int = FLAG) -> None:
        """Give `label` a custom threshold in the slice that is in view, and make it the chosen label."""
        self._require_unlocked(label)
        labels, thresholds = np.array([label]), np.array([threshold], float)
        moved = self.state.sliders.with_thresholds(labels, thresholds, level, self.view.slice_index)
        self._commit_sliders(f"move {self._quoted_name(label)}", moved)
        self.choose(label)

    def _require_unlocked(self, label: int) -> None:
        if self.state.sliders.locked[label]:
            raise InputError(f"{self._quoted_name(label)} is locked. Unlock it to move it.")

    def reset_label(self, label: int) -> None:
        """Drop the custom threshold of `label` in the slice that is in view."""
        sliders = self.state.sliders.without_custom(label, self.view.slice_index)
        self._commit_sliders(f"reset {self._quoted_name(label)}", sliders)

    def set_lock(self, label: int, locked: bool) -> None:
        action = f"{'lock' if locked else 'unlock'} {self._quoted_name(label)}"
        self._commit_sliders(action, self.state.sliders.with_lock(np.array([label]), locked))

    def reset(self) -> None:
        """Move every unlocked label back to the default threshold."""
        self.commit("reset", replace(self.state, sliders=self.state.sliders.reset(), best_f1_cuts=None))

    def move_to_point(self, label: int, cut: float) -> None:
        """Move a threshold to the point of a curve that the user clicked, which lies at `cut`.

        A negative `label` means the curve of the micro average, and moves the global threshold.
        """
        data, sliders, slice_index = self.state.data, self.state.sliders, self.view.slice_index
        ranking = data.curve_ranking.micro if label < 0 else data.curve_ranking[label]
        score_below, score_above = ranking.neighbours(cut)
        cut = ranking.cut_near(cut) if np.isfinite(score_below) else ranking.cut_under(score_above)
        threshold = float(data.scale.stated(cut))
        if label < 0:
            moved = sliders.with_global(threshold)
        else:
            self._require_unlocked(label)
            moved = sliders.with_cuts(np.array([label]), np.array([threshold]), np.array([cut]), FLAG, slice_index)
            self.choose(label)
        state, warnings = replace(self.state, sliders=moved), []
        if slice_index == OVERALL and (cause := _why_off_the_curve(state, label, float(ranking.counts(cut).flagged))):
            warnings = [f"Its marker is off the curve: {cause}"]
        moved_name = "the global threshold" if label < 0 else f"the threshold of {self._quoted_name(label)}"
        self.commit("click on a curve", state, f"Moved {moved_name} to {threshold_text(threshold)}.", warnings)

    def move_together(self, step: int) -> None:
        """Move the labels' thresholds to the step of `trade_off` that the user clicked."""
        trade_off = self.trade_off()
        notice = f"Moved {counted(len(trade_off.moving_labels), 'threshold')} together."
        self.commit("move all thresholds together", moved_to_step(self.state, trade_off, int(step)), notice)

    def move_to_best_f1(self, labels: Sequence[int]) -> None:
        self.commit("best F1", tuning.move_to_best_f1(self.state, labels))

    # Goals and tuning

    def change_settings(self, **changes: Any) -> None:
        """Change the named fields of the `GoalSettings`."""
        self.commit("change the goal", replace(self.state, settings=replace(self.state.settings, **changes)))

    def set_goal_of(self, label: int, goal: str) -> None:
        """Give `label` its own goal. A blank `goal` returns it to the common goal."""
        self.change_settings(own_goals=_without_blanks({**self.state.settings.own_goals, label: goal}))

    def set_review(self, goal: str | None) -> None:
        """Set the goal of the review cut, which gives every slider a second handle. None turns review off."""
        if goal is not None and not self.state.data.allows_review:
            raise InputError("a multi-class rule already abstains on doubtful rows, so it has no review band.")
        goal = None if goal is None else goal.strip() or DEFAULT_REVIEW_GOAL
        settings, sliders = replace(self.state.settings, review=goal), self.state.sliders.with_review(goal is not None)
        self.commit("change the review band", replace(self.state, settings=settings, sliders=sliders))

    def slice_by(self, column: str | None) -> None:
        """Allow separate thresholds for each value of `column`. None removes the slices."""
        slices = () if column is None else Slicing.of(self.state.data, column).names
        self._commit_sliders("change the slices", self.state.sliders.with_slices(column, slices))

    def set_population(self, population: Population) -> None:
        self.commit("change the row weights or the class balance", self.state.with_population(population))

    def tune(self) -> None:
        self.commit("tune", tuning.tune(self.state))

    def take_way_out(self, key: str) -> None:
        """Tune again with one of the ways out that are offered for unmet goals."""
        self.commit("tune again for the unmet goals", tuning.take_way_out(self.state, key))

    def restore_tuned_thresholds(self) -> None:
        self.commit("restore the tuned thresholds", tuning.restore_tuned_thresholds(self.state))

    # Files. opening.py describes each of these actions.

    def open(self, sources: Sequence[Source], options: ReadOptions = NO_OPTIONS) -> None:
        names, done = self.state.files.names_file, self.history.done
        were_just_dropped = bool(done) and done[-1].state.files.names_file is not names
        self.commit(*opening.open_uploads(self.state, sources, options, names if were_just_dropped else None))

    def open_files(self, files: OpenFiles) -> None:
        self.commit(*opening.switch_to(self.state, files))

    def read_again(self, options: ReadOptions) -> None:
        self.commit(*opening.read_again(self.state, options))

    def add_companion(self, role: str, sources: Sequence[Source], options: ReadOptions = NO_OPTIONS) -> None:
        self.commit(*opening.add_companion(self.state, role, sources, options))

    def remove_companion(self, role: str) -> None:
        self.commit(*opening.remove_companion(self.state, role))

    def add_other_model(self, name: str, opened: InputFiles) -> None:
        change = opening.add_other_model(self.state, name, opened)
        self.comparison(change.state)  # This refuses a model that cannot be compared, before it is added.
        self.commit(*change)

    def remove_other_models(self) -> None:
        self.commit(*opening.remove_other_models(self.state))

    def match_spans(self, overlap: bool) -> None:
        self.commit(*opening.match_spans(self.state, overlap))

    # Corrections of the true labels. correcting.py describes each of these actions.

    def correct(self, row: int, label: int, truth: bool) -> None:
        self.commit(*correcting.correct(self.state, row, label, truth))

    def take_back(self, row: int, label: int) -> None:
        self.commit(*correcting.take_back(self.state, row, label))

    def take_all_corrections_back(self) -> None:
        self.commit(*correcting.take_all_back(self.state))

    def apply_corrections(self, source: Source) -> None:
        self.commit(*correcting.apply_file(self.state, source))

    # The view. Indexing a `range` rejects an index that is out of bounds.

    def choose(self, label: int) -> None:
        """Make `label` the chosen label, whose charts and rows the pages show."""
        self.view.label = range(len(self.state.data.names))[label]

    def choose_slice(self, slice_index: int) -> None:
        self.view.slice_index = range(len(self.state.sliders.custom))[slice_index]

    def set_rows_per_day(self, text: str) -> None:
        digits = text.replace(",", "").replace(" ", "")
        if digits and not (digits.isdecimal() and 0 < float(digits) < 1e15):
            raise InputError(f"the number of rows a day must be a whole number above 0, not {quoted(text)}.")
        self.view.rows_per_day = float(digits) if digits else None

    # Messages to and from the sliders in the browser

    def payload(self, one_row: bool = False, lists_rows: bool = False) -> dict[str, Any]:
        """Return the JSON data that the sliders in the browser draw.

        Args:
            one_row: Draw only the slider of the chosen label.
            lists_rows: Whether the page can list the rows that make up a count. If so, the counts can be clicked.
        """
        with self.lock:
            state, history = self.state, self.history
            listed = [self.view.label] if one_row else self.view.labels_on_page
            return board_payload(state, self.view, self._layout(), self.counter(), listed) | {
                "data_id": self.data_id,
                "acknowledged": dict(self.acknowledged),
                "undo": history.done[-1].action if history.done else None,
                "redo": history.undone[-1].action if history.undone else None,
                "refusal": self.refusal,
                "outcome": asdict(outcome_of(state)),
                "oneRow": one_row,
                "listsRows": lists_rows and state.data.has_rows,
            }

    def receive(self, message: Mapping[str, Any]) -> None:
        """Run the actions in a message from the sliders in the browser, each exactly once.

        An action is a list of a sequence number, a key of `ACTIONS` and the arguments. The browser resends each action
        until the server acknowledges its number, so numbers that were already handled are skipped.
        """
        client = message["client"]
        with self.lock:
            for number, name, *arguments in message["actions"]:
                if number <= self.acknowledged.get(client, 0):
                    continue
                try:
                    if message["data_id"] == self.data_id:
                        sent_together = [(client, action[0]) for action in message["actions"]]
                        if not self._run_action(name, arguments, self._last_refused in sent_together):
                            self._last_refused = client, number
                except Exception:
                    # Without an acknowledgement, the browser would repeat the failing action for ever. This is not a
                    # `finally`, because an action that Streamlit interrupts (with a BaseException) must come again.
                    self._acknowledge(client, number)
                    raise
                self._acknowledge(client, number)

    def _acknowledge(self, client: str, number: int) -> None:
        """Record that the client's actions up to `number` are handled. Only the most recent clients are remembered."""
        others = [entry for entry in self.acknowledged.items() if entry[0] != client]
        self.acknowledged = dict([*others, (client, number)][-MAX_CLIENTS:])

    def _run_action(self, name: str, arguments: Sequence[Any], follows_a_refusal: bool) -> bool:
        """Run one of `ACTIONS`, and return whether it was done. If not, `refusal` says why, for the status line.

        `follows_a_refusal` says that the user took this action before an earlier one's refusal could be shown. That
        refusal then stays, and nothing is tuned, since the user believes that the refused option is in force.
        """
        unseen = self.refusal if follows_a_refusal else None
        if unseen and name in TUNING_ACTIONS:
            self.refusal = f"Nothing was tuned. {unseen}"
            return False
        self.clear_errors()
        try:
            ACTIONS[name](self, *arguments)
        except (InputError, MemoryError) as error:
            self.refusal = error_sentence(error)
            return False
        self.refusal = unseen
        return True


def _paragraph(sentences: Sequence[str]) -> str:
    return " ".join(for_a_page(sentence) for sentence in sentences if sentence)


def _without_blanks(goals: Mapping[int, str]) -> dict[int, str]:
    return {label: goal.strip() for label, goal in sorted(goals.items()) if goal.strip()}


def _why_off_the_curve(state: WorkspaceState, label: int, flagged_on_curve: float) -> str | None:
    """Return why a threshold's marker is not on the point of the curve that the user clicked, or None if it is.

    The marker is off the curve if the thresholds in `state` do not give `flagged_on_curve` flags, the number at that
    point. A negative `label` means the micro average.
    """
    flagged, custom = state.decisions.counts.flagged, state.sliders.custom[OVERALL]
    if np.isclose(flagged.sum() if label < 0 else flagged[label], flagged_on_curve):
        return None
    if label < 0 and custom.any():
        return f"{custom.sum():,} of the labels keep a custom threshold. Press Reset to give them the global one."
    if state.sliders.rule.slices:
        return "the curve uses one threshold for all rows, but the slices have their own."
    return "the curve is for one class against the rest, but a row can only be flagged as its top class."
