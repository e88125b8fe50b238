"""Says how a file was read, in sentences for someone who is new to cutline. `how_read` is the short form."""

from cutline.data.dataset import Dataset
from cutline.phrases import counted, listing, quoted

TASKS = {
    "binary": "Yes or no (binary): a row is flagged if its score passes the threshold.",
    "multilabel": "Multi-label: a row can have any number of the labels. Each label has its own threshold.",
    "multiclass": "Multi-class: a row has at most one class. Its top class is flagged if that passes its threshold.",
    "spans": "Entities: the model marks stretches of text and gives each a type. Each type has its own threshold.",
}
KINDS = {
    "probabilities": "Probabilities, from 0 to 1.",
    "logits": "Logits: the model's outputs before they become probabilities. Thresholds are shown as probabilities.",
    "logprobs": "Logarithms of probabilities. Thresholds are shown as probabilities.",
    "raw": "Raw scores on a scale of their own. Thresholds are on the same scale.",
    None: "None. These predictions have no scores, so there is nothing to threshold.",
}
LISTED_LABELS = 4


def reading_facts(data: Dataset) -> dict[str, str]:
    """Return a heading and a text for each fact about how `data` was read. Facts that do not apply are left out."""
    reading, head = data.reading, data.spec.head
    left_out = f", and {reading.rows_left_out:,} left out" if reading.rows_left_out else ""
    scores_file, truth_file = reading.files if len(reading.files) == 2 and reading.joined else (None, None)
    facts = {
        "Task": TASKS[data.task],
        "Positive class": head and f"{quoted(head.positive_class)} is what the model should find.",
        "Labels": None if head else _labels(data),
        "Rows": f"{data.rows:,} used{left_out}",
        "Rows represent": data.population.in_words(),
        "Files stacked": reading.parts and f"{len(reading.parts):,}: {listing(reading.parts, LISTED_LABELS)}",
        "Sheet": reading.sheet,
        "Scores from": _place(reading.scores, scores_file),
        "Kind of score": KINDS[data.kind] + " Lower scores are positive." * data.spec.lower_is_positive,
        "True labels from": _place(reading.truth, truth_file),
        "Label names from": reading.labels_from,
        "Rows paired": reading.joined and reading.joined + ": both must be in one order" * reading.joined_by_position,
        "Entities match": {"exact": "if start, end and type are equal", "overlap": "if they overlap"}.get(
            reading.matching or ""
        ),
        "Summary of": reading.shards and counted(reading.shards, "file"),
    }
    return {name: text for name, text in facts.items() if text}


def _labels(data: Dataset) -> str:
    advice = "" if data.named else ". The file has no names, so drop a file with one name on each line."
    return f"{len(data.names):,}: {listing(data.names, LISTED_LABELS)}{advice}"


def _place(columns: str | None, file: str | None) -> str | None:
    return f"{columns} in {file}" if columns and file else columns
