"""`sample` beside random sampling, and how often `check` raises an alarm, with truth and without.

`python -m benchmarks.watching FILE...` measures the gain of `sample` on labelled files of your own.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import cutline
from benchmarks.measuring import heading, made_up, measure, row
from cutline.api.predictions import dataset_of
from cutline.arrays import Array
from cutline.data.dense import MatrixDataset
from cutline.measures.counts import Counts

DEMO = Path(__file__).resolve().parent.parent / "data"
LABELLED, DRAWS = 500, 400
TUNED_ON = 0.3  # of a file's rows; the rest play the part of production
GROUP = 8  # rows, which share their truth and 70% of their noise
RUNS_WITH_TRUTH, SHIFT = 400, 0.4
GAIN_HEADINGS = ("data", "rows x labels", "a label's F1", "macro-F1", "micro-F1", "F1 intervals cover")

Rows = tuple[Array, Array, dict[str, Any]]  # logits, truth and other columns


def _f1s(flagged: Array, truth: Array, weights: Array) -> Array:
    """Return each label's F1, followed by the macro and the micro average."""
    counts = Counts.of(weights @ (flagged & truth), weights @ (flagged & ~truth), weights @ truth, weights @ ~truth)
    return np.append(counts.f1, [counts.f1.mean(), counts.sum().f1])


def _gain(title: str, scores: Array, truth: Array) -> None:
    """Print how many times as many random rows it takes to match the mean squared error of `sample`'s rows."""
    rng = np.random.default_rng(0)
    tuning, rest = np.split(rng.permutation(len(scores)), [int(TUNED_ON * len(scores))])
    chosen = cutline.tune(cutline.Predictions(scores[tuning], truth[tuning]))
    scores, truth = scores[rest], truth[rest] == 1
    flagged = chosen.apply(scores)
    real = _f1s(flagged, truth, np.ones(len(truth)))
    from_sample, from_random, covered = [], [], []
    for seed in range(DRAWS):
        picked = cutline.sample(scores, chosen, LABELLED, seed=seed)
        rows_taken, weights = picked["row"].to_numpy(), picked["cutline_weight"].to_numpy()
        from_sample.append(_f1s(flagged[rows_taken], truth[rows_taken], weights))
        result = cutline.evaluate(
            cutline.Predictions(scores[rows_taken], truth[rows_taken]), chosen, weight=weights, intervals=True
        )
        low, high = np.array([label["intervals"]["f1"] for label in result.to_dict()["labels"]]).T
        covered.append((low <= real[:-2]) & (real[:-2] <= high))
        rows_taken = rng.choice(len(truth), LABELLED, replace=False)
        from_random.append(_f1s(flagged[rows_taken], truth[rows_taken], np.ones(LABELLED)))
    errors = [((np.array(estimates) - real) ** 2).mean(axis=0) for estimates in (from_random, from_sample)]
    random, sampled = (np.append(error[:-2].mean(), error[-2:]) for error in errors)
    gains = (f"{gain:.1f}x" for gain in random / sampled)
    row(title, f"{len(truth):,} x {truth.shape[1]}", *gains, f"{np.mean(covered):.0%}")


def _of_files(*paths: str | Path) -> tuple[Array, Array]:
    datasets = [dataset_of(cutline.load(path)) for path in paths]
    matrices = [(data.scores.T, data.truth.T) for data in datasets if isinstance(data, MatrixDataset)]
    return np.vstack([pair[0] for pair in matrices]), np.vstack([pair[1] for pair in matrices])


def _plain(rows: int, labels: int, seed: int) -> Rows:
    return *made_up(rows, labels, seed), {}


def _grouped(rows: int, labels: int, seed: int) -> Rows:
    shared, truth = (np.repeat(part, GROUP, axis=0) for part in made_up(rows // GROUP, labels, seed))
    centre, own = 4 * truth - 4, np.random.default_rng([seed, 1]).normal(0, 1.5, truth.shape)
    return centre + 0.7**0.5 * (shared - centre) + 0.3**0.5 * own, truth, {"patient": np.arange(rows) // GROUP}


def _alarms(
    make: Callable[[int, int, int], Rows], then: int, now: int, labels: int, goal: str, runs: int, days: int = 0
) -> None:
    """Print how often `check` fails healthy and shifted scores. Each run tunes on new rows, which are noisy too."""
    failed, time = [], np.datetime64("2025-01-01") + np.arange(now) % days if days else None
    for run in range(runs):
        logits, truth, columns = make(then, labels, 2 * run)
        tuned_on = cutline.Predictions(logits, truth, kind="logits", columns=columns)
        chosen = cutline.tune(tuned_on, goal, groups=next(iter(columns), None))
        healthy = make(now, labels, 2 * run + 1)[0]
        shifted = healthy + np.eye(labels, dtype=np.float32)[-1]
        failed.append([not cutline.check(scores, chosen, time=time).passed for scores in (healthy, shifted)])
    rows = (
        f"{then:,}, then {now:,}" + f", in groups of {GROUP}" * (make is _grouped) + f", over {days} days" * bool(days)
    )
    row(rows, labels, f"`{goal}`", runs, *(f"{share:.1%}" for share in np.mean(failed, axis=0)))


def false_alarms() -> None:
    heading("rows", "labels", "goal", "runs", "fails when healthy", "fails when one label's logits rise by 1")
    _alarms(_plain, 5_000, 5_000, 1, "flagged<=3%", 400)
    _alarms(_plain, 5_000, 1_000_000, 1, "flagged<=3%", 200)
    _alarms(_plain, 5_000, 20_000, 100, "f1", 100)
    _alarms(_plain, 5_000, 20_000, 100, "flagged<=3%", 100)
    _alarms(_grouped, 8_000, 8_000, 5, "flagged<=3%", 200)
    _alarms(_grouped, 8_000, 8_000, 5, "recall>=0.9", 200)
    _alarms(_plain, 5_000, 28_000, 5, "flagged<=3%", 200, days=28)


@dataclass(frozen=True)
class _Source:
    """Where the labelled rows of one made-up label come from.

    Attributes:
        positives: The share of rows that are positive.
        negative_weight: The weight of a negative, as after keeping one negative in so many.
        weight_spread: The standard deviation of the logarithm of the weights.
        slices: The share of the rows in each slice.
    """

    positives: float = 0.1
    negative_weight: float = 1
    weight_spread: float = 0
    slices: tuple[float, ...] = (1.0,)

    def draw(self, rng: np.random.Generator, rows: int, shift: float = 0) -> cutline.Predictions:
        """Draw rows. `shift` lowers the logits of the positives, and raises those of the negatives."""
        truth, slice_of_row = rng.random(rows) < self.positives, rng.choice(len(self.slices), rows, p=self.slices)
        logits = rng.normal(size=rows) + np.where(truth, -0.5 - shift, -2 + shift) + 0.7 * (slice_of_row % 3)
        weights = np.where(truth, 1, self.negative_weight) * rng.lognormal(0, self.weight_spread, rows)
        return cutline.Predictions(logits, truth, kind="logits", columns={"weight": weights, "slice": slice_of_row})


def _alarms_with_truth(title: str, then: _Source, now: _Source, goal: str, **options: Any) -> None:
    """Print how often `check` fails healthy and shifted rows, after tuning on 2,000 rows with these `options`."""
    failed = []
    for run in range(RUNS_WITH_TRUTH):
        rng = np.random.default_rng(run)
        chosen = cutline.tune(then.draw(rng, 2_000), goal, **options)
        failed.append([not cutline.check(now.draw(rng, 20_000, shift), chosen).passed for shift in (0, SHIFT)])
    row(title, f"`{options.get('review', goal)}`", *(f"{share:.1%}" for share in np.mean(failed, axis=0)))


def false_alarms_with_truth() -> None:
    heading("tuned with", "constraint", "fails when healthy", "fails after the shift")
    plain, rare, balanced, uneven = _Source(), _Source(0.03), _Source(0.5), _Source(weight_spread=1.5)
    three, twelve, thinned = (0.7, 0.2, 0.1), _Source(slices=(1 / 12,) * 12), _Source(0.48, negative_weight=30)
    precision, recall, queue = "precision>=0.4", "recall>=0.8", "flagged<=5%"
    _alarms_with_truth("no options", plain, plain, precision)
    _alarms_with_truth("a prevalence", balanced, rare, precision, prevalence=0.03)
    _alarms_with_truth("a prevalence and review", balanced, rare, "f1", review="precision>=0.15", prevalence=0.03)
    sliced_then, sliced_now = _Source(0.5, slices=three), _Source(0.03, slices=three)
    _alarms_with_truth("a prevalence and slices", sliced_then, sliced_now, precision, prevalence=0.03, by="slice")
    _alarms_with_truth("negatives that weigh 30", thinned, rare, precision, weight="weight")
    _alarms_with_truth("uneven weights", uneven, plain, recall, weight="weight")
    _alarms_with_truth("12 slices", twelve, twelve, recall, by="slice")
    _alarms_with_truth("12 slices and review", twelve, twelve, "f1", review=queue, by="slice")


def _speed(rows: int, labels: int) -> None:
    logits, truth = made_up(rows, labels)
    chosen = cutline.tune(cutline.Predictions(logits[:20_000], truth[:20_000]))
    peer = measure(lambda: cutline.evaluate(cutline.Predictions(logits, truth), chosen).to_dict())
    measurements = [
        measure(lambda: cutline.check(logits, chosen).to_dict()),
        measure(lambda: cutline.sample(logits, chosen)),
    ]
    row(
        f"{rows:,} x {labels}",
        *(f"{measured.seconds:.2f} s, {measured.seconds / peer.seconds:.1f}x `evaluate`" for measured in measurements),
    )


def run(_: Path) -> None:
    heading(*GAIN_HEADINGS)
    _gain("made up, 3% positive", *made_up(50_000, 1))
    _gain("the demo", *_of_files(DEMO / "debtags-validation.npz", DEMO / "debtags-test.npz"))
    print()
    false_alarms()
    print()
    false_alarms_with_truth()
    print()
    heading("rows x labels", "`check` with no truth", "`sample`")
    _speed(1_000_000, 100)


if __name__ == "__main__":
    heading(*GAIN_HEADINGS)
    for file in sys.argv[1:]:
        _gain(Path(file).name, *_of_files(file))
