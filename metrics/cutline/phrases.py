"""Small pieces of sentences."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any


def quoted(value: object, longest: int = 60) -> str:
    text = str(value)
    return repr(text if len(text) <= longest else text[: longest - 1] + "…")


def listing(values: Iterable[object], most: int = 5) -> str:
    """'a', 'b' and 'c'; or the first few and how many more."""
    items = list(values)
    shown = [quoted(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def shell_word(path: object, on_windows: bool = os.name == "nt") -> str:
    """A path as one word of a command to copy. cmd.exe knows only double quotes, which no path there can hold."""
    text = str(path)
    if not on_windows:
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w.:/\\-]+", text) else f'"{text}"'


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def threshold_text(value: float) -> str:
    """With as many digits as it takes, so that whoever copies a threshold gets the same decisions."""
    return repr(float(value) + 0.0).removesuffix(".0")


def rough_text(value: float) -> str:
    """A score, or the end of a band: three digits that matter, counted from the nearer of 0 and 1."""
    if 0.9 < value < 1:
        return f"{1 - float(f'{1 - value:.3g}'):.15g}"
    return f"{value:.3g}" if abs(value) < 1 else f"{value:.6g}"


def heading(key: str) -> str:
    """One of our own keys, for people: macro_f1 gives 'macro F1'."""
    key = key.replace("average_precision", "AP").replace("roc_auc", "ROC-AUC").replace("cross_entropy", "cross-entropy")
    return " ".join(word.upper() if word in ("f1", "tp", "fp", "fn", "tn") else word for word in key.split("_"))


def with_interval(figures: Mapping[str, Any], rate: str) -> str:
    if figures[rate] is None:
        return "unknown"
    low, high = figures["intervals"][rate]
    return f"{figures[rate]:.3f} ({low:.2f} to {high:.2f})"
