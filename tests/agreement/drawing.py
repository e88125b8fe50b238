"""Seeded cases: a model's output, what is true, and how the rows are weighted."""

import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, log_softmax, softmax

import cutline
from made import NAMES

ROWS = 400
TASKS = ["multilabel", "multiclass", "two columns", "one column", "one column, of the other class"]
KINDS = ["logits", "probabilities", "logprobs", "raw", "distances", "levels"]
GOALS = ["f1", "f2", "mcc", "micro-f1", "precision>=0.7", "recall>=0.9", "flagged<=20%", "cost:fp=1,fn=5"]


@dataclass
class Case:
    task: str
    kind: str
    scores: np.ndarray  # rows x columns, as the model gives them
    columns: list  # what each column scores: a label or a class
    named: bool
    truth: np.ndarray  # rows x labels of 0 and 1; or each row's class, by name
    positive: str | None
    lower_is_positive: bool
    others: dict
    format: str
    order: np.ndarray  # of the columns in production
    tuning: dict = field(default_factory=dict)
    population: dict = field(default_factory=dict)

    def __str__(self):
        settings = {key: value for key, value in vars(self).items() if key not in ("scores", "truth", "others")}
        return f"{self.scores.dtype} {settings}"

    @property
    def stated(self):
        """What the user says when tuning. In production they say nothing, and the thresholds file has to."""
        return {"kind": self.kind, "positive": self.positive, "lower_is_positive": self.lower_is_positive}

    def frame(self, order=slice(None)):
        prefix = "prob_" if self.task == "binary" else ""
        frame = pd.DataFrame(self.scores, columns=[prefix + name for name in self.columns])
        return frame.iloc[:, order]

    def predictions(self, order=slice(None), **stated):
        """With no names, columns can only match by position, so they keep their order."""
        scores, truth = self.frame(order), self.truth
        if self.task == "binary" and len(self.columns) == 2:
            scores.columns = np.array(self.columns)[order]
        if not self.named:
            scores = self.scores
        elif self.task == "multilabel":
            truth = pd.DataFrame(truth, columns=self.columns)
        return cutline.Predictions(scores, truth, columns=self.others, **stated)

    def true_cells(self, names):
        """Rows x labels, for the labels of the thresholds."""
        if self.task == "multilabel":
            return self.truth.astype(bool)
        classes = [self.positive] if self.task == "binary" else names
        return self.truth.astype(str)[:, None] == np.array(classes)

    def write(self, stem, with_truth=True):
        """A file as production would save it, with its columns in another order."""
        path = f"{stem}.{self.format}"
        if self.format == "npz":
            np.savez(path, scores=self.scores, **({"labels": self.truth} if with_truth else {}), **self.others)
            return path
        frame = self.frame(self.order).rename(columns=lambda name: f"score_{name.removeprefix('prob_')}")
        if self.task == "binary" and self.columns[0].isdecimal():  # score_0 could be a first model's
            frame.columns = [name.replace("score_", "score_class_") for name in frame.columns]
        if with_truth and self.task == "multilabel":
            frame = frame.assign(**{f"true_{name}": self.truth[:, index] for index, name in enumerate(self.columns)})
        elif with_truth:
            frame["label"] = self.truth
        frame = frame.assign(**self.others)
        if self.format == "parquet":
            frame.to_parquet(path)
        elif self.format == "csv":
            frame.to_csv(path, index=False)
        else:
            with open(path, "w") as file:
                file.writelines(json.dumps(row) + "\n" for row in frame.to_dict("records"))
        return path


def as_kind(logits, kind, exclusive):
    if kind in ("probabilities", "logprobs"):
        one_label, one_class = (expit, softmax) if kind == "probabilities" else (log_expit, log_softmax)
        return one_class(logits, axis=1) if exclusive else one_label(logits)
    return {
        "logits": logits,
        "raw": 50 + 7 * logits,
        "distances": 20 - logits,
        "levels": (logits + 5).round().clip(1, 10),
    }[kind]


def draw(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    shape, kind = TASKS[seed % len(TASKS)], KINDS[seed // len(TASKS) % len(KINDS)]
    if kind == "distances" and shape in ("multiclass", "one column, of the other class"):
        kind = "logits"
    named = shape == "one column, of the other class" or pick(True, True, False)
    task, positive = shape if shape.startswith("multi") else "binary", None
    if task == "multilabel":
        columns, truth = NAMES, (rng.random((ROWS, 4)) < 0.3).astype(int)
        logits = 2 * rng.normal(size=truth.shape) + 4 * truth - 3
    else:
        classes = NAMES if task == "multiclass" else pick(["ham", "spam"], ["0", "1"])
        columns = classes if named else [str(index) for index in range(len(classes))]
        places = rng.integers(len(columns), size=ROWS)
        truth = places if columns[0] == "0" else np.array(columns)[places]
        logits = 1.5 * rng.normal(size=(ROWS, len(columns))) + 3 * np.eye(len(columns))[places] - 1
        positive = pick(*columns) if task == "binary" else None
    if shape.startswith("one column"):
        scored = columns.index(positive) if shape == "one column" else 1 - columns.index(positive)
        logits, columns = (logits[:, scored] - logits[:, 1 - scored])[:, None], [columns[scored]]
    site = rng.choice(["east", "north", "west"], ROWS)
    logits[:, -1] += 1.5 * (site == "east")
    dtype = pick(np.float16, np.float32, np.float64)
    text_formats = ["csv", "jsonl"] * (dtype == np.float64)  # text does not say in what precision it was computed
    case = Case(
        task=task,
        kind=kind if kind in ("logits", "probabilities", "logprobs") else "raw",
        scores=as_kind(logits, kind, exclusive=task != "multilabel" and len(columns) > 1).astype(dtype),
        columns=columns,
        named=named,
        truth=truth,
        positive=positive,
        lower_is_positive=kind == "distances",
        others={"weight": rng.integers(1, 9, ROWS) / 2, "site": site},
        format=pick("parquet", *text_formats) if named else "npz",
        order=rng.permutation(len(columns)),
    )
    case.population = pick({}, {}, {"weight": "weight"}, {"prevalence": 0.1}, {"weight": "weight", "prevalence": 0.2})
    case.tuning = {"goal": pick(*GOALS), "method": pick("robust", "exact")}
    case.tuning |= pick({}, {"by": "site"})
    if task != "multiclass" and pick(True, False):
        case.tuning |= {"goal": "precision>=0.85", "review": pick("recall>=0.97", "flagged<=15%")}
    return case
