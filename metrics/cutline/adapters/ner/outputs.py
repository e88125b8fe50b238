"""The files that `cutline ner` writes."""

import json
from pathlib import Path

import pandas as pd

from cutline.adapters.ner.running import PipelineRun
from cutline.adapters.ner.scorer import OUTSIDE
from cutline.render.charts.confusion_png import confusion_png
from cutline.writing import atomically, csv_text, write_text


def write_outputs(run: PipelineRun, folder: Path) -> None:
    names = [*(name for name in run.tally.types if name != OUTSIDE), OUTSIDE]
    counts = pd.DataFrame([[run.tally.confusion[true, said] for said in names] for true in names], names, names)
    picture = confusion_png(counts)
    write_text(folder / "metrics.json", json.dumps(run.metrics, indent=2, ensure_ascii=False) + "\n")
    write_text(folder / "predictions.jsonl", "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in run.records))
    write_text(folder / "confusion.csv", csv_text(counts.reset_index(names="TARGETS", allow_duplicates=True)))
    with atomically(folder / "confusion.png") as file:
        file.write(picture)
