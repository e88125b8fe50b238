"""Shortens a list of long names by leaving out the words that they share."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

GAP = "…"
FEWEST_LETTERS = 4  # a word that is cut shorter than this cannot be recognised
SEPARATORS = " \t\n_-/\\.,:;|>"


def short_names(names: Sequence[str], length: int) -> list[str]:
    """Return each of `names` with about `length` characters at most, in the same order.

    A name that fits is unchanged. A longer one keeps the words where it differs from the names that begin like it, and
    as many others as fit: "Fracture…left femur…" and "Fracture…right femur…". Different names always stay different.
    If their words are not enough for that, they are numbered, as in "Fracture…left… (2)".
    """
    if all(len(name) <= length for name in names):
        return list(names)
    shortened = _shortened(tuple(dict.fromkeys(names)), length)
    return [shortened[name] for name in names]


def menu_entries(names: Sequence[str], length: int = 28) -> dict[str, str]:
    """Map each name to its entry in a narrow menu: the short form to read, and then the whole name to search in."""
    pairs = zip(names, short_names(names, length), strict=True)
    return {name: name if short == name else f"{short} ({name})" for name, short in pairs}


@lru_cache(maxsize=8)  # a page asks for the same names each time that it is drawn
def _shortened(names: tuple[str, ...], length: int) -> dict[str, str]:
    """Map each of `names`, which are all different, to its short form."""
    # A word includes the separators after it. Text with none, such as Chinese or a hash, is cut into pieces.
    separators, longest_word = re.escape(SEPARATORS), max(FEWEST_LETTERS, length // 2)
    word = re.compile(f"[^{separators}]{{1,{longest_word}}}[{separators}]{{0,3}}|[{separators}]")
    split_names = [word.findall(name) for name in names]
    shortened = {
        name: name if len(name) <= length else _shorten(words, differences, length)
        for name, words, differences in zip(names, split_names, _differences(split_names), strict=True)
    }
    return _numbered(shortened)


def _differences(split_names: list[list[str]]) -> Iterator[list[int]]:
    """Yield for each name the positions of the words where it parts from another name that is the same up to there."""
    trie: dict[str, Any] = {}
    for words in split_names:
        node = trie
        for word in (*words, ""):  # the empty word marks the end, because a name can be the start of another
            node = node.setdefault(word, {})
    for words in split_names:
        node, positions = trie, []
        for position, word in enumerate(words):
            if len(node) > 1:
                positions.append(position)
            node = node[word]
        yield positions


def _shorten(words: list[str], differences: list[int], length: int) -> str:
    """Join as many of `words` as fit in `length` characters, giving priority to those at the `differences`."""
    kept = differences or [0]
    if len(_joined(words, kept)) > length:
        return _abbreviated(words, kept, length)
    # Add the first word, then the words after the last difference, then the words after the first.
    for run in ([0], range(kept[-1] + 1, len(words)), range(1, len(words))):
        for position in run:
            with_word = sorted({*kept, position})
            if len(_joined(words, with_word)) > length:
                break
            kept = with_word
    return _joined(words, kept)


def _joined(words: list[str], kept: Iterable[int]) -> str:
    """Join the words at the sorted positions `kept`, with a `GAP` wherever words are left out."""
    text, following = "", 0
    for position in kept:
        text = (text if position == following else text.rstrip(SEPARATORS) + GAP) + words[position]
        following = position + 1
    return text if following == len(words) else text.rstrip(SEPARATORS) + GAP


def _abbreviated(words: list[str], kept: list[int], length: int) -> str:
    """Join the first letters of the words at the positions `kept`, for when the whole words do not fit.

    If even those do not fit, the first word stays with the last ones, which are where the most similar names differ.
    """
    most_words = max(2, length // (FEWEST_LETTERS + len(GAP)))
    if len(kept) > most_words:
        kept = [kept[0], *kept[1 - most_words :]]
    start = GAP if kept[0] else ""
    letters = max(FEWEST_LETTERS, (length - len(start)) // len(kept) - len(GAP))
    return start + "".join(words[position][:letters].rstrip(SEPARATORS) + GAP for position in kept)


def _numbered(shortened: dict[str, str]) -> dict[str, str]:
    """Return `shortened` with a number after each short form that several names share. A whole name gets none."""
    uses = Counter(shortened.values())
    last_number: Counter[str] = Counter()
    distinct = {}
    for name, short in shortened.items():
        text = short
        while short != name and (uses[short] > 1 if text == short else text in uses):
            last_number[short] += 1
            text = f"{short} ({last_number[short]})"
        distinct[name] = text
    return distinct
