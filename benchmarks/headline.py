"""The README's headline figures, on data that comes with the repository. It takes under a minute."""

from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, precision_recall_curve

import cutline
from benchmarks.arrays import with_cutline, with_sklearn
from benchmarks.measuring import heading, made_up, measure, row
from cutline.arrays import Array

DEMO = Path(__file__).parent.parent / "data"
TUNING_ROWS = 1000
DRAWS = 50


def demo_arrays() -> tuple[Array, Array, Array]:
    """Return the logits, the truth and the source packages of the demo's validation and test rows together."""
    files = [np.load(DEMO / f"debtags-{split}.npz") for split in ("validation", "test")]
    logits, truth, sources = (np.concatenate([file[key] for file in files]) for key in ("logits", "truth", "source"))
    return logits.astype(np.float64), truth, sources


def best_f1_cuts(logits: Array, truth: Array) -> Array:
    """Return what the usual recipe gives: for each label, the lowest flagged logit at the best F1 on these rows."""
    cuts = np.full(truth.shape[1], np.inf)
    for label in np.flatnonzero(truth.any(axis=0)):
        precision, recall, candidates = precision_recall_curve(truth[:, label], logits[:, label])
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
        cuts[label] = candidates[f1[:-1].argmax()]
    return cuts


def one_draw(logits: Array, truth: Array, sources: Array, seed: int) -> list[float]:
    """Tune on random source packages, and return what each method claims and delivers, in points of macro-F1."""
    names, source_of_row = np.unique(sources, return_inverse=True)
    source_rank = np.random.default_rng(seed).permutation(len(names))[source_of_row]
    seen = source_rank <= np.sort(source_rank)[TUNING_ROWS]

    def macro_f1(flags: Array, rows: Array) -> float:
        return float(100 * f1_score(truth[rows], flags[rows], average="macro", zero_division=0))

    usual_flags = logits >= best_f1_cuts(logits[seen], truth[seen])
    chosen = cutline.tune(cutline.Predictions(logits[seen], truth[seen], kind="logits"), groups=sources[seen])
    expected = 100 * chosen.expected["macro"]["f1"]
    return [macro_f1(usual_flags, seen), macro_f1(usual_flags, ~seen), expected, macro_f1(chosen.apply(logits), ~seen)]


def run(_: Path) -> None:
    logits, truth, sources = demo_arrays()
    difference = np.abs(np.array(with_cutline(logits, truth)) - with_sklearn(logits, truth)).max()
    print(f"On the demo, F1, ROC-AUC and AP differ from scikit-learn's by at most {difference:.0e}.\n")

    draws = np.array([one_draw(logits, truth, sources, seed) for seed in range(DRAWS)])
    heading(f"macro-F1, mean of {DRAWS} draws", "claims", "delivers on the other rows", "mean error of one claim")
    for method, (claims, delivers) in {"Each label's best F1": draws.T[:2], "`cutline.tune`": draws.T[2:]}.items():
        row(method, f"{claims.mean():.1f}", f"{delivers.mean():.1f}", f"{np.abs(claims - delivers).mean():.1f}")

    arrays = made_up(200_000, 50)
    seconds, peer_seconds = (
        measure(lambda: with_cutline(*arrays)).seconds,
        measure(lambda: with_sklearn(*arrays)).seconds,
    )
    print(f"\n200,000 x 50 take {seconds:.2f} s, and scikit-learn takes {peer_seconds / seconds:.0f}x as long.")
