"""A softmax over a multi-label head is noticed, and nothing else is taken for one."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

import cutline
from made import multiclass, multilabel


def finding_for(scores, truth, **options):
    findings = cutline.evaluate(cutline.Predictions(scores, truth, **options)).to_dict()["findings"]
    return next((finding for finding in findings if finding["code"] == "softmax-on-multilabel"), None)


@pytest.mark.parametrize("labels", [2, 6, 40])
def test_rows_that_sum_to_one_but_have_several_labels(labels):
    logits, truth = multilabel(labels=labels)
    several = f"in {(truth.sum(axis=1) > 1).sum()} of 200 rows"
    assert several in finding_for(softmax(logits, axis=1).astype(np.float16), truth)["message"]
    assert several in finding_for(log_softmax(logits, axis=1), truth, kind="logprobs")["message"]
    assert finding_for(expit(logits), truth) is finding_for(logits, truth) is None


@pytest.mark.parametrize("seed", range(3))
def test_rows_with_at_most_one_label_raise_no_alarm(seed):
    logits, classes = multiclass(seed=seed)
    one_hot = np.eye(4, dtype=int)[classes]
    some_without = one_hot * (np.arange(200) % 3 > 0)[:, None]
    some_unknown = np.where(np.random.default_rng(seed).random(one_hot.shape) < 0.3, -100, one_hot)
    for truth in (classes, one_hot, some_without, some_unknown):
        assert finding_for(softmax(logits, axis=1), truth) is None
