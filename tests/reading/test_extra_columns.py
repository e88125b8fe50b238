"""Columns that have nothing to do with the model, and the order of the columns, never change how a file is read."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

import cutline
from made import NAMES, multiclass, multilabel, wide

ROWS = 150


def extra_columns(rng, follows):
    """Up to twelve columns such as a data set has. One is a feature that the scores `follow` closely."""
    pool = {
        "on_mobile": (follows + rng.normal(0, 0.3 * follows.std(), ROWS) > follows.mean()) * 1,
        **{name: rng.integers(2, size=ROWS) for name in ("male", "smoker", "weekend", "urban", "insured", "retired")},
        **{name: rng.integers(90, size=ROWS) for name in ("tenure", "visits", "age")},
        "amount": rng.gamma(2, 50, ROWS).round(2),
        "city": rng.choice(["Lyon", "Oslo", "Pune"], ROWS),
        "fold": rng.integers(5, size=ROWS),
        **{name: [f"{name} {code}" for code in rng.choice(10**6, ROWS, replace=False)] for name in "uvwxz"},
    }
    return pd.DataFrame({name: pool[name] for name in rng.permutation(list(pool))[: rng.integers(1, 13)]})


def written(name, rng, *frames):
    frame = pd.concat(frames, axis=1)
    frame[rng.permutation(frame.columns)].to_csv(name, index=False)
    return name


def binary(rng, strength, names):
    truth = rng.integers(2, size=ROWS)
    scores = expit(rng.normal(size=ROWS) + strength * (truth - 0.5))
    return pd.DataFrame(dict(zip(names, (truth, scores), strict=True))), scores[:, None], truth[:, None]


def labels(rng, strength):
    scores, truth = multilabel(ROWS, seed=rng.integers(1000), separation=strength + 0.1)
    return wide(scores, truth), scores, truth


def classes(rng, strength):
    logits, truth = multiclass(ROWS, seed=rng.integers(1000))
    truth = truth if strength else rng.permutation(truth)
    scores = softmax(logits, axis=1)
    return pd.DataFrame(scores, columns=NAMES).assign(label=np.array(NAMES)[truth]), scores, np.eye(4)[truth]


LAYOUTS = {
    "a shared subject": lambda rng, strength: binary(rng, strength, ("is_fraud", "fraud_probability")),
    "a target": lambda rng, strength: binary(rng, strength, ("target_lapse", "lapse_proba")),
    "a plain label": lambda rng, strength: binary(rng, strength, ("label", "score")),
    "y_true": lambda rng, strength: binary(rng, strength, ("y_true", "y_prob")),
    "labels": labels,
    "classes": classes,
}


def assert_reads(predictions, scores, truth):
    found = cutline.evaluate(predictions).per_label.sort_index()
    assert found.support.tolist() == truth.sum(axis=0).tolist()
    assert found.roc_auc.tolist() == pytest.approx(np.atleast_1d(roc_auc_score(truth, scores, average=None)))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("strength", [0, 2])
def test_one_file_reads_the_same_with_any_extra_columns_in_any_order(folder, layout, strength):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        frame, scores, truth = LAYOUTS[layout](rng, strength)
        assert_reads(cutline.load(written("val.csv", rng, frame, extra_columns(rng, scores[:, 0]))), scores, truth)


@pytest.mark.parametrize("id_names", [("", "leaf_id"), ("sample", "specimen"), ("id", "id"), ("doc_id", "uid")])
def test_two_files_join_on_their_ids_wherever_those_stand(folder, id_names):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        frame, scores, truth = labels(rng, 2)
        ids = pd.Series([f"LEAF{number}" for number in rng.choice(10**5, ROWS, replace=False)])
        of_scores = [
            ids.rename(id_names[0]),
            frame.filter(like="logit"),
            extra_columns(rng, scores[:, 0]).add_suffix("s"),
        ]
        of_truth = [ids.rename(id_names[1]), frame.filter(like="true"), extra_columns(rng, scores[:, 0])]
        shuffled = pd.concat(of_truth, axis=1).sample(frac=1, random_state=seed)
        assert_reads(cutline.load(written("a.csv", rng, *of_scores), written("b.csv", rng, shuffled)), scores, truth)


def test_a_named_truth_that_is_not_predicted_is_kept_and_the_predicted_column_is_named(folder):
    rng = np.random.default_rng(0)
    frame, scores, truth = binary(rng, 3, ("gone", "score"))
    coin = rng.integers(2, size=ROWS)
    result = cutline.evaluate(cutline.load(written("val.csv", rng, frame.assign(label=coin))))
    (doubt,) = (finding for finding in result.findings if finding.code == "truth-assumed")
    assert result.per_label.support.item() == coin.sum() and "truth_column='gone'" in doubt.message
    assert_reads(cutline.load("val.csv", truth_column="gone"), scores, truth)


@pytest.mark.parametrize("other_name", ["hash", "summary_hash"])
def test_a_key_that_both_files_share_is_not_both_prediction_and_truth(folder, other_name):
    rng = np.random.default_rng(0)
    keys, ratings = np.repeat([f"k{number}x" for number in range(30)], 5), rng.integers(4, size=ROWS) / 3
    pd.DataFrame({"hash": keys, "entailment": rng.random(ROWS)}).to_csv("model.csv", index=False)
    pd.DataFrame({other_name: keys, "faithfulness": ratings}).to_csv("people.csv", index=False)
    with pytest.raises(cutline.InputError, match="truth_column="):
        cutline.load("model.csv", "people.csv")
    read = cutline.load("model.csv", "people.csv", truth_column="faithfulness", truth_above=0.5)
    assert cutline.evaluate(read).per_label.support.item() == (ratings > 0.5).sum()


def test_a_perfect_models_classes_are_not_taken_for_a_shared_key():
    rng = np.random.default_rng(0)
    intents = pd.DataFrame({"id": range(ROWS), "intent": rng.choice(NAMES, ROWS)})
    files = [intents.assign(confidence=rng.uniform(0.5, 1, ROWS)), intents.assign(city=rng.choice(list("abcde"), ROWS))]
    assert cutline.load(files).names == tuple(NAMES)
