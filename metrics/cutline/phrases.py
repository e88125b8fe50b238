"""Writes values, lists and numbers for use in sentences."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence

LONGEST_NAME = 250  # long enough for the description of a medical code, which may differ from another in one word


def quoted(value: object, longest: int = LONGEST_NAME) -> str:
    """Put a value in quotes, cutting it short with "…" if it has more than `longest` characters."""
    return repr(shortened(str(value), longest))


def shortened(text: str, longest: int) -> str:
    """Return `text` with at most `longest` characters, of which the last is "…" if any were cut off."""
    return text if len(text) <= longest else text[: longest - 1] + "…"


def listing(values: Iterable[object], most: int = 5) -> str:
    """List values in quotes: 'a', 'b' and 'c'. After the first `most`, say only how many more there are."""
    items = list(values)
    shown = [quoted(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def shell_word(path: object, on_windows: bool = os.name == "nt") -> str:
    """Quote a path or a value so that a shell takes it as one word.

    cmd.exe knows only double quotes, which a Windows path cannot contain.
    """
    text = str(path)
    if not on_windows:
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w.:/\\-]+", text) else f'"{text}"'


def counted(number: float, noun: str, plural: str = "") -> str:
    """Write a number with its noun in the singular or the plural: "1 row", "1,200 rows"."""
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"


def threshold_text(value: float) -> str:
    """Write a threshold without rounding it, so that whoever copies a threshold gets the same decisions."""
    return repr(float(value) + 0.0).removesuffix(".0")


def rough_text(value: float) -> str:
    """Round a score to three significant digits, counted from the nearer of 0 and 1: 0.0123 or 0.99877."""
    if 0.9 < value < 1:
        return f"{1 - float(f'{1 - value:.3g}'):.15g}"
    return f"{value:.3g}" if abs(value) < 1 else f"{value:.6g}"


def metric_text(value: float | None) -> str:
    """Write a metric with three decimals, or with three significant digits if it is small. None is "unknown"."""
    if value is None:
        return "unknown"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3f}" if abs(value) >= 0.01 or value == 0 else f"{value:.3g}"


def share_text(share: float) -> str:
    """Write a share as a percentage: with two decimals if it is under 10%, and otherwise with one."""
    return f"{share:.{2 if share < 0.1 else 1}%}"


def estimate_text(
    value: float | None, interval: Sequence[float] | None, text: Callable[[float], str] = metric_text
) -> str:
    """Write a metric with its interval, if it has one: "0.600 (0.579 to 0.623)". None is "no estimate"."""
    if value is None:
        return "no estimate"
    return text(value) + (f" ({text(interval[0])} to {text(interval[1])})" if interval else "")


def heading(key: str) -> str:
    """Turn a key of our JSON into a heading: "macro_f1" becomes "macro F1"."""
    key = key.replace("average_precision", "AP").replace("roc_auc", "ROC-AUC").replace("cross_entropy", "cross-entropy")
    return " ".join(word.upper() if word in ("f1", "tp", "fp", "fn", "tn") else word for word in key.split("_"))
