"""Made-up predictions for tests."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

NAMES = ["anger", "fear", "joy", "surprise"]
AWKWARD = ["007", "NA", "<b>x</b>", "=1+1", "*a* :smile: $x$", "2024-01-01", "</script><img src=x>"]


def multilabel(rows=200, labels=4, seed=0, prevalence=0.3, separation=2.5):
    """Logits that are calibrated, and their truth."""
    rng = np.random.default_rng(seed)
    truth = (rng.random((rows, labels)) < prevalence).astype(np.int8)
    scores = rng.normal(size=truth.shape) + separation * (truth - 0.5)
    return separation * scores + np.log(prevalence / (1 - prevalence)), truth


def multiclass(rows=200, labels=4, seed=0):
    rng = np.random.default_rng(seed)
    classes = rng.integers(labels, size=rows)
    return rng.normal(size=(rows, labels)) + 2 * np.eye(labels)[classes], classes


def wide(scores, truth, names=NAMES, score="logit_{}", true="true_{}"):
    columns = {true.format(name): truth[:, index] for index, name in enumerate(names)}
    return pd.DataFrame(columns | {score.format(name): scores[:, index] for index, name in enumerate(names)})


def span_rows(rows=150, seed=0):
    """Texts of ten three-letter words, with true spans and scored guesses."""
    rng = np.random.default_rng(seed)
    records = []
    for row in range(rows):
        true, guessed = [], []
        for word in range(0, 10, 2):
            span = {"start": 4 * word, "end": 4 * word + 3, "label": str(rng.choice(["ORG", "PER"]))}
            real = rng.random() < 0.4
            true += [span] * real
            if rng.random() < (0.9 if real else 0.3):
                guessed.append(span | {"score": float(rng.beta(5, 2) if real else rng.beta(2, 4))})
        records.append({"id": f"d{row}", "text": "abc " * 9 + "xyz", "spans": true, "predictions": guessed})
    return records


def counts_of(result):
    return [[label[key] for key in ("tp", "fp", "fn", "support")] for label in result.to_dict()["labels"]]


@st.composite
def tables(draw, most_rows=25, most_labels=4, least_rows=1, least_labels=1):
    """Small logits full of ties and huge values, with truth that is often of one class."""
    shape = draw(st.integers(least_rows, most_rows)), draw(st.integers(least_labels, most_labels))
    values = st.one_of(st.sampled_from([-1e4, -40.0, -1.0, 0.0, 0.5, 40.0, 41.0, 6e4]), st.floats(-8, 8, width=16))
    dtype = draw(st.sampled_from([np.float16, np.float32, np.float64]))
    return draw(arrays(np.float64, shape, elements=values)).astype(dtype), draw(arrays(np.bool_, shape)).astype(int)
