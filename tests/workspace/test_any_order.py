"""Actions in any order, against a plain model of the sliders and against counts made with NumPy alone."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from scipy.special import expit

import cutline
from cutline.data.population import Population
from cutline.reading.source import Source
from cutline.rule.read_options import ReadOptions
from cutline.workspace import saving
from cutline.workspace.browser_storage import BrowserStorage
from cutline.workspace.files import InputFiles, OpenFiles
from cutline.workspace.more_files import ANOTHER_PART, OTHER_DATA
from cutline.workspace.workspace import Workspace
from made import NAMES, multilabel, wide

pytestmark = pytest.mark.end_to_end

LABELS = st.integers(0, len(NAMES) - 1)
THRESHOLDS = st.sampled_from([0.03, 0.3, 0.5, 0.77, 0.123456789])
GOALS = st.sampled_from(["f1", "f2", "recall>=0.8", "cost:fp=1,fn=5"])


def made(seed):
    scores, truth = multilabel(150, seed=seed)
    rng = np.random.default_rng(seed)
    frame = wide(scores, truth).assign(w=rng.integers(1, 4, 150), site=rng.choice(["north", "south"], 150))
    source = Source(f"{seed}.csv", frame.to_csv(index=False).encode())
    return source, pd.read_csv(io.BytesIO(source.data))


(MAIN, FRAME), (TEST, TEST_FRAME), (OTHER, _) = map(made, range(3))


def state_of(workspace):
    """Everything that a user would call their work."""
    state = workspace.state
    sliders = state.sliders
    tables = (sliders.rule.thresholds, sliders.global_thresholds, sliders.custom[0], sliders.locked)
    return (
        state.data.names,
        state.settings,
        state.data.population.weight,
        sliders.rule.by,
        [table.tolist() for table in tables],
    )


class Actions(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.workspace = Workspace(OpenFiles.read(InputFiles((MAIN,))))
        self.tunings = []  # each tuning's weights and thresholds

    @property
    def state(self):
        return self.workspace.state

    def overall(self):
        return self.state.sliders.rule.thresholds[0, 0].copy()

    def do(self, action, *arguments, **keywords):
        """Whatever an action changes, Undo brings back and Redo does again. A refusal changes nothing."""
        before, was = self.state, state_of(self.workspace)
        try:
            action(*arguments, **keywords)
        except cutline.InputError:
            assert self.state is before
            return False
        if self.state is not before:
            now = state_of(self.workspace)
            self.workspace.undo()
            assert state_of(self.workspace) == was
            self.workspace.redo()
            assert state_of(self.workspace) == now
        locked = before.sliders.locked & self.state.sliders.locked
        assert (self.overall() == before.sliders.rule.thresholds[0, 0])[locked].all()
        return True

    @rule(label=LABELS, threshold=THRESHOLDS)
    def move_a_label(self, label, threshold):
        wanted, is_locked = self.overall(), self.state.sliders.locked[label]
        assert self.do(self.workspace.set_threshold, label, threshold) != is_locked
        if not is_locked:
            assert self.state.sliders.rule.thresholds[self.workspace.view.slice_index, 0, label] == threshold
            wanted[label] = threshold if self.workspace.view.slice_index == 0 else wanted[label]
        assert (self.overall() == wanted).all()

    @rule(threshold=THRESHOLDS)
    def move_the_global_one(self, threshold):
        wanted = np.where(self.state.sliders.custom[0], self.overall(), threshold)
        assert self.do(self.workspace.set_global_threshold, threshold) and (self.overall() == wanted).all()

    @precondition(lambda self: self.state.sliders.rule.has_review)
    @rule(label=LABELS, threshold=THRESHOLDS)
    def move_a_review_cut(self, label, threshold):
        before = self.overall()
        self.do(self.workspace.set_threshold, label, threshold, 1)
        assert (self.overall() == before).all()

    @rule(label=LABELS, action=st.sampled_from(["follow", "lock", "unlock", "best", "reset"]))
    def press(self, label, action):
        workspace = self.workspace
        actions = {
            "follow": lambda: workspace.reset_label(label),
            "lock": lambda: workspace.set_lock(label, True),
            "unlock": lambda: workspace.set_lock(label, False),
            "best": lambda: workspace.move_to_best_f1([label]),
            "reset": workspace.reset,
        }
        assert self.do(actions[action])

    @rule(label=LABELS, goal=GOALS, common=st.booleans())
    def set_a_goal(self, label, goal, common):
        assert (
            self.do(self.workspace.change_settings, goal=goal)
            if common
            else self.do(self.workspace.set_goal_of, label, goal)
        )

    @rule(weight=st.sampled_from([None, "w"]))
    def weigh(self, weight):
        assert self.do(self.workspace.set_population, Population(weight))

    @rule(
        review=st.sampled_from([None, "recall>=0.95"]),
        by=st.sampled_from([None, "site"]),
        slice_index=st.integers(0, 2),
    )
    def change_the_rule(self, review, by, slice_index):
        assert self.do(self.workspace.set_review, review) and self.do(self.workspace.slice_by, by)
        self.workspace.choose_slice(slice_index if by else 0)

    @rule()
    def tune(self):
        before = self.state.settings
        if self.do(self.workspace.tune):
            self.tunings.append((self.state.data.population.weight, self.state.sliders.rule.thresholds))
            for label in np.flatnonzero(~self.state.sliders.locked):
                assert self.state.current_tuning.records[label].goal == before.goal_of(label)
        assert self.state.settings == before

    @rule()
    def add_a_test_file(self):
        assert self.do(self.workspace.add_companion, "test", [TEST])

    @rule(kind=st.sampled_from([None, "logits", "probabilities"]))
    def correct_a_guess(self, kind):
        before, had_a_test = state_of(self.workspace), self.state.study.test is not None
        assert self.do(self.workspace.read_again, ReadOptions(scores_are=kind)) == (kind != "probabilities")
        assert state_of(self.workspace) == before and (self.state.study.test is not None) == had_a_test

    @rule(use_as=st.sampled_from([OTHER_DATA, ANOTHER_PART]))
    def open_another_file_by_mistake(self, use_as):
        before = self.state
        self.workspace.open([OTHER], ReadOptions(use_as=use_as))
        self.workspace.undo()
        assert self.state is before

    @rule(by_file=st.booleans())
    def come_back_tomorrow(self, by_file):
        fresh = Workspace(OpenFiles.read(InputFiles((MAIN,))))
        if by_file:
            fresh.open([Source("thresholds.json", self.workspace.thresholds_text().encode())])
        else:
            kept = saving.to_memo(self.state), BrowserStorage(self.workspace).tuning_text()
            fresh.commit("restore", saving.from_memo(fresh.state.files, *kept)[0])
        assert state_of(fresh) == state_of(self.workspace)
        assert fresh.thresholds().expected == self.workspace.thresholds().expected
        self.workspace = fresh

    @invariant()
    def the_sliders_show_what_their_thresholds_count(self):
        payload, slice_index = json.loads(json.dumps(self.workspace.payload())), self.workspace.view.slice_index
        table = self.state.sliders.rule.thresholds
        assert (table[:, -1] <= table[:, 0]).all()
        for side, frame in enumerate([FRAME, TEST_FRAME][: len(payload["sides"])]):
            slice_of_row = (
                frame.site.map({name: index for index, name in enumerate(self.state.sliders.rule.slices, 1)})
                .fillna(0)
                .astype(int)
            )
            weights = (frame.w if self.state.data.population.weight else 1) * (
                (slice_of_row == slice_index) | (slice_index == 0)
            )
            for row in payload["rows"]:
                true, stops = frame[f"true_{row['name']}"] == 1, json.loads(row["table"])
                for level, threshold in enumerate(row["thresholds"]):
                    flags = expit(frame[f"logit_{row['name']}"]) > table[slice_of_row, level, row["label"]]
                    wanted = [(weights * (flags & true)).sum(), (weights * (flags & ~true)).sum()]
                    assert [row["counts"][level][side][key] for key in ("tp", "fp")] == pytest.approx(wanted)
                    if threshold in stops["stops"]:
                        index = stops["stops"].index(threshold)
                        assert [stops["levels"][level][side][key][index] for key in ("tp", "fp")] == pytest.approx(
                            wanted
                        )

    @invariant()
    def the_export_decides_as_shown_and_estimates_only_what_was_tuned(self):
        chosen, table = self.workspace.thresholds(), self.state.sliders.rule.thresholds
        flags = chosen.apply(FRAME.filter(like="logit_").to_numpy(), by=FRAME.site if chosen.rule.slices else None)
        assert flags.sum(axis=0).tolist() == self.state.decisions.unweighted.counts.flagged.tolist()
        same_rows = [then for weight, then in self.tunings if weight == self.state.data.population.weight]
        for name in chosen.expected.get("labels", ()):
            label = NAMES.index(name)
            assert any(np.array_equal(then[..., label], table[..., label]) for then in same_rows)
        assert "macro" not in chosen.expected or any(np.array_equal(then, table) for then in same_rows)


TestActions = Actions.TestCase
TestActions.settings = settings(max_examples=25, stateful_step_count=20)
