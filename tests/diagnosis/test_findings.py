import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cutline
from made import NAMES, multiclass, multilabel, wide


def findings(scores, truth, threshold=None, **keywords):
    result = cutline.evaluate(cutline.Predictions(scores, truth, **keywords), threshold).to_dict()
    return {finding["code"]: finding["message"] for finding in result["findings"]}


@pytest.mark.parametrize("seed", range(15))
def test_healthy_data_has_no_findings(seed):
    assert not findings(*multilabel(600, 8, seed))
    assert not findings(*multilabel(5000, 3, seed, prevalence=0.03, separation=3.5))
    assert not findings(*multiclass(600, 5, seed))


def test_the_accuracy_paradox_quotes_the_users_own_numbers():
    scores = np.repeat([0.9, 0.3, 0.9, 0.1], [12, 88, 12, 4888])
    message = findings(scores, np.repeat([1, 0], [100, 4900]), names=["fraud"])["accuracy-paradox"]
    assert "98.0% accurate" in message and "misses 88 of 100" in message and "from 0.19 to 0.94" in message


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("columns-misaligned", lambda s, t: (s[:, [0, 2, 1, 3]], t)),
        ("columns-misaligned", lambda s, t: (np.roll(s, 1, axis=1), t)),
        ("inverted-scores", lambda s, t: (s * [1, 1, -1, 1], t)),
        ("sigmoid-twice", lambda s, t: (expit(expit(s)), t)),
        ("scores-not-logits", lambda s, t: (100 * expit(s), t)),
        ("possible-leakage", lambda s, t: (s + 40 * (t - 0.5) * [0, 0, 1, 0], t)),
        ("never-flagged", lambda s, t: (s - [0, 0, 40, 0], t)),
        ("few-positives", lambda s, t: (s, t * (np.arange(600) < 10)[:, None])),
        ("auc-flatters", lambda s, t: multilabel(20_000, prevalence=0.005, separation=2)),
    ],
)
def test_each_fault_is_found(code, spoil):
    assert code in findings(*spoil(*multilabel(600)))


def test_a_weak_label_beside_its_parent_is_not_called_misaligned():
    scores, truth = multilabel(2000, 2, separation=3)
    truth[:, 1] = truth[:, 0] & (np.arange(2000) % 5 == 0)
    assert "columns-misaligned" not in findings(scores, truth)


def test_verdicts():
    truth = np.repeat([[1, 1, 1, 0], [0, 0, 0, 0]], 100, axis=0)
    scores = (np.arange(200)[:, None] < [95, 70, 30, 0]) * 0.9
    verdicts = cutline.evaluate(cutline.Predictions(scores, truth)).per_label.verdict
    assert verdicts.tolist() == ["good", "in between", "poor", "no positives"]


@pytest.mark.slow
def test_overfitting_and_shared_rows_need_the_training_file(cli):
    def save(name, first_id, **keywords):
        wide(*multilabel(800, **keywords)).assign(id=[f"r{first_id + row}" for row in range(800)]).to_csv(
            name, index=False
        )

    save("val.csv", 0, separation=1.5)
    save("alike.csv", 800, separation=1.5, seed=1)
    save("memorised.csv", 700, separation=4, seed=1)
    pd.DataFrame({"id": ["r5", "x"], "text": ["a", "b"]}).to_csv("ids.csv")

    def found(train):
        return {
            finding["code"]: finding["message"]
            for finding in cli("evaluate", "val.csv", "--train", train, "--json").json["findings"]
        }

    assert not found("alike.csv")
    assert "1 of 800 rows" in found("ids.csv")["possible-leakage"]
    scores, truth = multilabel(800, separation=1.5)
    clean = cutline.macro_f1_score(truth[:700], scores[:700] > 0)
    assert (
        f"100 of 800 rows share their 'id' with the training file. Without them, macro-F1 is {clean:.3f}"
        in found("memorised.csv")["possible-leakage"]
    )
    assert all(name in found("memorised.csv")["overfit"] for name in NAMES)


@pytest.mark.parametrize(("validation", "turns"), [([0.6, 0.4, 0.45, 0.6], True), ([0.6, 0.4, 0.35, 0.351], False)])
def test_the_step_where_the_validation_loss_turns_upward_is_reported(cli, validation, turns):
    cutline.save("val.npz", *multilabel())
    log = [
        entry
        for epoch, loss in enumerate(validation, 1)
        for entry in ({"step": 100 * epoch, "loss": 1 / epoch}, {"step": 100 * epoch, "eval_loss": loss})
    ]
    Path("trainer_state.json").write_text(json.dumps({"log_history": [*log, {"step": 400, "train_loss": 0.5}]}))
    pd.DataFrame({"step": [100, 200, 300, 400], "train_loss": [4, 3, 2, 1], "val_loss": validation}).to_csv(
        "losses.csv"
    )
    for history in ("trainer_state.json", "losses.csv"):
        run = cli("evaluate", "val.npz", "--history", history)
        assert (run.status, "lowest at step 200" in run.out) == (0, turns)
