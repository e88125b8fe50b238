"""Made-up predictions for the tests of joint goals, and the joint metrics in plain NumPy."""

import re

import numpy as np

import cutline
from benchmarks.simulation.true_values import joint_value

MULTILABEL_GOALS = [
    "any-fpr<=5%",
    "micro-precision>=0.8",
    "samples-f1",
    "any-flagged<=20%",
    "any-recall>=0.9",
    "any-precision>=0.85",
    "any-f1",
    "micro-recall>=0.8",
    "any-specificity>=0.9",
    "any-npv>=0.9",
    "any-mcc",
    "any-f2 and any-fpr<=10%",
    "micro-f1 and any-flagged<=25%",
    "samples-f1 and any-fpr<=10%",
    "any-recall>=0.5 and micro-precision>=0.6",
]
MULTICLASS_GOALS = [
    "micro-precision>=0.9",
    "coverage>=0.8",
    "micro-recall>=0.5",
    "micro-precision>=0.8 and coverage>=0.4",
    "micro-f1 and coverage>=0.5",
]


def tagger(rows=400, labels=4, seed=0):
    """Logits and truth of labels that differ in prevalence and are miscalibrated by different amounts."""
    rng = np.random.default_rng(seed)
    truth = rng.random((rows, labels)) < np.geomspace(0.5, 0.2, labels) / max(labels / 2, 1)
    return 2 * rng.normal(size=truth.shape) + 5 * truth - 4 + np.linspace(-2, 2, labels), truth


def router(rows=400, classes=4, seed=0):
    """Logits that favour the later classes, and the truth as a mask of rows x classes."""
    rng = np.random.default_rng(seed)
    truth = np.eye(classes, dtype=bool)[rng.integers(classes, size=rows)]
    return 1.5 * rng.normal(size=truth.shape) + 3 * truth + np.linspace(-0.7, 0.7, classes), truth


def tags(scores, truth, **options):
    return cutline.Predictions(scores, truth, **{"kind": "logits", "task": "multilabel"} | options)


def routes(scores, truth, **options):
    return cutline.Predictions(scores, truth.argmax(axis=1), **{"kind": "logits", "task": "multiclass"} | options)


def value_of(name, flags, truth, weights=None):
    """Return a joint metric such as "any-fpr" or "any_fpr". `flags` and `truth` are masks of rows x labels."""
    return joint_value(name.replace("-", "_"), np.asarray(flags, bool), np.asarray(truth, bool), weights)


def margins(goal, flags, truth, weights=None):
    """Return by how much each of the goal's constraints is cleared. A negative margin is a miss."""
    found = []
    for name, sign, number, percent in re.findall(r"([\w-]+)([<>])=([\d.]+)(%?)", goal):
        bound, value = float(number) / (100 if percent else 1), value_of(name, flags, truth, weights)
        found.append(value - bound if sign == ">" else bound - value)
    return np.array(found)


def holds(goal, flags, truth, weights=None):
    return bool((margins(goal, flags, truth, weights) >= -1e-12).all())


def finding(result, code):
    """Return the message of the only finding with this code, or None if there is none."""
    messages = [each["message"] for each in result.to_dict()["findings"] if each["code"] == code]
    assert len(messages) <= 1
    return messages[0] if messages else None
