"""Score the sentences in entities.txt with a BERT tagger, and save them as the entity demo.

python data/make_entities.py
"""

import json
import re
from pathlib import Path
from typing import Any

import transformers

MODEL = "dslim/bert-base-NER"
MARK = re.compile(r"\[([^\]|]+)\|([A-Z]+)\]")


def unmarked(line: str) -> dict[str, Any]:
    """'[Oslo|LOC] is cold' as its text and spans."""
    spans = []
    for mark in MARK.finditer(line):
        start = len(MARK.sub(r"\1", line[: mark.start()]))
        spans.append({"start": start, "end": start + len(mark[1]), "label": mark[2]})
    return {"text": MARK.sub(r"\1", line), "spans": spans}


def main() -> None:
    folder = Path(__file__).parent
    tagger = transformers.pipeline("token-classification", MODEL, aggregation_strategy="first")
    with (folder / "entities.jsonl").open("w", encoding="utf-8") as file:
        for line in (folder / "entities.txt").read_text(encoding="utf-8").splitlines():
            row = unmarked(line)
            row["casing"] = "lower" if row["text"].islower() else "upper" if row["text"].isupper() else "mixed"
            row["predictions"] = [
                {
                    "start": entity["start"],
                    "end": entity["end"],
                    "label": entity["entity_group"],
                    "score": round(float(entity["score"]), 6),
                }
                for entity in tagger(row["text"])
            ]
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
