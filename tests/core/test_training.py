import numpy as np
import pytest
import torch
import transformers
from sklearn.metrics import f1_score

import cutline
from made import NAMES, multiclass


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
    for ours, mean in ((cutline.macro_f1_score, "macro"), (cutline.micro_f1_score, "micro")):
        assert ours(torch.tensor(classes), logits.argmax(1)) == pytest.approx(
            f1_score(classes, logits.argmax(1), average=mean)
        )


def test_compute_metrics_works_inside_a_trainer(tmp_path):
    torch.manual_seed(0)
    sizes = {
        "vocab_size": 20,
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 8,
    }
    model = transformers.RobertaForSequenceClassification(transformers.RobertaConfig(num_labels=4, **sizes))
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
