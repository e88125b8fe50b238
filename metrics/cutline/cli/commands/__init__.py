"""One module for each command. Each has `add_arguments(parser)`, and `run(args)`, which returns the exit status."""

PURPOSES = {
    "app": "open the dashboard (the default); with no file, on the demo",
    "score": "run a Hugging Face model on texts, and save its logits with their truth",
    "evaluate": "print every metric at given thresholds",
    "tune": "choose thresholds, and say what they will score on new rows",
    "apply": "write decisions for unlabelled scores",
    "code": "write Python, SQL or JavaScript that applies thresholds without cutline",
    "check": "a CI gate: exit with 1 if thresholds no longer deliver",
    "sample": "choose the most informative rows for someone to label",
    "compare": "compare models on the same rows",
    "report": "write one self-contained HTML report",
    "ner": "run a spaCy pipeline, and write its counts, confusion matrix and scores",
    "summarize": "reduce shards of any size to a small summary",
}
