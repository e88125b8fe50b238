"""`cutline.score` beside `transformers.pipeline`, with the same batch size, on the CPU. It downloads one model."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import transformers

import cutline
from benchmarks.measuring import heading, row

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS, ROUNDS = 256, 3
MEDIAN_WORDS, MOST_WORDS = 25, 400
WORDS = ["the", "film", "was", "a", "dull", "superb", "story", "with", "fine", "awful", "acting", "and", "music"]


def texts_of(spread: float) -> list[str]:
    """Return texts whose numbers of words are log-normal, with this standard deviation of the logarithm."""
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(np.log(MEDIAN_WORDS), spread, TEXTS).round().clip(1, MOST_WORDS)
    return [" ".join(rng.choice(WORDS, int(length))) for length in lengths]


def with_pipeline(folder: Path, texts: list[str], batch_size: int) -> list[Any]:
    classify = transformers.pipeline("text-classification", str(folder), device="cpu")
    return list(classify(texts, batch_size=batch_size, truncation=True, top_k=None))


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def run(folder: Path) -> None:
    transformers.utils.logging.disable_progress_bar()
    transformers.pipeline("text-classification", MODEL).save_pretrained(folder)  # so that no run waits for the Hub
    heading("words in a text", "batch size", "cutline", "pipeline", "speed-up (lowest to highest)")
    for spread, batch_size in ((0.8, 8), (0.8, 32), (0.0, 32)):
        texts = texts_of(spread)
        frame = pd.DataFrame({"text": texts, "label": ["POSITIVE", "NEGATIVE"] * (TEXTS // 2)})
        ours, theirs = [], []
        for _ in range(ROUNDS):  # in turns, so that other work on the machine slows both alike
            seconds, val = timed(partial(cutline.score, folder, frame, batch_size=batch_size, device="cpu"))
            ours.append(seconds)
            seconds, output = timed(partial(with_pipeline, folder, texts, batch_size))
            theirs.append(seconds)
        positive = [next(item["score"] for item in items if item["label"] == "POSITIVE") for items in output]
        expected = cutline.Predictions(positive, frame["label"], kind="probabilities")
        counts = [cutline.evaluate(side, 0.5).per_label[["tp", "fp"]].to_numpy() for side in (val, expected)]
        np.testing.assert_array_equal(*counts)
        ratios, words = np.divide(theirs, ours), [len(text.split()) for text in texts]
        row(
            f"{min(words)} to {max(words)}",
            batch_size,
            f"{median(ours):.1f} s",
            f"{median(theirs):.1f} s",
            f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
        )
