"""Every threshold in a label's band does about as well as the tuned one."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, precision_score, recall_score

import cutline
from made import multilabel


@pytest.mark.parametrize(
    ("goal", "options", "judged_by", "bounded"),
    [
        ("precision>=0.8", {}, recall_score, precision_score),
        ("precision>=0.8", {"confidence": 0.9}, recall_score, precision_score),
        ("recall>=0.8", {}, precision_score, recall_score),
        ("f1", {}, f1_score, None),
        ("f1", {"shared": True}, f1_score, None),
    ],
)
def test_both_ends_of_a_band_meet_the_goal_and_lose_little(goal, options, judged_by, bounded):
    parts = [multilabel(1500, 1), multilabel(1500, 2, seed=1, prevalence=0.008, separation=2)]
    scores, truth = (np.hstack(part) for part in zip(*parts, strict=True))
    labels = cutline.tune(cutline.Predictions(scores, truth, kind="logits"), goal, **options).labels
    assert labels[0].band[0] < labels[0].band[1]
    for label, probabilities, true in zip(labels, expit(scores.T), truth.T, strict=True):
        for end in label.band or ():
            assert judged_by(true, probabilities > end) >= 0.9 * judged_by(true, probabilities > label.threshold) - 1e-9
            assert bounded is None or bounded(true, probabilities > end) >= 0.8
