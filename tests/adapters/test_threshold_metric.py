"""`ThresholdMetric` against scikit-learn and the rest of cutline, and inside torchmetrics, Lightning and gloo."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from torchmetrics import MetricCollection
from torchmetrics.classification import MultilabelF1Score

import cutline
from cutline.api.predictions import dataset_of
from cutline.data.summary import Summary, bin_edges
from made import NAMES, multiclass, multilabel, tables

LOGITS, TRUTH = map(torch.tensor, multilabel(600))


def counted(metric, scores=LOGITS, truth=TRUTH, batch_size=64):
    for batch in zip(scores.split(batch_size), truth.split(batch_size), strict=True):
        metric.update(*batch)
    return metric


def f1_score(truth, flagged, **options):
    """scikit-learn's, whose older releases do not take tensors."""
    return metrics.f1_score(np.array(truth.tolist()), np.array(flagged.tolist()), **options)


def floats(result):
    return {name: value.item() for name, value in result.items()}


def made(task, rows=400):
    """Return logits and their truth, of which some is ignored."""
    if task == "multilabel":
        logits, truth = multilabel(rows)
    elif task == "one column":
        logits, truth = (side[:, 0] for side in multilabel(rows, 1))
    else:
        logits, truth = multiclass(rows, 2 if task == "two columns" else 4)
    truth = np.where(np.random.default_rng(0).random(truth.shape) < 0.1, -100, truth)
    return torch.tensor(logits), torch.tensor(truth)


TASKS = {"multilabel": NAMES, "multiclass": NAMES, "one column": ["spam"], "two columns": ["spam", "ham"]}


@given(tables(least_labels=2), st.sampled_from([0, 0.123456, 0.5, 0.9]), st.integers(1, 9))
def test_f1_is_scikit_learns_in_any_batches(table, threshold, batch_size):
    logits, truth = table
    metric = counted(cutline.ThresholdMetric(truth.shape[1], threshold), *map(torch.tensor, table), batch_size)
    flagged = logits.astype(float) > (np.log(threshold / (1 - threshold)) if threshold else -np.inf)
    for average in ("macro", "micro", "weighted"):
        wanted = f1_score(truth, flagged, average=average, zero_division=0)
        assert metric.compute()[f"{average}_f1"].item() == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize("task", TASKS)
def test_it_gives_the_keys_and_values_of_compute_metrics(task):
    logits, truth = made(task)
    result = floats(counted(cutline.ThresholdMetric(TASKS[task], 0.6123, goal="f2"), logits, truth).compute())
    wanted = cutline.compute_metrics(TASKS[task], 0.6123, goal="f2")((logits, truth))
    assert result.keys() == wanted.keys()
    for key, value in wanted.items():
        tolerance = 0.04 if key.startswith("tuned") else 0.002 if key.endswith(("auc", "average_precision")) else 1e-12
        assert result[key] == pytest.approx(value, abs=tolerance), key


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", ["logits", "probabilities", "logprobs"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_its_state_is_the_summary_of_the_same_rows_and_its_counts_are_those_of_evaluate(task, kind, dtype):
    scores, truth = made(task)
    if kind != "logits":
        scores = scores.sigmoid() if task in ("multilabel", "one column") else scores.softmax(1)
    scores = (scores.log() if kind == "logprobs" else scores).to(dtype)
    val = cutline.Predictions(scores, truth, names=TASKS[task], kind=kind)
    metric = counted(cutline.ThresholdMetric(TASKS[task], 0.3, kind=kind), scores, truth)
    counter, summary = metric._summary()
    wanted = Summary.of(dataset_of(val), np.zeros(len(truth)))
    assert (summary.bins.sum(axis=0) == wanted.bins.sum(axis=0)).all()
    assert np.array_equal(summary.curve_bins, wanted.curve_bins)
    assert np.array_equal(list(counter.counts(metric._tallies)), list(cutline.evaluate(val, 0.3).decisions.counts))


def test_logits_on_and_beside_every_edge_fall_into_the_summarys_bins():
    edges = np.concatenate([bin_edges("logits")[1:-1], [-1e300, -31, 31, 1e300]])
    logits = np.concatenate([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)])
    truth = np.arange(len(logits)) % 2
    _, summary = counted(cutline.ThresholdMetric(1), torch.tensor(logits), torch.tensor(truth), 9999)._summary()
    wanted = Summary.of(dataset_of(cutline.Predictions(logits, truth, kind="logits")), np.zeros(len(truth)))
    assert (summary.bins.sum(axis=0) == wanted.bins.sum(axis=0)).all()


@pytest.mark.parametrize("task", TASKS)
def test_tuned_thresholds_decide_like_those_of_all_rows_and_go_back_in(task, folder):
    logits, truth = made(task, 3000)
    val = cutline.Predictions(logits, truth, names=TASKS[task])
    counted(cutline.ThresholdMetric(TASKS[task]), logits, truth).tuned().save("thresholds.json")
    chosen = cutline.Thresholds.load("thresholds.json")
    assert (chosen.apply(logits) == cutline.tune(val).apply(logits)).mean() > 0.99
    result = counted(cutline.ThresholdMetric(TASKS[task], chosen), logits, truth).compute()
    assert result[f"f1_{chosen.names[0]}"].item() == cutline.evaluate(val, chosen).per_label.f1.iloc[0]


def test_thresholds_match_by_name_and_by_positive_class():
    chosen = cutline.tune(cutline.Predictions(LOGITS, TRUTH, names=NAMES))
    result = counted(cutline.ThresholdMetric(NAMES[::-1], chosen), LOGITS.flip(1), TRUTH.flip(1)).compute()
    assert floats(result) == pytest.approx(floats(counted(cutline.ThresholdMetric(NAMES, chosen)).compute()))
    logits, truth = made("two columns")
    val = cutline.Predictions(logits, truth, names=["spam", "ham"], positive="spam")
    chosen = cutline.tune(val, "recall>=0.9")
    result = counted(cutline.ThresholdMetric(["spam", "ham"], chosen), logits, truth).compute()
    assert result["recall"].item() == cutline.evaluate(val, chosen).per_label.recall.iloc[0] >= 0.9


@pytest.mark.slow
def test_the_tuned_metric_is_held_out():
    generator = torch.Generator().manual_seed(0)
    noise, truth = torch.randn(2, 150, 60, generator=generator), torch.rand(2, 150, 60, generator=generator) < 0.15
    logits = noise + truth
    metric = counted(cutline.ThresholdMetric(60, goal="f1"), logits[0], truth[0])
    on_new_rows = f1_score(truth[1], metric.tuned().apply(logits[1]), average="macro")
    assert metric.compute()["tuned_macro_f1"].item() == pytest.approx(on_new_rows, abs=0.03)


@pytest.mark.parametrize("task", TASKS)
def test_an_update_never_reads_a_tensor_and_the_state_follows_its_device(task):
    """A tensor on the device "meta" has no values, so copying it to the CPU or testing it would raise an error."""
    logits, truth = (side.to("meta") for side in made(task))
    metric = counted(cutline.ThresholdMetric(TASKS[task], goal="f1"), logits.bfloat16(), truth)
    assert {state.device.type for state in metric.metric_state.values()} == {"meta"}


def test_logits_within_0_to_1_stay_logits_and_get_a_warning():
    metric = counted(cutline.ThresholdMetric(4), LOGITS.sigmoid().clamp(0.01, 0.99))
    with pytest.warns(UserWarning, match="kind="):
        assert metric.compute()["micro_recall"].item() == 1


def test_softmax_probabilities_given_as_logits_get_a_warning():
    logits, classes = made("multiclass")
    with pytest.warns(UserWarning, match="kind="):
        counted(cutline.ThresholdMetric(4), logits.softmax(1), classes).compute()


@pytest.mark.parametrize("names", [["2", "1", "0"], ["1", "2", "3"], ["1", "0"]])
def test_a_class_index_is_a_position_even_if_the_names_are_numbers(names):
    logits, classes = map(torch.tensor, multiclass(200, len(names)))
    wanted = f1_score(classes, logits.argmax(1), average=None)
    in_a_loop = floats(counted(cutline.ThresholdMetric(names), logits, classes).compute())
    for result in (in_a_loop, cutline.compute_metrics(names)((logits, classes))):
        assert [result[f"f1_{name}"] for name in names] == pytest.approx(wanted)


def test_it_counts_outside_inference_mode_after_a_reset_inside_it():
    metric = cutline.ThresholdMetric(4)
    with torch.inference_mode():
        wanted = floats(counted(metric).compute())
        metric.reset()
    assert floats(counted(metric).compute()) == wanted


def test_casts_copies_and_resets_change_nothing():
    wanted = floats(counted(cutline.ThresholdMetric(4, 0.123456, goal="f1")).compute())
    metric = counted(cutline.ThresholdMetric(4, 0.123456, goal="f1"), -LOGITS)
    metric.compute(), metric.reset()
    metric = pickle.loads(pickle.dumps(metric.to(torch.bfloat16).half().clone()))
    assert floats(counted(metric, truth=TRUTH.to(torch.uint8)).compute()) == wanted
    before = metric.tuned()
    assert counted(metric, LOGITS - 1).tuned() != before and not metric.state_dict()


def test_a_call_gives_the_batchs_metrics_and_counts_it_once():
    metric = cutline.ThresholdMetric(4, goal="f1")
    of_batches = [metric(*batch) for batch in zip(LOGITS.split(599), TRUTH.split(599), strict=True)]
    assert of_batches[1]["micro_f1"].item() == f1_score(TRUTH[-1], LOGITS[-1] > 0, zero_division=0)
    assert floats(metric.compute()) == floats(counted(cutline.ThresholdMetric(4, goal="f1")).compute())


def test_in_a_collection_metrics_with_other_thresholds_keep_their_own_state():
    members = {"low": cutline.ThresholdMetric(4, 0.3), "high": cutline.ThresholdMetric(4, 0.7)}
    collection = MetricCollection(members | {"peer": MultilabelF1Score(4, 0.3)})
    collection.update(torch.full((2, 4), 9.0), torch.ones(2, 4, dtype=torch.int8))  # the same counts at both
    result = counted(collection, LOGITS.float()).compute()
    assert result["low_macro_f1"].item() == pytest.approx(result["peer"].item())
    assert result["high_micro_recall"] < result["low_micro_recall"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "cause"),
    [
        ((0,), {}, "from 1 to 5,000 labels"),
        ((3, [0.5, 0.5]), {}, "2 thresholds for 3 labels"),
        ((3,), {"kind": "raw"}, "cannot take scores of the kind 'raw'"),
        ((3,), {"task": "spans"}, "not 'spans'"),
        ((3,), {"task": "binary"}, "one or two score columns"),
        ((3,), {"goal": "f1 and recal"}, "recal"),
        ((NAMES,), {"goal": {"love": "f1"}}, "no label 'love'"),
        ((3,), {"goal": "any-fpr<=1%"}, "cannot be tuned for"),
    ],
)
def test_bad_arguments_are_refused_before_any_training(arguments, keywords, cause):
    with pytest.raises(cutline.InputError, match=cause):
        cutline.ThresholdMetric(*arguments, **keywords)


@pytest.mark.parametrize(
    ("scores", "truth", "keywords", "cause"),
    [
        (LOGITS[:, :3], TRUTH, {}, r"shape \(rows, 4\)"),
        (LOGITS, TRUTH[:, 0], {"task": "multilabel"}, "truth must have the shape"),
        (TRUTH, LOGITS, {}, "scores first"),
        (LOGITS.where(LOGITS < 5, torch.nan), TRUTH, {}, "never NaN"),
        (LOGITS.where(LOGITS < 5, torch.inf), TRUTH, {}, "finite"),
        (LOGITS, TRUTH, {"kind": "probabilities"}, "from 0 to 1"),
        (LOGITS, TRUTH * 0.9, {}, "smoothed"),
        (LOGITS, TRUTH.sum(1) + 1, {}, "index of a class"),
        (LOGITS, torch.full((600,), -100), {}, "no row with a known truth"),
    ],
)
def test_a_bad_batch_is_refused_at_the_latest_by_compute(scores, truth, keywords, cause):
    with pytest.raises(cutline.InputError, match=cause):
        counted(cutline.ThresholdMetric(4, **keywords), scores, truth).compute()


ON_TWO_PROCESSES = """
import json, sys, torch, cutline
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", store=torch.distributed.FileStore("store", 2), rank=rank, world_size=2)
logits, truth = torch.load("rows.pt")
results = []
for parts in ([slice(1, None, 2), slice(0, None, 2)], [slice(None), None]):  # the second process may get no batch
    metric = cutline.ThresholdMetric(4, 0.3, goal="recall>=0.9")
    if parts[rank]:
        metric.update(logits[parts[rank]], truth[parts[rank]])
    thresholds = metric.tuned().thresholds
    results.append([{key: value.item() for key, value in metric.compute().items()}, thresholds])
    assert rank or metric.tuned().thresholds == thresholds
print(json.dumps(results))
torch.distributed.destroy_process_group()
"""


@pytest.mark.end_to_end
def test_two_processes_give_exactly_what_one_does(folder):
    torch.save((LOGITS, TRUTH), "rows.pt")
    command = [sys.executable, "-c", ON_TWO_PROCESSES]
    processes = [subprocess.Popen([*command, str(rank)], stdout=subprocess.PIPE, text=True) for rank in (0, 1)]
    try:
        outputs = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    alone = counted(cutline.ThresholdMetric(4, 0.3, goal="recall>=0.9"))
    for output in outputs:
        assert json.loads(output.splitlines()[-1]) == [[floats(alone.compute()), alone.tuned().thresholds]] * 2


@pytest.mark.slow
def test_without_torch_every_name_imports_and_says_which_extra_it_needs():
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "torchmetrics", "transformers"]))
del sys.modules["torch"]  # SciPy looks into any entry of that name
class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, NoTorch())
from cutline import *
try:
    ThresholdMetric(3)
except InputError as error:
    print(error)
"""
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert 'pip install ".[torchmetrics]"' in out


@pytest.mark.parametrize("rows", [1, 2, 7])
@pytest.mark.parametrize("task", TASKS)
def test_a_few_rows_with_one_class_give_the_key_that_a_checkpoint_watches(task, rows):
    logits, truth = (side[:rows] for side in made(task))
    result = counted(cutline.ThresholdMetric(TASKS[task], goal="f1"), logits, truth * 0).compute()
    assert 0 <= result["tuned_macro_f1"].item() <= 1


@pytest.mark.end_to_end
@pytest.mark.filterwarnings("ignore")
def test_lightning_keeps_the_checkpoint_that_is_best_after_tuning(folder):
    import lightning

    # The first epoch is the better one at 0.5. The second separates the classes far better, but is shifted.
    by_epoch = [LOGITS, torch.tensor(multilabel(600, separation=5)[0]) / 4 - 9]

    class Scripted(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight, self.metric = torch.nn.Parameter(torch.zeros(())), cutline.ThresholdMetric(NAMES, goal="f1")
            self.at_default = {}

        def training_step(self, rows):
            return self.weight**2

        def validation_step(self, rows):
            self.metric.update(by_epoch[self.current_epoch][rows].bfloat16(), TRUTH[rows])

        def on_validation_epoch_end(self):
            self.log_dict(result := self.metric.compute())
            self.chosen, self.at_default[self.current_epoch] = self.metric.tuned(), result["macro_f1"].item()
            self.metric.reset()

        def on_save_checkpoint(self, checkpoint):
            checkpoint["thresholds"] = self.chosen.to_dict()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    best = lightning.pytorch.callbacks.ModelCheckpoint("kept", monitor="tuned_macro_f1", mode="max")
    settings = {"precision": "bf16-true", "accelerator": "cpu", "logger": False, "enable_progress_bar": False}
    model, rows = Scripted(), torch.utils.data.DataLoader(range(600), 50)
    lightning.Trainer(max_epochs=2, callbacks=[best], **settings).fit(model, rows, rows)
    checkpoint = torch.load(best.best_model_path, weights_only=True)
    assert model.at_default[0] == pytest.approx(f1_score(TRUTH, LOGITS > 0, average="macro"))
    assert checkpoint["epoch"] == 1 and model.at_default[1] < model.at_default[0]
    chosen = cutline.Thresholds.from_dict(checkpoint["thresholds"])
    assert f1_score(TRUTH, chosen.apply(by_epoch[1]), average="macro") > 0.97
