"""100,000 tagged sentences, beside seqeval."""

from pathlib import Path

import numpy as np
from seqeval.metrics import classification_report

import cutline
from benchmarks.measuring import heading, measure, row

SENTENCES, TOKENS = 100_000, 20


def run(_: Path) -> None:
    rng = np.random.default_rng(0)
    tags = np.array(["O"] * 32 + [f"{role}-{name}" for role in "BI" for name in ("LOC", "MISC", "ORG", "PER")], object)
    codes = rng.integers(len(tags), size=(2, SENTENCES, TOKENS))
    true, predicted = tags[codes[0]].tolist(), tags[np.where(rng.random(codes[0].shape) < 0.9, *codes)].tolist()
    measured = measure(lambda: cutline.evaluate(cutline.Predictions(predicted, true)).to_dict()["labels"])
    peer = measure(lambda: classification_report(true, predicted, output_dict=True))
    np.testing.assert_allclose(
        [label["f1"] for label in measured.result],
        [peer.result[label["name"]]["f1-score"] for label in measured.result],
    )
    heading("sentences", "cutline", "seqeval")
    row(
        f"{SENTENCES:,}",
        f"{measured.seconds:.2f} s, {measured.megabytes:.0f} MB",
        f"{peer.seconds / measured.seconds:.1f}x, {peer.megabytes:.0f} MB",
    )
