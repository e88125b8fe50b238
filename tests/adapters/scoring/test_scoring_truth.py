"""`cutline.score` matches the truth to the model's outputs, or says what it assumed, or refuses before it runs."""

import json
import warnings

import datasets
import numpy as np
import pandas as pd
import pytest

import cutline
from cutline.adapters.scoring import loading
from cutline.api.predictions import dataset_of
from tiny_classifiers import texts

pytestmark = pytest.mark.slow

PETS, MOODS, MULTI = ("dog", "cat", "bird"), ("joy", "fear", "anger"), {"problem_type": "multi_label_classification"}
TEXTS = texts(6)
MATRIX = [[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0], [0, 0, 1]]
LISTS = [[mood for mood, is_true in zip(MOODS, row, strict=True) if is_true] for row in MATRIX]
BY_MOOD = {mood: [row[place] for row in MATRIX] for place, mood in reversed(list(enumerate(MOODS)))}
CLASSES = np.eye(3, dtype=int)[[1, 0, 2] * 2].tolist()  # cat, dog, bird


def scored(folder, data, **options):
    """The predictions, their truth as rows x labels, and all the warnings in one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        val = cutline.score(
            folder, pd.DataFrame({"text": TEXTS, **data}) if isinstance(data, dict) else data, **options
        )
    said = " ".join(str(warning.message) for warning in caught if warning.category is UserWarning)
    return val, np.asarray(dataset_of(val, needs_truth=False).truth).T.tolist(), said


@pytest.mark.parametrize(
    "data",
    [
        {"label": ["cat", "dog", "bird"] * 2},
        {"label": ["CAT", "Dog", "bird"] * 2},
        {"animal": ["cat", "dog", "bird"] * 2, "prediction": ["dog"] * 3 + ["cat"] * 3},
        {"label": [1, 0, 2] * 2, "label_text": ["cat", "dog", "bird"] * 2},
        {"cat": [1, 0, 0] * 2, "bird": [0, 0, 1] * 2, "dog": [0, 1, 0] * 2},
    ],
)
def test_classes_match_by_name_without_a_warning(model, data):
    val, truth, said = scored(model(PETS), data)
    assert (val.task, val.names, truth, said) == ("multiclass", PETS, CLASSES, "")


@pytest.mark.parametrize(
    "data",
    [
        BY_MOOD,
        {f"true_{mood}": values for mood, values in BY_MOOD.items()} | {"pred_joy": [0, 1] * 3},
        {mood.upper(): ["yes" if value else "no" for value in values] for mood, values in BY_MOOD.items()},
        {"labels": LISTS},
        {"labels": ["|".join(row) for row in LISTS]},
        {"labels": [dict(zip(MOODS, row, strict=True)) for row in MATRIX]},
    ],
)
def test_label_sets_match_by_name_without_a_warning(model, data):
    val, truth, said = scored(model(MOODS, **MULTI), data)
    assert (val.task, val.names, truth, said) == ("multilabel", MOODS, MATRIX, "")


@pytest.mark.parametrize(
    ("labels", "data", "expected", "warning"),
    [
        (PETS, {"label": [1, 0, 2] * 2}, CLASSES, "0 means 'dog', 1 means 'cat', 2 means 'bird'"),
        (PETS, {"label": [2, 1, 3] * 2}, CLASSES, "1 means 'dog', 2 means 'cat', 3 means 'bird'"),
        (("POSITIVE", "NEGATIVE"), {"label": [0, 1] * 3}, [[1], [0]] * 3, "0 means 'POSITIVE'"),
        (("POSITIVE", "NEGATIVE"), {"label": ["neg", "pos"] * 3}, [[0], [1]] * 3, "pos means 'POSITIVE'"),
        (MOODS, {"labels": MATRIX}, MATRIX, "position 0 means 'joy'"),
        (MOODS, {"labels": [np.flatnonzero(row).tolist() for row in MATRIX]}, MATRIX, "position 1 means 'fear'"),
        (3, dict(reversed(BY_MOOD.items())), MATRIX, "have no names, are 'joy', 'fear' and 'anger', in this order"),
        (MOODS, {"joy": BY_MOOD["joy"], "fear": BY_MOOD["fear"]}, [[*row[:2], -1] for row in MATRIX], "of 'anger'"),
        (PETS, {"label": ["cat", "dog", "fish"] * 2}, [[0, 1, 0], [1, 0, 0], [0, 0, 0]] * 2, "no score for 'fish'"),
    ],
)
def test_what_is_not_matched_by_name_is_told(model, labels, data, expected, warning):
    _, truth, said = scored(model(labels), data)
    assert truth == expected and warning in said


@pytest.mark.parametrize(
    ("labels", "data", "name", "expected"),
    [
        (("safe", "jailbreak"), {"label": ["jailbreak", "safe", None] * 2}, "jailbreak", [1, 0, -1]),
        (("toxic", "not_toxic"), {"label": ["toxic", "not_toxic", "toxic"] * 2}, "toxic", [1, 0, 1]),
        (("spam", "ham"), {"is_spam": [1, 0, 0] * 2}, "ham", [0, 1, 1]),
        (("1", "0"), {"label": [1, 0, 0] * 2}, "1", [1, 0, 0]),
        (2, {"label": [1, 0, -1] * 2}, "LABEL_1", [1, 0, -1]),
        (("spam",), {"label": ["spam", "ham", "ham"] * 2}, "spam", [1, 0, 0]),
        (("ham",), {"label": ["spam", "ham", "ham"] * 2}, "ham", [0, 1, 1]),
        (1, {"label": [True, False, False] * 2}, "LABEL_0", [1, 0, 0]),
    ],
)
def test_a_binary_truth_is_for_the_class_that_is_named(model, labels, data, name, expected):
    val, truth, said = scored(model(labels), data)
    assert (val.task, val.names, truth, said) == ("binary", (name,), [[value] for value in expected * 2], "")


def test_names_that_are_numbers_are_not_positions(model):
    _, truth, said = scored(model(("1", "2", "3")), {"label": [2, 1, 2] * 2})
    assert (truth, said) == ([[0, 1, 0], [1, 0, 0], [0, 1, 0]] * 2, "")


def pets_in_another_order():
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["bird", "cat", "dog"])}
    features["source"] = datasets.ClassLabel(names=["web", "mail"])
    rows = {"text": TEXTS, "label": [1, 2, 0] * 2, "source": [0, 1] * 3}
    return datasets.Dataset.from_dict(rows, datasets.Features(features))


@pytest.mark.parametrize("form", ["memory", "folder", "parquet"])
def test_a_class_label_in_another_order_matches_by_name(model, folder, form):
    data = pets_in_another_order()
    data.save_to_disk("folder"), data.to_parquet("parquet")
    val, truth, said = scored(model(PETS), data if form == "memory" else form)
    assert (truth, said, val.column("source").tolist()) == (CLASSES, "", ["web", "mail"] * 3)


def test_the_names_in_a_json_file_say_what_its_numbers_mean(model, folder):
    (folder / "val.json").write_text(json.dumps({"text": TEXTS, "label": [1, 2, 0] * 2, "names": sorted(PETS)}))
    assert scored(model(PETS), "val.json")[1:] == (CLASSES, "")


def test_unnamed_outputs_take_the_names_of_a_class_label(model):
    val, truth, said = scored(model(3), pets_in_another_order())
    assert val.names == ("bird", "cat", "dog") and truth[0] == [0, 1, 0] and "in this order" in said


def test_a_dataset_with_splits_asks_for_one(model, folder):
    data = pets_in_another_order()
    datasets.DatasetDict(train=data, validation=data.select([0, 1, 2])).save_to_disk("pets")
    with pytest.raises(cutline.InputError, match=r"'train' and 'validation'\. Choose one with sheet="):
        cutline.score(model(PETS), "pets")
    assert scored(model(PETS), "pets", sheet="validation")[1] == CLASSES[:3]


def test_a_heading_that_is_not_recognized_is_not_scored_as_a_text(model, folder):
    (folder / "new.csv").write_text("\n".join(["review", *TEXTS]))
    with pytest.raises(cutline.InputError, match=r"no header was recognized.*text='column 1'"):
        cutline.score(model(PETS), "new.csv")


def test_multi_label_truth_warns_of_the_pipelines_softmax(model):
    val, _, said = scored(model(MOODS), BY_MOOD)
    assert val.task == "multilabel" and "pipeline applies a softmax" in said


def test_a_multi_label_model_stays_so_with_one_class_a_row(model):
    val, truth, said = scored(model(PETS, **MULTI), {"label": ["cat", "dog", "bird"] * 2})
    assert (val.task, truth, said) == ("multilabel", CLASSES, "")


@pytest.mark.parametrize(
    ("data", "options", "warning"),
    [
        ({"id": list("abcdef")}, {}, ""),
        ({"label": ["cat", "dog"] * 3}, {"truth_column": "none"}, ""),
        ({"label": [-1] * 6}, {}, "blank or unknown in every row"),
        ({"label": [None] * 6}, {}, "blank or unknown in every row"),
        ({"site": ["a", "b"] * 3}, {}, "No truth was found among 'site'"),
    ],
)
def test_without_truth_the_scores_cannot_be_evaluated(model, data, options, warning):
    val, _, said = scored(model(PETS), data, **options)
    assert val.task == "multiclass" and warning in said and bool(said) == bool(warning)
    with pytest.raises(cutline.InputError, match="have no truth"):
        cutline.evaluate(val)


@pytest.mark.parametrize(
    ("labels", "data", "options", "message"),
    [
        (3, {"label": ["cat", "dog", "bird"] * 2}, {}, "calls its outputs 'LABEL_0'.*set id2label"),
        (1, {"label": ["spam", "ham"] * 3}, {}, "calls its outputs 'LABEL_0'"),
        (PETS, {"label": ["a", "b", "c"] * 2}, {}, "labels such as 'a'"),
        (
            PETS,
            {"label": [0, 1, 7] * 2},
            {},
            r"row 3 has class 7.* from 0\. To save the scores alone, set truth_column=",
        ),
        (("ham", "spam"), {"label": ["ham", "spam", "eggs"] * 2}, {}, "has 3 classes"),
        (("ham", "spam"), {"label": [0.1, 0.5, 0.9] * 2}, {}, "fraction"),
        (MOODS, {"labels": [[0, 1], [5], []] * 2}, {}, "lists the label 5"),
        (
            PETS,
            {"label": ["cat"] * 6, "gold": ["dog"] * 6},
            {},
            "'label', 'gold' and 'none'. Choose one with truth_col",
        ),
        (2, {"is_spam": [0, 1] * 3}, {}, "'is_spam' and 'none'"),
        (PETS, {"label": ["cat"] * 6}, {"truth_column": "animal"}, "no column 'animal'"),
        (PETS, {"text_pair": TEXTS}, {}, "'text' and 'text_pair'. Choose one with text="),
        (PETS, {"text": [""] * 6, "day": ["2024-01-05"] * 6}, {}, "no column clearly holds the texts"),
        (PETS, {"size": range(6)}, {"text": "size"}, "does not hold texts"),
        (PETS, {}, {"text": ["text"] * 3}, "one text or a pair"),
        (PETS, {}, {"batch_size": 0}, "batch_size= takes a whole number"),
        (PETS, {}, {"device": "abacus"}, "cannot use the device 'abacus'"),
        (PETS, {}, {"sheet": "test"}, "no sheets or splits"),
    ],
)
def test_bad_data_is_refused_before_the_weights_are_loaded(model, monkeypatch, labels, data, options, message):
    monkeypatch.delattr(loading, "load_model")
    with pytest.raises(cutline.InputError, match=message):
        scored(model(labels), data, **options)


def test_a_cell_with_a_label_that_the_model_lacks_keeps_its_other_labels(model):
    _, truth, said = scored(model(MOODS, **MULTI), {"labels": ["joy", "fear", "anger", "joy|neutral", "joy", "fear"]})
    assert truth[3] == [1, 0, 0] and "'neutral'" in said


def test_one_soft_value_in_a_labels_column_is_refused(model):
    with pytest.raises(cutline.InputError, match=r"'joy' holds '0\.7'"):
        scored(model(MOODS, **MULTI), BY_MOOD | {"joy": [1, 0, 0.7, 0, 1, 0]})


@pytest.mark.parametrize("rows", [6, 1000])
def test_a_stray_quote_in_a_tsv_swallows_no_rows(model, folder, rows):
    lines = [f"good film number {row}" for row in range(rows)]
    lines[1], lines[-2] = '"good film, he said', 'a 5" film was in it'
    (folder / "val.tsv").write_text("text\tlabel\n" + "".join(f"{line}\tcat\n" for line in lines))
    assert scored(model(PETS), "val.tsv")[0].column("text").tolist() == lines
