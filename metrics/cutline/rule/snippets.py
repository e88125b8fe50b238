"""A few lines that apply a thresholds file where cutline is not installed. Tests run these very lines."""

from cutline.rule.thresholds import Thresholds

LOAD = 'with open("thresholds.json", encoding="utf-8") as file:\n    labels = json.load(file)["labels"]\n'
WORDS = {
    "numpy": {
        "import": "import numpy as np",
        "cuts": 'np.array([label["cut"] for label in labels])',
        "wide": "scores.astype(np.float64)",
        "narrow": "cuts.astype(scores.dtype)",
        "here": "cuts",
        "softmax": "scores = np.exp(scores - scores.max(1, keepdims=True))\n    scores /= scores.sum(1, keepdims=True)",
        "top": "(np.arange(len(cuts)) == scores.argmax(1)[:, None])",
    },
    "torch": {
        "import": "import torch",
        "cuts": 'torch.tensor([label["cut"] for label in labels], dtype=torch.float64)',
        "wide": "scores.double()",
        "narrow": "cuts.to(scores)",
        "here": "cuts.to(scores.device)",
        "softmax": "scores = scores.softmax(1)",
        "top": "torch.nn.functional.one_hot(scores.argmax(1), len(cuts)).bool()",
    },
}


def snippet(chosen: Thresholds, library: str) -> str:
    """Source code that defines `flagged(scores)`. No name of the user's is written into it."""
    if chosen.task == "spans":
        return (
            f'import json\n\n{LOAD}cuts = {{label["name"]: label["cut"] for label in labels}}\n\n\n'
            'def flagged(spans):\n    return [span["score"] > cuts[span["label"]] for span in spans]\n'
        )
    word, column = WORDS[library], chosen.positive_column
    widened = chosen.kind == "logits" or chosen.turned
    steps = [f"scores = {word['wide']}  # in half precision, the cuts would move"] if widened else []
    if column is not None:
        other = f" - scores[:, [{1 - column}]]" if chosen.kind == "logits" else ""
        steps.append(f"scores = scores[:, [{column}]]{other}")
    elif chosen.task == "binary":
        turn = ("1 - " if chosen.kind == "probabilities" else "-") if chosen.turned else ""
        steps.append(f"scores = {turn}scores.reshape(-1, 1)")
    if chosen.task == "multiclass" and chosen.kind == "logits":
        steps.append(word["softmax"])
    test = f"scores > {word['here' if widened else 'narrow']}"
    steps.append(f"return ({test}) & {word['top']}" if chosen.task == "multiclass" else f"return {test}")
    body = "".join(f"    {step}\n" for step in steps)
    return (
        f"import json\n\n{word['import']}\n\n{LOAD}cuts = {word['cuts']}\n\n\ndef flagged(scores):  # "
        f"{chosen.kind}\n{body}"
    )
