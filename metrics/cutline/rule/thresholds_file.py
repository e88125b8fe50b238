"""Read and validate thresholds.json. docs/thresholds-file.md describes its keys.

The file holds a `Rule`, which makes the decisions, and a `Record` of how the rule was tuned. A *plain* file is just a
{label: threshold} object, which does not say what the scores are.
"""

import json
import os
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError, located
from cutline.finding import LABELS_CORRECTED
from cutline.paths import local_path
from cutline.phrases import listing, quoted
from cutline.rule.codec import DecodeError, decoded_at, decoder_for, number
from cutline.rule.edits import changed_labels
from cutline.rule.expected import Expected
from cutline.rule.names import NO, YES
from cutline.rule.record import LabelRecord, Record
from cutline.rule.rule import FLAG, Rule
from cutline.rule.scale import KINDS, Scale
from cutline.rule.spec import TASKS, BinaryHead, ScoreSpec

FILE_NAME, FORMAT = "thresholds.json", "cutline-thresholds"
VERSIONS = (1, 2)
LARGEST = sys.float_info.max  # replaces infinity, which JSON cannot hold
MOST_BYTES = 2**28

# The keys of the file, and of each label, that hold the rule. All other keys hold the record.
RULE_KEYS = (
    *("format", "version", "task", "score_kind", "operator", "cut_units", "named", "positive_column", "turned"),
    *("classes", "positive_class", "by", "slices", "labels", "test_vectors"),
)
LABEL_RULE_KEYS = ("name", "threshold", "cut", "review", "slices")
CHOICES = {"task": TASKS, "score_kind": (*KINDS, None), "cut_units": KINDS, "positive_column": (None, 0, 1)}


def read_thresholds(given: Any) -> tuple[Rule, Record]:
    """Read a thresholds file from a path, a folder, an open file or an upload."""
    name, data = _contents(given)
    with located(name):
        if len(data) > MOST_BYTES:
            raise InputError(f"a thresholds file is at most {MOST_BYTES >> 20} MiB. Is this the right file?")
        return from_document(_parsed(data))


def read_document(document: Any) -> tuple[Rule, Record]:
    """Read the contents of a thresholds file that are given as dicts and lists.

    They pass through JSON, so that they are checked as a file is, and the result shares nothing with the caller's.
    """
    try:
        text = json.dumps(document, default=_as_json_value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"these thresholds cannot be read ({error}). Give what `to_dict` returns.") from None
    return from_document(_parsed(text))


def _as_json_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


def _contents(given: Any) -> tuple[str, Any]:
    """Return the file's name for messages, and its bytes or text. At most one byte over the limit is read."""
    if hasattr(given, "read"):
        data = given.getvalue() if hasattr(given, "getvalue") else given.read(MOST_BYTES + 1)
        return Path(str(getattr(given, "name", "input"))).name, data
    if hasattr(given, "name") and hasattr(given, "data"):  # an upload
        return given.name, given.data[: MOST_BYTES + 1]
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a path is needed, not {type(given).__name__}.")
    path = local_path(given)
    name, path = (os.path.join(given, FILE_NAME), path / FILE_NAME) if path.is_dir() else (str(given), path)
    try:
        with path.open("rb") as file:
            return name, file.read(MOST_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{name}: there is no such file. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: cannot be read ({getattr(error, 'strerror', error)}).") from None


def _parsed(data: str | bytes) -> Any:
    """Parse the contents of the file as JSON. Refuse invalid JSON, and an object that has the same key twice."""
    try:
        try:
            return json.loads(
                data.lstrip("\ufeff") if isinstance(data, str) else data, object_pairs_hook=_object_without_repeats
            )
        except UnicodeDecodeError as error:  # json reads UTF-8, 16 and 32, and Notepad also writes Windows-1252
            return json.loads(
                error.object.decode("cp1252", errors="replace"), object_pairs_hook=_object_without_repeats
            )
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid JSON ({error}). Write it again with `cutline tune --out`.") from None


def _object_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        _refuse_repeats([key for key, _ in pairs])
    return document


def _refuse_repeats(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{listing(repeated)} appears more than once. Keep one.")


def _number(value: Any, what: str) -> float:
    """Return a JSON value as a float, or refuse it if it is not a finite number. `what` names it in the error."""
    try:
        return float(number(value))
    except DecodeError as error:
        raise InputError(f"{what} {error}.") from None


def from_document(document: Any) -> tuple[Rule, Record]:
    """Validate the parsed JSON of a thresholds file, or of a plain {label: threshold} file, and convert it."""
    if not isinstance(document, dict) or not document:
        raise InputError('a thresholds file is cutline\'s own, or a plain {"label": threshold} object.')
    if not isinstance(document.get("labels"), list) and document.get("format") != FORMAT:
        thresholds = [_number(value, f"the threshold of {quoted(name)}") for name, value in document.items()]
        rule = Rule(ScoreSpec(None, None, tuple(document)), np.array([[thresholds]]), None)
        return rule, Record((LabelRecord(),) * len(thresholds))
    try:
        _check_header(document)
        rule = _rule(document)
        return rule, _record(document, rule)
    except KeyError as error:
        raise _damaged("this thresholds file", f"the key {error} is missing") from None
    except (DecodeError, TypeError, AttributeError, IndexError) as error:
        raise _damaged("this thresholds file", error) from None


def _check_header(document: Mapping[str, Any]) -> None:
    """Validate the format version and the keys that describe the scores, and check that label names are unique."""
    version = document["version"]
    if version not in VERSIONS:
        raise InputError(f"it has format version {quoted(version)}; this cutline reads 1 and 2. Upgrade cutline.")
    for key, allowed in {**CHOICES, "operator": (">",) if version == 1 else (">", "<")}.items():
        if document[key] not in allowed:
            raise InputError(f"its {key} is {quoted(document[key])}, not one of {listing(allowed)}.")
    for key, annotation in (("by", str | None), ("slices", tuple[str | float, ...])):
        if key in document:
            decoded_at(key, decoder_for(annotation), document[key])
    if not document["labels"]:
        raise InputError("it has no labels. Write it again with `cutline tune`.")
    _refuse_repeats([str(label["name"]) for label in document["labels"]])


def implied_head(name: str, named: bool, positive_column: int | None, turned: bool) -> BinaryHead:
    """Return the classes and columns to assume for a binary thresholds file that has no `classes` key.

    The positive class is the label's `name` if the user chose that name (`named`), and "1" otherwise. `positive_column`
    is None if the model has one score column. `turned` says that this one column scores the negative class.
    """
    positive = name if named else "1"
    other = "0" if positive.lower() in YES else "1" if positive.lower() in NO else ""
    place = int(positive.lower() not in NO) if positive_column is None else positive_column
    classes = (other, positive) if place else (positive, other)
    return BinaryHead(classes, place, 1 if positive_column is None else 2, turned)


def _spec(document: Mapping[str, Any]) -> ScoreSpec:
    """Build the description of the scores from the file's keys, and refuse keys that contradict each other."""
    names, named = tuple(str(label["name"]) for label in document["labels"]), bool(document.get("named", True))
    task, kind, head = document["task"], document["score_kind"], None
    if task == "binary":
        head = implied_head(names[0], named, document["positive_column"], bool(document.get("turned")))
        if "classes" in document:
            classes = str(document["classes"][0]), str(document["classes"][1])
            positive = [classes[0] == document["positive_class"], classes[1] == document["positive_class"]]
            if sum(positive) != 1 or document["positive_column"] not in (None, positive.index(True)):
                raise InputError("its positive_class does not agree with its classes and its positive_column.")
            head = BinaryHead(classes, positive.index(True), head.columns, head.turned)
    from_tokens = task == "spans" and kind not in (None, document["cut_units"])
    spec = ScoreSpec(
        task, kind, names, named, head=head, lower_is_positive=document["operator"] == "<", from_tokens=from_tokens
    )
    if spec.units != document["cut_units"]:
        raise InputError(f"its cut_units is {quoted(document['cut_units'])}, which does not suit {task} {kind} scores.")
    return spec


def _rule(document: Mapping[str, Any]) -> Rule:
    """Build the rule from the file's thresholds and cuts. Refuse a review cut that is stricter than the flag cut."""
    spec, labels = _spec(document), document["labels"]
    slices = tuple(map(str, document.get("slices", ())))
    _refuse_repeats(list(slices))
    levels = 2 if any("review" in label for label in labels) else 1
    if document["version"] == 1 and (slices or levels > 1):
        raise InputError("it has slices or review cuts, which belong to format version 2.")
    thresholds, written_cuts = np.full((2, 1 + len(slices), levels, len(labels)), np.nan)
    places = np.empty(thresholds.shape, object)  # the label and slice of each entry, for error messages
    for position, (name, label) in enumerate(zip(spec.names, labels, strict=True)):
        if unlisted := set(label.get("slices", ())) - set(slices):
            raise InputError(f"{quoted(name)} has cuts for {listing(sorted(unlisted))}, which `slices` does not list.")
        entries = [label, *(label["slices"][slice_name] for slice_name in slices)]
        for slice_number, entry in enumerate(entries):
            place = quoted(name) + (f" in {quoted(slices[slice_number - 1])}" if slice_number else "")
            for level, part in enumerate([entry, entry.get("review", entry)][:levels]):
                cell = slice_number, level, position
                places[cell], thresholds[cell] = place, _number(part["threshold"], f"the threshold of {place}")
                if part.get("cut") is not None:
                    written_cuts[cell] = _number(part["cut"], f"the cut of {place}")
    cuts = _checked_cuts(thresholds, written_cuts, places, spec.scale())
    if (is_swapped := cuts > cuts[:, [FLAG]]).any():
        place = places[is_swapped][0]
        raise InputError(f"the review threshold of {place} is stricter than the one that flags. Swap them.")
    return Rule(spec, thresholds, cuts, document.get("by"), slices)


def _checked_cuts(thresholds: Array, written: Array, places: Array, scale: Scale) -> Array:
    """Return the cuts to apply, and refuse the file if a cut in it disagrees with the threshold beside it.

    The file stores each boundary twice: as a threshold for people to read, and as a cut in the scores' own units, which
    makes the decisions. The two disagree if someone edited only one of them.

    All three arrays and the result have shape (1 + slices) x levels x labels. The *levels* are the cut that flags a row
    and, if there is one, the looser cut that sends a row to review. `written` holds the cuts as the file gives them. It
    is NaN where the user deleted a cut, and that cut is computed from the threshold. `places` holds the words that name
    each entry in an error message: the label, and the slice if there is one.

    `scale` converts between thresholds and cuts. If lower scores are positive, as with distances, the returned cuts are
    negated, because cutline negates such scores so that higher always means more likely positive.
    """
    cuts = 0.0 - written if scale.lower_is_positive else written
    cuts = np.where(abs(cuts) == LARGEST, np.copysign(np.inf, cuts), cuts)
    is_deleted, implied = np.isnan(written), scale.thresholds(cuts)
    both_flag_everything = (np.maximum(implied, thresholds) <= 0) & (scale.units != "raw")
    with np.errstate(over="ignore"):
        disagrees = ~(is_deleted | both_flag_everything | np.isclose(implied, thresholds, rtol=1e-5, atol=1e-12))
    if disagrees.any():
        raise InputError(
            f"the threshold of {places[disagrees][0]} ({thresholds[disagrees][0]:g}) no longer agrees with its cut "
            f"({written[disagrees][0]:g}), which decides. After editing a threshold by hand, delete that label's cut."
        )
    cuts[is_deleted] = scale.cuts(thresholds[is_deleted])
    return cuts


def _record(document: Mapping[str, Any], rule: Rule) -> Record:
    """Read the record. If a threshold was edited, drop the estimates and findings that no longer hold."""
    entries = document["labels"]
    labels = tuple(_label_record(entry, position) for position, entry in enumerate(entries))
    try:
        record = Record.from_dict({key: document[key] for key in document if key not in RULE_KEYS}, labels)
    except DecodeError as error:
        if error.path[:2] == ("tuning", "workspace"):
            raise _damaged("its record of goals and locks", error) from None
        raise
    by_label = zip(rule.spec.names, entries, changed_labels(rule, record, document.get("test_vectors")), strict=True)
    edited = {name for name, entry, is_changed in by_label if is_changed or _lacks_a_cut(entry)}
    if not edited:
        return record
    named = zip(rule.spec.names, labels, strict=True)
    labels = tuple(_as_edited(label) if name in edited else label for name, label in named)
    findings = tuple(
        finding
        for finding in record.findings
        if finding.code == LABELS_CORRECTED or (finding.labels and edited.isdisjoint(finding.labels))
    )
    return replace(record, labels=labels, expected=Expected(), findings=findings)


def _label_record(entry: Mapping[str, Any], position: int) -> LabelRecord:
    """Read the record of one label. `entry` is the object at `position` in the file's list "labels"."""
    try:
        return LabelRecord.from_dict({key: entry[key] for key in entry if key not in LABEL_RULE_KEYS})
    except DecodeError as error:
        part = f"the {error.path[0]} of {quoted(entry['name'])}"
        raise _damaged(part, error.inside("labels", position)) from None


def _as_edited(record: LabelRecord) -> LabelRecord:
    """Drop what was true only of the label's old threshold. The goal stays, so that `check` still tests it."""
    return replace(record, status="fixed", note=None, expected=None, flags=None, checksum=None, edited=True)


def _lacks_a_cut(label: Mapping[str, Any]) -> bool:
    """Return whether one of the label's cuts was deleted, which is one way to edit a threshold by hand."""
    slices = [label, *label.get("slices", {}).values()]
    return any(part.get("cut") is None for entry in slices for part in (entry, entry.get("review", entry)))


def _damaged(part: str, cause: object) -> InputError:
    """Return the error to raise when a `part` of the file has a missing key or a value of the wrong type."""
    return InputError(f"{part} is damaged: {cause}. Correct it, or write the file again with `cutline tune`.")
