"""From whatever a model hands back to the names of the flagged labels."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.rule.batch import batch_of
from cutline.rule.deciding import Decider
from cutline.rule.pipelines import check_activation, check_nothing_hidden, pipeline_rows, table_of
from cutline.rule.rule import FLAG
from cutline.rule.spec import MANY_SCORES, ScoreSpec


def flagged_names(decider: Decider, scores: Any, kind: str | None, by: Any) -> list[list[str]]:
    spec = decider.rule.spec
    if spec.task == "spans":
        return _entity_types(decider, scores, kind, by)
    if (logits := _logits_of(scores, spec)) is not None:
        scores, kind = logits, kind or (None if spec.kind == "raw" else "logits")
    elif (rows := pipeline_rows(scores, spec)) is not None:
        return _named(spec, _flags_of_a_pipeline(decider, rows, kind, by))
    elif _is_a_list_of(Mapping, scores):
        scores = _by_label(scores)
    flags = decider.passing(scores, kind, by, (FLAG,))[0]
    if kind is None and isinstance(scores, Mapping):
        _warn_of_probabilities(scores, spec)
    return _named(spec, flags)


def _warn_of_probabilities(scores: Mapping[str, Any], spec: ScoreSpec) -> None:
    """Dictionaries mostly hold probabilities, so even a few are doubted. `passing` doubts many by itself."""
    values = batch_of(scores, spec).values
    if spec.kind == "logits" and 0 < values.size < MANY_SCORES and 0 <= values.min() <= values.max() <= 1:
        message = (
            "The thresholds are for logits, but these scores all lie within 0 to 1. They are read as logits. "
            'Say what they are with kind="probabilities" or kind="logits".'
        )
        warnings.warn(message, UserWarning, stacklevel=4)


def _named(spec: ScoreSpec, flags: Array) -> list[list[str]]:
    names: list[list[str]] = [[] for _ in range(len(flags))]
    for row, label in np.argwhere(flags).tolist():
        names[row].append(spec.names[label])
    return names


def _is_a_list_of(kinds: Any, value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(isinstance(one, kinds) for one in value)


def _logits_of(output: Any, spec: ScoreSpec) -> Any:
    """Of a model's output, or of what `Trainer.predict` returns; None for anything else."""
    if isinstance(output, Mapping):
        return output["logits"] if "logits" in output and "logits" not in spec.names else None
    if isinstance(output, tuple) and hasattr(output, "predictions"):
        return output.predictions[0] if isinstance(output.predictions, tuple) else output.predictions
    return None if hasattr(output, "iloc") else getattr(output, "logits", None)


def _by_label(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    for at, row in enumerate(rows):
        if row.keys() != rows[0].keys():
            raise InputError(f"row {at + 1} scores {listing(row)}, and row 1 {listing(rows[0])}. Give each the same.")
    return {name: [row[name] for row in rows] for name in rows[0]}


def _flags_of_a_pipeline(decider: Decider, rows: list[dict[str, Any]], stated: str | None, by: Any) -> Array:
    spec, kind = decider.rule.spec, stated or "probabilities"
    if stated is None and spec.kind == "raw":
        raise InputError(
            "the thresholds are for raw scores, and a pipeline gives probabilities. Call it with "
            'function_to_apply="none", and add kind="raw".'
        )
    table, hidden = table_of(rows, spec, stated)
    if stated is None:
        check_activation(table, hidden, spec)
    flags = decider.passing(table, kind, by, (FLAG,))[0]
    check_nothing_hidden(flags, hidden, spec)
    return flags


def _entity_types(decider: Decider, output: Any, kind: str | None, by: Any) -> list[list[str]]:
    """One text's spans, or a list of such. Each type is named once, in the order of the text."""
    texts = output if _is_a_list_of(list | tuple, output) else [output]
    try:
        spans = [span for text in texts for span in text]
        is_a_pipelines = any("entity_group" in span for span in spans)
    except TypeError:
        raise InputError('thresholds for spans apply to lists of {"label": ..., "score": ...}.') from None
    text_of_span = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    if np.ndim(by) and len(by) != len(texts):
        raise InputError(f"by= takes one value, or one for each of the {len(texts):,} texts, not {len(by):,}.")
    slices = np.asarray(by, object)[text_of_span] if np.ndim(by) else by
    flags = decider.passing(spans, kind or ("probabilities" if is_a_pipelines else None), slices, (FLAG,))[0]
    found: list[dict[str, None]] = [{} for _ in texts]
    for at in np.flatnonzero(flags).tolist():
        found[text_of_span[at]][str(spans[at].get("label", spans[at].get("entity_group")))] = None
    return [list(types) for types in found]
