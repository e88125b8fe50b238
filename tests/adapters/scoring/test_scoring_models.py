"""`cutline score` gives the logits of a plain forward pass, in a file that the other commands read."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import cutline
from cutline import progress
from cutline.adapters.scoring import loading
from cutline.api.predictions import dataset_of
from tiny_classifiers import MAX_LENGTH, SIZES, bert, one_by_one, saved, texts, tokenizer

pytestmark = pytest.mark.slow

PETS, TEXTS = ("dog", "cat", "bird"), texts(12)
LONG = "very good " * 40
PETS_FRAME = pd.DataFrame({"text": TEXTS, "label": PETS * 4})


def logits_of(predictions):
    return dataset_of(predictions, needs_truth=False).given.values.T


def edit_config(folder, **changes):
    path = Path(folder, "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_command_and_the_function_give_the_same_predictions(model, cli):
    frame = PETS_FRAME.assign(text=[LONG + "é", *TEXTS[1:]], id=[f"{row:03}" for row in range(12)], task="a", size=0.5)
    frame.assign(format="a", shape=1, data=2).to_csv("val.csv", index=False)  # as a scipy.sparse file names its arrays
    run = cli("score", model(PETS), "val.csv", "--out", "val.npz", "--batch-size", 5)
    assert run.status == 0 and "truncated: 1" in run.out and "Truncated to the model's 16 tokens: 1 of 12" in run.err
    with pytest.warns(UserWarning, match="1 of 12 texts"):
        returned = cutline.score(model(PETS), "val.csv", batch_size=5)
    for val in cutline.load("val.npz"), returned:
        np.testing.assert_allclose(logits_of(val), one_by_one(model(PETS), frame.text, truncation=True), atol=1e-4)
        for saved_as, name in {"text": "text", "id": "id", "task (2)": "task", "size": "size"}.items():
            assert val.column(saved_as).tolist() == frame[name].tolist()
    assert cutline.evaluate(returned).to_dict()["labels"] == cli("evaluate", "val.npz", "--json").json["labels"]


@pytest.mark.filterwarnings("ignore:Truncated")
def test_one_long_text_does_not_widen_every_row(model, cli):
    pd.DataFrame({"text": ["good " * 4000, *["bad"] * 99]}).to_csv("new.csv", index=False)
    assert cli("score", model(PETS), "new.csv", "--out", "new.npz").status == 0
    assert Path("new.npz").stat().st_size < 2 * Path("new.csv").stat().st_size


@pytest.mark.parametrize(
    ("labels", "options", "truth"),
    [
        (("ham", "spam"), {}, ["ham", "spam"] * 6),
        (PETS, {}, PETS * 4),
        (PETS, {"problem_type": "multi_label_classification"}, ["dog|cat", "bird", "cat"] * 4),
        (("spam",), {}, [0, 1] * 6),
    ],
)
def test_scores_alone_are_decided_as_the_pipelines_are(model, cli, labels, options, truth):
    folder = model(labels, **options)
    chosen = cutline.tune(cutline.score(folder, PETS_FRAME.assign(label=truth)), "fixed:0.4")
    chosen.save("thresholds.json")
    PETS_FRAME[["text"]].to_csv("new.csv", index=False)
    assert "truth: none" in cli("score", folder, "new.csv", "--out", "new.npz").out
    for command in ("apply", "--out", "flags.csv"), ("sample", "--rows", 10, "--out", "sample.csv"), ("check",):
        assert cli(*command, "new.npz", "--thresholds", "thresholds.json").status == 0
    served = chosen.labels_for(transformers.pipeline("text-classification", folder)(TEXTS, top_k=None))
    flags = pd.read_csv("flags.csv")
    assert [[name for name in chosen.names if flags[name][row]] for row in range(12)] == served and any(served)


def test_batches_hold_texts_of_similar_length_and_report_progress(model, monkeypatch):
    shapes, shares, load = [], [], loading.load_model

    def watched(*arguments):
        loaded = load(*arguments)
        loaded.register_forward_pre_hook(lambda _, __, given: shapes.append(given["input_ids"].shape), with_kwargs=True)
        return loaded

    monkeypatch.setattr(loading, "load_model", watched)
    with progress.listening(lambda what, share: shares.append(share) if what == "Scoring 6 texts" else None):
        cutline.score(model(PETS), pd.DataFrame({"text": ["good", "very very good"] * 3}), batch_size=2)
    assert shapes == [(2, 5), (1, 5), (2, 3), (1, 3)] and shares == [0, 10 / 24, 15 / 24, 21 / 24, 1]


def test_pairs_are_given_in_the_order_that_they_are_named(model):
    frame = pd.DataFrame({"second": ["good", "bad film", ""], "first": ["plot", "very", "film"]})
    with pytest.warns(UserWarning, match="'second' is empty in 1 row"):
        val = cutline.score(model(PETS), frame, text=["first", "second"])
    expected = one_by_one(model(PETS), [[text] for text in frame["first"]], [[text] for text in frame["second"]])
    np.testing.assert_allclose(logits_of(val), expected, atol=1e-4)


def gpt(**options):
    config = transformers.GPT2Config(vocab_size=20, n_embd=8, n_layer=1, n_head=1, n_positions=MAX_LENGTH, **options)
    config.initializer_range, config.bos_token_id, config.eos_token_id = 1.0, 2, 3
    return transformers.GPT2ForSequenceClassification(config)


def roberta():
    return transformers.RobertaForSequenceClassification(transformers.RobertaConfig(pad_token_id=0, **SIZES))


@pytest.mark.parametrize(
    ("make", "options", "limit"),
    [
        (lambda: bert(2), {"padding_side": "left"}, MAX_LENGTH),
        (gpt, {"pad_token": None}, MAX_LENGTH),
        (lambda: gpt(pad_token_id=4), {}, MAX_LENGTH),
        (lambda: gpt(pad_token_id=0), {}, MAX_LENGTH),
        (roberta, {}, MAX_LENGTH - 1),
    ],
    ids=["left padding", "no pad token", "two pad tokens", "decoder", "positions after the padding"],
)
def test_an_unusual_tokenizer_with_no_maximum_length_changes_no_logit(tmp_path, make, options, limit):
    folder, given = saved(tmp_path, make(), tokenizer(**options)), [LONG, *TEXTS]
    with pytest.warns(UserWarning, match=f"model's {limit} tokens: 1 of 13"):
        val = cutline.score(folder, pd.DataFrame({"text": given}))
    np.testing.assert_allclose(logits_of(val), one_by_one(folder, given, truncation=True, max_length=limit), atol=1e-4)


def test_half_precision_is_recorded(tmp_path):
    folder = saved(tmp_path, bert(PETS).to(torch.bfloat16))
    assert dataset_of(cutline.score(folder, PETS_FRAME)).given.precision == "bfloat16"


def test_weights_in_shards_are_read(tmp_path, model):
    bert(PETS).save_pretrained(tmp_path, max_shard_size="1KB"), tokenizer().save_pretrained(tmp_path)
    assert not (tmp_path / "model.safetensors").exists()
    np.testing.assert_allclose(
        logits_of(cutline.score(tmp_path, PETS_FRAME)), one_by_one(model(PETS), TEXTS), atol=1e-4
    )


def with_pickled_weights(folder):
    torch.save(bert(PETS).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def with_pickled_shards(folder):
    with_pickled_weights(folder)
    index = {"metadata": {}, "weight_map": dict.fromkeys(bert(PETS).state_dict(), "pytorch_model.bin")}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def with_own_code(folder, **changes):
    (folder / "own.py").write_text("open('ran', 'w')")
    edit_config(folder, **changes)


def without_a_head(folder):
    bert(PETS, transformers.BertModel).save_pretrained(folder)
    edit_config(folder, architectures=None)


def with_nan_weights(folder):
    broken = bert(PETS)
    torch.nn.init.constant_(broken.classifier.bias, torch.nan)
    broken.save_pretrained(folder)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (with_pickled_weights, "no weights in safetensors"),
        (with_pickled_shards, "no weights in safetensors"),
        (lambda folder: with_own_code(folder, model_type="own", auto_map={"AutoConfig": "own.Own"}), "own code"),
        (lambda folder: with_own_code(folder, auto_map={"AutoModelForSequenceClassification": "own.Own"}), "own code"),
        (lambda folder: edit_config(folder, architectures=["MyTagger"]), "'MyTagger', needs its own code"),
        (lambda folder: edit_config(folder, architectures=["BertForMaskedLM"]), "no trained head"),
        (without_a_head, "lack 'classifier.bias' and 'classifier.weight', so those would be random"),
        (lambda folder: edit_config(folder, problem_type="regression"), "regression"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "adapter_config.json").write_text("{}"), "merge_and_unload"),
        (lambda folder: (folder / "model.safetensors").write_text("cut off"), "weights cannot be loaded"),
        (with_nan_weights, "NaN or an infinite logit for row 1"),
    ],
)
def test_a_model_that_is_unsafe_or_incomplete_is_refused_and_nothing_is_written(folder, cli, spoil, message):
    saved(folder / "model", bert(PETS))
    spoil(folder / "model")
    PETS_FRAME.to_csv("val.csv", index=False)
    run = cli("score", "model", "val.csv", "--out", "val.npz")
    assert run.status == 2 and message in run.err
    assert sorted(path.name for path in folder.iterdir()) == ["model", "val.csv"]


@pytest.mark.parametrize(
    ("out", "message"),
    [("val.csv", "also an input"), ("scores.csv", "NPZ file"), ("val.csv/val.npz", "cannot be written")],
)
def test_a_bad_output_is_refused_before_the_weights_are_loaded(model, cli, monkeypatch, out, message):
    monkeypatch.delattr(loading, "load_model")
    PETS_FRAME.to_csv("val.csv", index=False)
    run = cli("score", model(PETS), "val.csv", "--out", out)
    assert run.status == 2 and message in run.err


@pytest.mark.parametrize(("given", "message"), [("./nowhere", "no such folder"), (object(), "save_pretrained")])
def test_a_model_is_a_folder_or_a_name(given, message):
    with pytest.raises(cutline.InputError, match=message):
        cutline.score(given, PETS_FRAME)


def test_a_batch_that_does_not_fit_names_the_option(model, monkeypatch):
    def forward(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(transformers.BertForSequenceClassification, "forward", forward)
    with pytest.raises(cutline.InputError, match=r"a batch of \d+ texts? .* smaller batch_size="):
        cutline.score(model(PETS), PETS_FRAME)


def test_without_transformers_the_name_imports_and_its_use_names_the_extra():
    script = """
import sys
import pandas
from cutline import score
assert not {"torch", "transformers"} & set(sys.modules)
sys.modules["torch"] = sys.modules["transformers"] = None
score("model", pandas.DataFrame({"text": ["good"]}))
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert error.strip().endswith('pip install ".[transformers]"')
