"""The calibration in a thresholds file: how it is applied, validated and kept."""

import io
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

import cutline
from made import NAMES, multiclass, multilabel, wide

ROOT = Path(__file__).parent.parent.parent
SCORES, TRUTH = multilabel(400)
CHOSEN = cutline.tune(cutline.Predictions(SCORES, TRUTH, names=NAMES, kind="logits"))
PROBABILITIES = CHOSEN.probabilities(SCORES)


def edited(chosen=CHOSEN, **changes):
    """Load the file of `chosen` after changing some keys of its second label."""
    document = chosen.to_dict()
    document["labels"][1] |= changes
    return cutline.Thresholds.load(io.StringIO(json.dumps(document)))


def test_the_curve_is_straight_between_its_knots_and_flat_beyond_them():
    chosen = edited(calibration={"scores": [-2, 0, 4], "log_odds": [-3, 1, 2]})
    scores = np.tile([[-50.0], [-1], [0], [3], [50]], 4)
    assert chosen.probabilities(scores)[:, 1] == pytest.approx(expit([-3, -1, 1, 1.75, 2]))


def test_containers_and_kinds_are_those_of_apply():
    frame = pd.DataFrame(SCORES, columns=NAMES).iloc[:, ::-1].assign(id=7)
    np.testing.assert_array_equal(CHOSEN.probabilities(frame), PROBABILITIES)
    for row in (SCORES[0], SCORES[0].tolist(), frame.iloc[0], frame.iloc[0].to_dict()):
        np.testing.assert_array_equal(CHOSEN.probabilities(row), PROBABILITIES[:1])
    for kind, scores in (("probabilities", expit(SCORES)), ("logprobs", log_expit(SCORES))):
        np.testing.assert_allclose(CHOSEN.probabilities(scores, kind=kind), PROBABILITIES, atol=1e-9)
    assert CHOSEN.probabilities(SCORES[:0]).shape == (0, 4)


@pytest.mark.parametrize(
    ("scores", "kind", "words"),
    [(SCORES * np.nan, None, "NaN"), (SCORES[:, :3], None, "4 labels"), (SCORES, "raw", "raw"), (SCORES, "x", "kind")],
)
def test_bad_scores_are_refused(scores, kind, words):
    with pytest.raises(cutline.InputError, match=words):
        CHOSEN.probabilities(scores, kind=kind)


DAMAGED = {
    "falling": {"scores": [0, 1], "log_odds": [1, 0]},
    "unordered": {"scores": [1, 1], "log_odds": [0, 1]},
    "uneven": {"scores": [0, 1], "log_odds": [0]},
    "empty": {"scores": [], "log_odds": []},
    "text": {"scores": [0, "1"], "log_odds": [0, 1]},
    "not a number": {"scores": [0, 1], "log_odds": [0, float("nan")]},
    "no factor": {"scores": [0], "log_odds": [0], "factor": 0},
    "a list": [0, 1],
}


@pytest.mark.parametrize("calibration", DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_calibration_is_refused_by_its_label(calibration):
    with pytest.raises(cutline.InputError, match="the calibration of 'fear' is damaged"):
        edited(calibration=calibration)


def test_an_incomplete_calibration_stops_only_the_probabilities():
    chosen = edited(calibration={"scores": [0, 1]})
    np.testing.assert_array_equal(chosen.apply(SCORES), CHOSEN.apply(SCORES))
    with pytest.raises(cutline.InputError, match="the calibration of 'fear' is damaged"):
        chosen.probabilities(SCORES)


def test_every_class_needs_its_calibration():
    scores, classes = multiclass()
    chosen = edited(cutline.tune(cutline.Predictions(scores, classes, names=NAMES, kind="logits")), calibration=None)
    with pytest.raises(cutline.InputError, match="no calibration for 'fear'"):
        chosen.probabilities(scores)


def test_older_files_and_pickles_say_to_tune_again():
    samples = ROOT / "tests" / "samples"
    older = (
        cutline.Thresholds.load(samples / "thresholds-v1.json"),
        cutline.Thresholds.load(io.StringIO('{"joy": 0.3}')),
        pickle.loads((samples / "thresholds.pickle").read_bytes()),
    )
    for chosen in older:
        with pytest.raises(cutline.InputError, match=r"no calibration.*Tune again"):
            chosen.probabilities(np.zeros((1, len(chosen.names))))


def test_an_edited_threshold_and_a_pickle_keep_the_calibration():
    assert CHOSEN.to_dict()["version"] == 1 and b"alibrator" not in pickle.dumps(CHOSEN)
    for chosen in (edited(threshold=0.9, cut=None), pickle.loads(pickle.dumps(CHOSEN))):
        np.testing.assert_array_equal(chosen.probabilities(SCORES), PROBABILITIES)


def test_the_code_in_the_manual_gives_the_same_probabilities(folder):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "probabilities.md").read_text("utf-8"), re.DOTALL)
    CHOSEN.save("thresholds.json")
    names = {"logits": SCORES}
    exec(blocks[-1], names)
    np.testing.assert_allclose(names["probabilities"], PROBABILITIES)


@pytest.mark.slow
def test_probabilities_need_only_numpy(folder):
    CHOSEN.save("thresholds.json")
    script = """
import sys
sys.modules.update(dict.fromkeys(["scipy", "pandas", "sklearn"]))
import cutline
cutline.Thresholds.load("thresholds.json").probabilities([[0.0, 1.0, 2.0, 3.0]])
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_command_writes_ids_and_probabilities_and_refuses_what_it_cannot_do(cli):
    CHOSEN.save("t.json")
    wide(SCORES, TRUTH).assign(id=np.arange(400) + 100).to_csv("new.csv", index=False)
    command = ("apply", "new.csv", "--probabilities", "--thresholds")
    for out in ("p.csv", "p.npz"):
        assert cli(*command, "t.json", "--out", out).out == f"Wrote probabilities for 400 rows to {out}.\n"
    assert list(pd.read_csv("p.csv")) == ["id", *NAMES]
    np.testing.assert_allclose(pd.read_csv("p.csv")[NAMES], PROBABILITIES)
    np.testing.assert_allclose(np.load("p.npz")["probabilities"], PROBABILITIES)

    Path("plain.json").write_text(json.dumps(CHOSEN.thresholds))
    for arguments, words in ((["plain.json"], "Tune again"), (["t.json", "--by", "id"], "--by would change nothing")):
        refusal = cli(*command, *arguments, "--out", "refused.csv")
        assert refusal.status == 2 and words in refusal.err and not Path("refused.csv").exists()
