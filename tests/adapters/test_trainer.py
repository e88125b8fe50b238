import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score, precision_recall_fscore_support

import cutline
from made import NAMES, multiclass, multilabel


def test_onehot_gives_a_tensor_for_a_tensor():
    logits = torch.tensor([[-1.0, 0.0, 2.0]], dtype=torch.bfloat16, requires_grad=True)
    assert torch.equal(cutline.logits_to_onehot(logits), torch.tensor([[0, 0, 1]]))
    assert cutline.logits_to_onehot([[-1.0, 0.0, 2.0]], [0.2, 0.4, 0.9]).tolist() == [[1, 1, 0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: cutline.logits_to_onehot([[np.nan, 1.0]]),
        lambda: cutline.logits_to_onehot([[0.0, 1.0]], [0.5] * 3),
        lambda: cutline.macro_f1_score([[0, 1]], [[0.2, 0.7]]),
        lambda: cutline.micro_f1_score([[0, 1]], [[0, 1, 1]]),
    ],
)
def test_helpers_refuse_bad_input(call):
    with pytest.raises(cutline.InputError):
        call()


def test_f1_of_class_vectors_equals_sklearn():
    logits, classes = multiclass()
    for function, mean in ((cutline.macro_f1_score, "macro"), (cutline.micro_f1_score, "micro")):
        assert function(torch.tensor(classes), logits.argmax(1)) == pytest.approx(
            f1_score(classes, logits.argmax(1), average=mean)
        )


# These tests import transformers themselves, because it cannot be imported beside the oldest supported safetensors.
@pytest.mark.end_to_end
def test_compute_metrics_works_inside_a_trainer(tmp_path):
    import transformers

    from tiny_tagger import TINY

    torch.manual_seed(0)
    model = transformers.RobertaForSequenceClassification(transformers.RobertaConfig(num_labels=4, **TINY))
    rows = [{"input_ids": torch.randint(3, 20, (6,)), "labels": torch.randint(2, (4,)).float()} for _ in range(40)]
    arguments = transformers.TrainingArguments(tmp_path, max_steps=3, report_to=[], use_cpu=True, save_strategy="no")
    trainer = transformers.Trainer(
        model, arguments, train_dataset=rows, compute_metrics=cutline.compute_metrics(names=NAMES)
    )
    trainer.train()
    output = trainer.predict(rows)
    wanted = f1_score(output.label_ids, output.predictions > 0, average=None, zero_division=0)
    assert output.metrics["test_macro_f1"] == pytest.approx(wanted.mean())
    assert [output.metrics[f"test_f1_{name}"] for name in NAMES] == pytest.approx(wanted)

    np.savez(tmp_path / "out.npz", predictions=output.predictions, label_ids=output.label_ids)
    assert cutline.evaluate(
        cutline.load(tmp_path / "out.npz", scores_are="logits")
    ).per_label.f1.tolist() == pytest.approx(wanted)


@pytest.mark.parametrize("rows", [1, 3, 300])
def test_a_two_logit_head_has_scikit_learns_averages(rows):
    logits, classes = multiclass(rows, labels=2)
    got = cutline.compute_metrics({0: "ham", 1: "spam"})((logits, classes))
    for mean, prefix in {"macro": "macro_", "micro": "micro_", "weighted": "weighted_", "binary": ""}.items():
        wanted = precision_recall_fscore_support(classes, logits.argmax(1), average=mean, zero_division=0)[:3]
        assert [got[prefix + rate] for rate in ("precision", "recall", "f1")] == pytest.approx(wanted)
    by_class = f1_score(classes, logits.argmax(1), labels=[0, 1], average=None, zero_division=0)
    assert [got["f1_ham"], got["f1_spam"]] == pytest.approx(by_class)


@pytest.mark.parametrize("made", [multilabel(), multiclass(), multiclass(labels=2), multilabel(labels=1)])
def test_tuned_metrics_are_their_twins_when_the_goal_moves_nothing(made):
    got = cutline.compute_metrics(thresholds=0.6, goal="fixed:0.6")(made)
    tuned = {name.removeprefix("tuned_"): value for name, value in got.items() if name.startswith("tuned_")}
    tuned.pop("f1")  # the goal's own figure, which has a twin only in a binary task
    assert "macro_f1" in tuned and tuned == pytest.approx({name: got[name] for name in tuned}, abs=1e-5)


def test_a_goal_prefers_the_checkpoint_that_ranks_better_to_the_one_that_suits_a_half():
    (sharp, truth), (blunt, _) = multilabel(1000, separation=3), multilabel(1000, separation=2)
    shifted, calibrated = (cutline.compute_metrics(goal="f1")((logits, truth)) for logits in (sharp - 6, blunt))
    assert shifted["macro_f1"] < calibrated["macro_f1"] and shifted["tuned_macro_f1"] > calibrated["tuned_macro_f1"]


def test_a_cost_goal_reports_the_cost_of_a_row():
    logits, truth = multilabel(5000)
    flagged = logits > -np.log(5)  # the best cut for calibrated logits
    wanted = ((flagged & (truth == 0)).sum() + 5 * (~flagged & (truth == 1)).sum()) / len(truth)
    assert cutline.compute_metrics(goal="cost:fp=1,fn=5")((logits, truth))["tuned_cost"] == pytest.approx(wanted, 0.05)


def test_a_misspelt_goal_is_refused_before_training():
    with pytest.raises(cutline.InputError, match="not a goal"):
        cutline.compute_metrics(goal={"joy": "recal>=0.9"})
    with pytest.raises(cutline.InputError, match="names 'jyo'"):
        cutline.compute_metrics(NAMES, goal={"jyo": "f2"})


@pytest.mark.end_to_end
def test_a_shipped_folder_gives_a_pipeline_the_labels_that_the_trainers_logits_had(tmp_path):
    import transformers

    from tiny_tagger import tiny_tagger

    model, tokenizer, texts, rows = tiny_tagger()
    schedule = {"num_train_epochs": 3, "learning_rate": 0.02, "eval_strategy": "epoch", "save_strategy": "epoch"}
    best = {"load_best_model_at_end": True, "metric_for_best_model": "tuned_macro_f1"}
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(tmp_path / "run", report_to=[], use_cpu=True, **schedule, **best),
        train_dataset=rows[:120],
        eval_dataset=rows[120:],
        processing_class=tokenizer,
        compute_metrics=cutline.compute_metrics(model.config.id2label, goal="f1"),
    )
    trainer.train()
    output = trainer.predict(rows[120:])
    chosen = cutline.tune(cutline.Predictions(*output[:2], names=model.config.id2label, kind="logits"))
    assert trainer.state.best_metric == pytest.approx(chosen.expected["macro"]["f1"])
    trainer.save_model(tmp_path / "model")
    chosen.save(tmp_path / "model")

    shipped = cutline.Thresholds.load(tmp_path / "model")
    pipeline = transformers.pipeline("text-classification", str(tmp_path / "model"), device="cpu")
    wanted = [[name for name, flag in zip(NAMES, row, strict=True) if flag] for row in chosen.apply(output.predictions)]
    assert len(set(map(tuple, wanted))) > 2
    assert shipped.labels_for(pipeline(texts[120:], top_k=None)) == shipped.labels_for(output) == wanted
    assert shipped.labels_for(pipeline.model(**tokenizer(texts[120:], return_tensors="pt"))) == wanted
    assert shipped.labels_for(pipeline(texts[120], top_k=None)) == wanted[:1]
    with pytest.raises(cutline.InputError, match="top_k=None"):
        shipped.labels_for(pipeline(texts[120:]))
    with pytest.raises(cutline.InputError, match="softmax"):
        shipped.labels_for(pipeline(texts[120:], top_k=None, function_to_apply="softmax"))
