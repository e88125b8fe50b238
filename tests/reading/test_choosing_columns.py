"""How the columns are chosen: values rule some out, names rank the rest, and the user is asked in case of doubt."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score

import cutline
from cutline.data.truth import NoTruthError
from cutline.errors import AmbiguityError
from made import NAMES, counts_of, multiclass

ROWS = 300
RNG = np.random.default_rng(0)
Y = (RNG.random(ROWS) < 0.4).astype(int)
P = expit(1.5 * RNG.normal(size=ROWS) + 3 * Y - 1.5).round(4)
HARD, SURE = (P > 0.5) * 1, np.maximum(P, 1 - P)
COIN, OTHER = RNG.integers(2, size=(2, ROWS))
NOISE, MORE_NOISE = RNG.random((2, ROWS)).round(4)
DAYS = RNG.integers(240, size=ROWS)
WORDS = [f"some running text about item {row}" for row in range(ROWS)]


def written(columns, name="val.csv"):
    pd.DataFrame(columns).to_csv(name, index=False)
    return name


def result(*files, **options):
    return cutline.evaluate(cutline.load(*files, **options)).to_dict()


def findings(*files, **options):
    return {finding["code"]: finding["message"] for finding in result(*files, **options)["findings"]}


def assert_reads_y_and_p(*files, **options):
    (label,) = result(*files, **options)["labels"]
    assert (label["support"], label["roc_auc"]) == (Y.sum(), pytest.approx(roc_auc_score(Y, P), abs=1e-3))


UNAIDED = {
    "a constant confidence": {"is_actual_spam": Y > 0, "spam_score": P, "confidence": 0.9},
    "a constant called target": {"target": "EGFR", "active": Y, "score": P},
    "a constant called class": {"class": 7, "defect": Y, "score": P},
    "free text called reference": {"reference": WORDS, "adequate": Y, "score": P},
    "bins of the score": {"score": P, "category": pd.cut(P, 10).astype(str), "observed": np.where(Y, "Y", "N")},
    "two bins of the score": {"score": P, "band": np.where(P > 0.7, "high", "low"), "relapsed": Y},
    "deciles called class": {"score": P, "class": pd.qcut(P, 10, labels=False), "lapsed": Y},
    "240 classes called true": {"true_ttf": DAYS, "predicted_ttf": DAYS + NOISE, "broke": Y, "break_probability": P},
    "whole predicted amounts": {"true_days": DAYS, "pred_days": DAYS[::-1], "churned": Y, "probability": P},
    "a regression among labels": {"true_age": DAYS, "pred_age": DAYS + NOISE, "true_sick": Y, "pred_sick": P},
    "hard predictions in Polish": {"wynik": P, "decyzja": (P > 0.3) * 1, "choroba": Y},
    "hard predictions in Chinese": {"概率": P, "预测": HARD, "真实": Y},
    "hard predictions turned round": {"score": P, "approved": 1 - HARD, "defaulted": Y},
    "hard predictions and verdicts": {"score": P, "alert": HARD, "fraud": Y, "correct": HARD == Y},
    "a score on the same subject": {"match_score": P, "is_match": Y, "same_city": COIN},
    "a truth that ends in error": {"is_actual_error": Y > 0, "detected_error_score": P},
    "a truth that ends in month": {"default_next_month": Y, "pd": P},
    "a confidence beside its verdict": {"correct": Y, "confidence": P},
    "a merge's suffixes": {"cam_x": np.where(COIN, "a", "b"), "cam_y": np.where(OTHER, "a", "b"), "gone": Y, "p": P},
    "numbered features": {"x1": NOISE, "x2": MORE_NOISE, "ill": Y, "prediction_label": HARD, "prediction_score": SURE},
    "shares that sum to one": {"share_1": NOISE, "share_2": 1 - NOISE, "label": Y, "prob_0": 1 - P, "prob_1": P},
    "tidymodels with numbers": {".pred_class": HARD, ".pred_0": 1 - P, ".pred_1": P, "lapsed": Y},
    "tidymodels with words": {
        ".pred_class": np.where(HARD, "Yes", "No"),
        ".pred_Yes": P,
        ".pred_No": 1 - P,
        ".row": range(ROWS),
        "Churn": np.where(Y, "Yes", "No"),
        ".config": "Preprocessor1_Model1",
    },
    "caret": {"pred": np.where(HARD, "R", "M"), "obs": np.where(Y, "R", "M"), "M": 1 - P, "R": P, "rowIndex": DAYS},
    "the positive class first": {"is_fake": Y, "prob_fake": P, "prob_real": 1 - P},
    "yes before no": {"label": Y, "p_pos": P, "p_neg": 1 - P},
    "a class before its negation": {"label": Y, "prob_spam": P, "prob_not_spam": 1 - P},
    "one model in four forms": {"y": Y, "prob": P, "confidence": SURE, "risk_percent": 100 * P, "log_prob": np.log(P)},
    "glued names": {"ytrue": Y, "ypred": HARD, "yprob": P, "weekend": COIN},
    "a distance that is a feature": {"label": Y, "trip_distance": 10 * NOISE, "score": P},
    "a top class in another language": {
        "richtig": np.where(Y, "spam", "ham"),
        "vorhersage": np.where(HARD, "spam", "ham"),
        "konfidenz": SURE,
    },
    "BLEU beside a verdict": {"prediction": WORDS, "reference": WORDS[::-1], "bleu": 100 * P, "acceptable": Y},
    "a confidence in percent": {"true_label": Y, "predicted_label": HARD, "confidence": 100 * SURE},
    "outcomes beside the truth": {"y": Y, "p": P, "true_positive": Y & HARD, "false_positive": (1 - Y) & HARD},
    "a text called target": {"source": WORDS, "target": WORDS, "label": Y, "score": P},
    "a spread beside the mean": {"label": Y, "prob_mean": P, "prob_std": NOISE / 10},
    "a loss and nothing else": {"loss": 40 * P, "is_anomaly": Y},
    "a summary among the classes": {"label": Y, "class_0_prob": 1 - P, "class_1_prob": P, "max_prob": SURE},
    "KNIME, the positive first": {"Churn": Y, "P (Churn=1)": P, "P (Churn=0)": 1 - P, "Prediction (Churn)": HARD},
    "DataRobot": {"bad": Y, "bad_1_PREDICTION": P, "bad_0_PREDICTION": 1 - P, "bad_PREDICTION": HARD},
    "a probability in percent": {"label": Y, "probability": 100 * P},
    "a comparison in a name": {"label": Y, "prob": P, "age_gt_65": COIN},
    "ones and blanks": {"label": np.where(Y, 1, np.nan), "score": P},
    "crosses and blanks": {"fraud": np.where(Y, "x", ""), "score": P},
}


@pytest.mark.parametrize("trait", UNAIDED)
@pytest.mark.parametrize("step", [1, -1])
def test_the_right_pair_is_read_unaided_in_any_column_order(folder, trait, step):
    assert_reads_y_and_p(written(dict(list(UNAIDED[trait].items())[::step])))


ASKED = {
    "two unnamed columns": ({"gone": Y, "male": COIN, "score": P}, "male"),
    "a named truth at chance": ({"ticket_class": COIN + 1, "gone": Y, "score": P}, "ticket_class"),
    "a label that is the prediction": ({"label": HARD, "score": P, "gone": Y}, "label"),
    "a constant label": ({"label": 1, "score": P, "gone": Y}, "label"),
    "words predicted better": ({"gone": np.where(Y, "M", "B"), "smoker": COIN, "score": P}, "smoker"),
}


@pytest.mark.parametrize("trait", ASKED)
def test_doubt_is_a_question_that_offers_only_what_could_be_right(folder, trait):
    columns, rival = ASKED[trait]
    path = written(columns | {"alert": (P > 0.8) * 1, "city": np.array(["a", "b", "c"])[DAYS % 3], "fold": OTHER})
    with pytest.raises(AmbiguityError) as asked:
        cutline.load(path)
    assert (asked.value.option, set(asked.value.candidates)) == ("truth_column", {"gone", rival})
    assert_reads_y_and_p(path, truth_column="gone")


def test_a_pipelines_label_is_not_taken_for_the_truth_beside_another(folder):
    path = written({"label": np.where(HARD, "POS", "NEG"), "score": SURE, "mood": np.where(Y, "pos", "neg")})
    with pytest.raises(AmbiguityError, match="'mood' and 'label'"):
        cutline.load(path)
    assert_reads_y_and_p(path, truth_column="mood")


def test_an_ambiguous_truth_in_a_shuffled_second_file_raises_a_question(folder):
    ids = np.arange(ROWS) + 5
    truth = pd.DataFrame({"id": ids, "ticket_class": COIN, "gone": Y})[::-1]
    with pytest.raises(AmbiguityError, match="'gone' and 'ticket_class'"):
        cutline.load(written({"id": ids, "score": P}), written(truth, "truth.csv"))


def test_a_flawless_model_is_not_passed_over_for_a_feature(folder):
    feature = np.where(NOISE < 0.8, Y, COIN)
    with pytest.raises(AmbiguityError, match="poisonous"):
        cutline.load(written({"poisonous": Y, "bruises": feature, "score": 0.9 * Y + NOISE / 10}))


def test_a_truth_that_is_predicted_worse_is_never_swapped_in_silence(folder):
    weak = np.where(NOISE < 0.5, Y, COIN)
    assert result(written({"y_true": weak, "flag": Y, "score": P}))["reading"]["truth"] == "'y_true'"


def test_class_predictions_under_any_name_are_not_the_truth(folder):
    logits, classes = multiclass(ROWS)
    chances, names = softmax(logits, axis=1), np.array(NAMES)
    frame = pd.DataFrame(chances, columns=NAMES).assign(ennuste=names[chances.argmax(1)], tunne=names[classes])
    assert result(written(frame))["reading"]["truth"] == "'tunne'"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": DAYS % 3, "male": COIN, "score": P}, "3 classes.*scores were taken from 'score'.*from 'label'"),
        ({"target": NOISE, "male": COIN, "score": P}, "truth_above=.*from 'target'"),
        ({"label": np.where(DAYS[7] == DAYS, 2, Y), "male": Y | COIN, "score": P}, "3 classes.*from 'label'"),
        ({"label": Y, "score": np.where(np.arange(ROWS) == 7, -1, P)}, "-1 in row 8.*='logits'"),
        ({"prediction": WORDS, "reference": WORDS[::-1]}, "BLEU .sacrebleu.*ROUGE .rouge-score.*yes-or-no"),
        ({"hyp": WORDS, "ref": WORDS[::-1], "bleu": P}, "BLEU.*yes-or-no"),
    ],
)
def test_a_refusal_names_the_columns_and_a_remedy(folder, columns, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.load(written(columns))


@pytest.mark.parametrize(
    ("shape", "true_rows", "remedy"),
    [
        ((288,), 300, "last batch was dropped"),
        ((300,), 299, "header"),
        ((304,), 300, "devices padded"),
        ((300,), 120, "different splits"),
        ((4, 300), 300, "Transpose"),
        ((300, 4), 1200, "flattened"),
    ],
)
def test_rows_that_differ_get_the_remedy_that_fits(folder, shape, true_rows, remedy):
    np.savez("val.npz", probs=RNG.random(shape), labels=np.arange(true_rows) % 2)
    with pytest.raises(cutline.InputError, match=f"{remedy}.*'probs'.*'labels'") as refusal:
        cutline.load("val.npz")
    assert ("last batch was dropped" in str(refusal.value)) == (remedy == "last batch was dropped")


@pytest.mark.parametrize(
    "columns",
    [
        {"id": DAYS, "score": P},
        {"label": "", "male": COIN, "score": P},
        {"label": "", "cat": P, "dog": NOISE},
        {"alert": HARD, "score": P, "active": 1},
    ],
)
def test_a_file_with_no_truth_has_its_own_error(folder, columns):
    with pytest.raises(NoTruthError):
        cutline.load(written(columns))


@pytest.mark.slow
def test_random_scores_nearly_always_get_a_finding_and_a_fair_model_never(folder):
    def is_flagged(scores, truth):
        found = cutline.evaluate(cutline.Predictions(scores, truth)).to_dict()["findings"]
        return any(finding["code"] in ("no-better-than-chance", "inverted-scores") for finding in found)

    rng = np.random.default_rng(1)
    assert np.mean([is_flagged(rng.permutation(P), Y) for _ in range(100)]) >= 0.95
    assert not any(is_flagged(P[rows], Y[rows]) for rows in rng.integers(ROWS, size=(50, 60)))
    shuffled = findings(written({"score": P[::-1]}), written({"label": Y}, "truth.csv"))
    assert "joined by position" in shuffled["no-better-than-chance"]


def test_a_second_pair_that_goes_unused_is_named(folder):
    second = {"sarcasm_label": COIN, "sarcasm_score": (2 * NOISE + COIN) / 3}
    labels = {"true_a": Y, "true_b": OTHER, "prob_a": P, "prob_b": MORE_NOISE}
    assert "'sarcasm_score' and 'sarcasm_label'" in findings(written(labels | second))["unused-pair"]
    both = written({"y_true": Y, "prob": P} | second)
    assert result(both, column="sarcasm_score")["reading"]["truth"] == "'sarcasm_label'"
    assert "unused-pair" not in findings(written({"y_true": Y, "prob": P, "logit": logit(P), "label": Y}))


@pytest.mark.parametrize(
    ("name", "scores", "kind", "cut"),
    [
        ("cosine_similarity", 2 * P - 1, "raw", 0.387),
        ("cos_sim", P, "raw", 0.387),
        ("score", 1.2 * P - 0.2, "raw", 0.387),
        ("score", 100 * P, "raw", 0.387),
        ("log_prob", np.log(P), "logprobs", np.log(0.387)),
        ("score", np.log(P), "logprobs", np.log(0.387)),
        ("score", logit(P), "logits", logit(0.387)),
        ("logit", 2 * P - 1, "logits", logit(0.387)),
    ],
)
def test_a_threshold_is_in_the_units_that_the_scores_have(folder, name, scores, kind, cut):
    predictions = cutline.load(written({"label": Y, name: scores}))
    (label,) = cutline.evaluate(predictions, 0.387).to_dict()["labels"]
    assert (predictions.kind, label["tp"] + label["fp"]) == (kind, (scores > cut).sum())


@pytest.mark.parametrize(
    ("name", "lower", "options"),
    [
        ("l2_distance", True, {}),
        ("p_value", True, {}),
        ("mahalanobis", False, {}),
        ("score", True, {"lower_is_positive": True}),
    ],
)
def test_a_distances_direction_follows_the_truth(folder, name, lower, options):
    scores = 9 * (1 - P if lower else P)
    path = written({"label": Y, name: scores})
    assert_reads_y_and_p(path, **options)
    (label,) = cutline.evaluate(cutline.load(path, **options), 4).to_dict()["labels"]
    assert label["tp"] + label["fp"] == (scores < 4 if lower else scores > 4).sum()


@pytest.mark.parametrize(
    "files", [("genuine.txt", "impostor.txt"), ("non_member.csv", "member.csv"), ("neg/scores.txt", "pos/scores.txt")]
)
def test_positives_in_one_file_and_negatives_in_another(folder, files):
    for name in files:
        Path(name).parent.mkdir(exist_ok=True)
        np.savetxt(name, P[name.startswith(("genuine", "member", "pos")) == Y])
    assert_reads_y_and_p(*files)


def test_files_of_two_classes_with_neutral_names_raise_a_question(folder):
    files = [written({"id": np.flatnonzero(side == Y), "score": P[side == Y]}, f"{'ab'[side]}.csv") for side in (0, 1)]
    with pytest.raises(AmbiguityError, match=r"a.csv.*b.csv.*positive="):
        cutline.load(*files)
    assert_reads_y_and_p(*files, positive="b.csv")


def test_headerless_trials_stay_one_binary_task(folder):
    pairs = np.divmod(RNG.choice(900, ROWS, replace=False), 30)
    keys = pd.DataFrame({"a": [f"spk{n}" for n in pairs[0]], "b": [f"utt{n}" for n in pairs[1]]})
    keys.assign(score=P).to_csv("scores", sep=" ", header=False, index=False)
    keys.assign(truth=np.where(Y, "target", "nontarget"))[::-1].to_csv("trials", sep=" ", header=False, index=False)
    assert_reads_y_and_p("scores", "trials")


def test_a_solution_file_may_have_the_submissions_column_names(folder):
    for name in ("pKd", "prediction", "probability"):
        ids = [f"c{row}" for row in range(ROWS)]
        truth = pd.DataFrame({"compound": ids, name: Y * 1.0})[::-1]
        assert_reads_y_and_p(written({"compound": ids, name: P}), written(truth, "truth.csv"))


@pytest.mark.parametrize(
    ("values", "options", "support", "negatives"),
    [
        ([1, np.nan], {}, 150, 150),
        ([1, np.nan], {"blank": "unknown"}, 150, 0),
        ([1, 0, np.nan], {}, 100, 100),
        ([1, 0, np.nan], {"blank": "no"}, 100, 200),
        ([1, -1, np.nan], {"blank": "no"}, 100, 100),
        (["yes", ""], {}, 150, 150),
    ],
)
def test_what_a_blank_means(folder, values, options, support, negatives):
    truth = np.resize(values, ROWS)
    path = written({"true_a": truth, "true_b": truth[::-1], "prob_a": P, "prob_b": NOISE})
    for label in result(path, **options)["labels"]:
        assert (label["support"], label["fp"] + label["tn"]) == (support, negatives)


def test_a_blank_class_cannot_mean_no(folder):
    logits, classes = multiclass(ROWS)
    frame = pd.DataFrame(logits, columns=NAMES).assign(label=np.array([*NAMES[:3], ""])[classes])
    with pytest.raises(cutline.InputError, match=r"blank='no'"):
        cutline.load(written(frame), blank="no")


def test_a_sample_with_only_ones_so_far_leaves_its_blanks_unknown(folder):
    ones = np.where(Y & COIN, 1, np.nan)
    columns = {"row": DAYS, "a": P, "b": NOISE, "cutline_weight": 1 + NOISE, "true_a": ones, "true_b": np.nan}
    dataset = cutline.load(written(columns))._dataset
    assert (dataset.names, list(dataset.columns)) == (("a", "b"), ["row", "cutline_weight"])
    assert [(truth == 0).sum() for truth in dataset.truth] == [0, 0] and (dataset.truth == 1).sum() == (Y & COIN).sum()


def test_a_header_that_lost_a_name_is_refused_but_rs_row_names_are_read(folder):
    rows = [f"{truth},{score}\n" for truth, score in zip(Y, P, strict=True)]
    Path("lost.csv").write_text("patient,labelscore\n" + "".join(f"p{index},{row}" for index, row in enumerate(rows)))
    with pytest.raises(cutline.InputError):
        cutline.load("lost.csv")
    Path("lost.csv").write_text(
        "patient,agelabel,score\n" + "".join(f"p{index},40,{row}" for index, row in enumerate(rows))
    )
    with pytest.raises(cutline.InputError, match=r"3 names.*4 cells"):
        cutline.load("lost.csv")
    Path("r.csv").write_text('"label","score"\n' + "".join(f'"{3 * index}",{row}' for index, row in enumerate(rows)))
    assert counts_of(cutline.evaluate(cutline.load("r.csv"))) == counts_of(cutline.evaluate(cutline.Predictions(P, Y)))


def test_weak_logits_stay_logits_with_a_warning_and_a_rounding_error_is_tolerated(folder):
    assert result(path := written({"label": Y, "score": 1.6 * P - 0.8}))["score_kind"] == "logits"
    assert "scores-are option to 'raw'" in findings(path)["scores-not-logits"]
    assert result(written({"label": Y, "score": np.append(P[1:], 1.0000001)}))["score_kind"] == "probabilities"


def test_a_weak_model_with_related_labels_is_not_called_misaligned():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        causes = rng.normal(size=(3000, 2)) @ rng.normal(size=(2, 12))
        truth = 1.5 * causes + rng.normal(size=causes.shape) > rng.uniform(1, 6, 12)
        scores = causes * rng.uniform(0, 1, 12) ** 2 + 0.7 * rng.normal(size=causes.shape) - 1
        assert "columns-misaligned" not in str(
            cutline.evaluate(cutline.Predictions(scores, truth)).to_dict()["findings"]
        )


@pytest.mark.parametrize(
    "header",
    [
        "n,true_a,true_bprob_a,prob_b",
        "n,true_a,true,b,prob_a,prob_b",
        "n,a_true,b_truea_prob,b_prob",
        "n,true_a true_b prob_a,prob_b",
    ],
)
def test_a_header_that_does_not_fit_its_rows_is_never_shifted_or_skipped(folder, header):
    rows = pd.DataFrame({"a": Y, "b": COIN, "c": P, "d": NOISE}).to_csv(header=False)
    Path("val.csv").write_text(f"{header}\n{rows}")
    with pytest.raises(cutline.InputError, match="the rows have 5 cells"):
        cutline.load("val.csv")


def test_two_classes_as_whole_numbers_or_as_two_arrays(folder):
    for name, side in (("genuine.txt", 1), ("impostor.txt", 0)):
        np.savetxt(name, 10_000 * P[side == Y], "%.0f")
    assert_reads_y_and_p("impostor.txt", "genuine.txt")
    np.savez("both.npz", neg_scores=P[Y == 0], pos_scores=P[Y == 1])
    assert_reads_y_and_p("both.npz")


@pytest.mark.parametrize("score", [P, SURE])
def test_a_predicted_label_with_its_confidence_or_with_the_positive_score(folder, score):
    predicted = [{"label": label, "score": value} for label, value in zip(HARD.tolist(), score.tolist(), strict=True)]
    pd.DataFrame({"gold": Y, "pred": predicted}).to_json("val.jsonl", orient="records", lines=True)
    assert_reads_y_and_p("val.jsonl")


@pytest.mark.parametrize("names", [("label", "score"), ("Class", "confidence")])
@pytest.mark.slow
def test_a_pipelines_confidence_is_read_alike_with_truth_and_without(cli, names):
    predicted = dict(zip(names, (np.where(HARD, "LABEL_1", "LABEL_0"), SURE), strict=True))
    with pytest.raises(AmbiguityError, match="human"):
        cutline.load(path := written({"human": Y} | predicted))
    assert_reads_y_and_p(path, truth_column="human")
    chosen = cutline.tune(cutline.load(path, truth_column="human"))
    chosen.save("t.json")
    assert cli("apply", written(predicted, "new.csv"), "--thresholds", "t.json", "--out", "o.npy").status == 0
    np.testing.assert_array_equal(np.load("o.npy"), chosen.apply(P))


@pytest.mark.parametrize(
    "columns",
    [
        {"label": Y, "prob": P, "gold_member": COIN},
        {"y": Y, "prob": P, "is_true_positive": Y & HARD},
        {"human": Y, "score": P, "gpt4_label": np.where(NOISE < 0.9, Y, COIN)},
        {"died": Y, "prob": P, "target": HARD},
        {"label": Y, "xgb": P, "apache_score": DAYS % 9 + 2 * Y},
    ],
)
def test_part_of_a_name_never_decides_without_a_question(folder, columns):
    with pytest.raises(AmbiguityError):
        cutline.load(written(columns))


def test_a_label_that_is_the_decision_and_rows_of_several_runs_are_findings(folder):
    assert "model's own output" in findings(written({"label": HARD, "prob": P}))["truth-assumed"]
    runs = {"epoch": np.arange(ROWS) % 2, "id": np.arange(ROWS) // 2, "y": Y, "p": P}
    assert "'epoch'" in findings(written(runs))["rows-pooled"]
    np.savez("splits.npz", val_probs=P, val_labels=Y, test_probs=NOISE, test_labels=COIN)
    with pytest.raises(AmbiguityError, match="val_probs"):
        cutline.load("splits.npz")


def test_scores_sorted_within_each_row_are_refused(folder):
    logits, classes = multiclass(ROWS)
    with pytest.raises(cutline.InputError, match="best first"):
        cutline.load(written(pd.DataFrame(-np.sort(-logits)).add_prefix("logit_").assign(label=classes)))


def test_a_label_whose_score_column_is_missing_is_reported_even_if_only_one_label_remains(folder):
    columns = {"true_joy": Y, "true_fear": COIN, "prob_joy": P}
    assert_reads_y_and_p(written(columns))
    assert "'fear'" in findings("val.csv")["labels-left-out"]
    assert "labels-left-out" not in findings("val.csv", truth_column="true_joy")
    assert "labels-left-out" not in findings(written(columns | {"prob_fear": NOISE}), column="prob_joy")
