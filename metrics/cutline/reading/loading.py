"""Files in, a dataset out."""

from dataclasses import replace
from typing import Any

from cutline.core.dataset import Dataset
from cutline.errors import AmbiguityError, InputError, located
from cutline.phrases import listing, quoted
from cutline.reading import summary_file
from cutline.reading.assembly import assemble
from cutline.reading.column_names import is_other
from cutline.reading.formats.detecting import read_tables
from cutline.reading.joining import Join, join
from cutline.reading.layouts import entities
from cutline.reading.layouts.reshaping import reshaped, without_batch_axis
from cutline.reading.options import ReadOptions
from cutline.reading.pairing import pair
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Table


def tables_in(source: Source, options: ReadOptions, truth_only: bool = False) -> list[Table]:
    with located(source.name), damage_as("data"):
        tables = read_tables(source)
        if options.sheet is not None and any(table.title for table in tables):
            titles = [table.title for table in tables]
            if options.sheet not in titles and not truth_only:
                raise InputError(f"there is no sheet or part {quoted(options.sheet)}. It has {listing(titles, 12)}.")
            tables = [table for table in tables if table.title == options.sheet] or tables
        return [reshaped(entities.by_sentence(table), truth_only) for table in tables]


def load_dataset(scores: Any, truth: Any = None, options: ReadOptions | None = None) -> Dataset:
    options = options or ReadOptions()
    sources = [Source.of(given) for given in (scores, truth) if given is not None]
    if not sources:
        raise InputError("a file of scores is needed.")
    with located(sources[0].name):
        if summary_file.is_summary(sources[0]):
            if truth is not None or options != ReadOptions():
                raise InputError("a summary already holds its truth and its reading. Give it alone, with no options.")
            return summary_file.read_summary(sources[0]).described(files=[sources[0].name])
    ours = tables_in(sources[0], options)
    theirs = tables_in(sources[1], options, truth_only=True) if len(sources) > 1 else None
    files = [source.name for source in sources]
    with located(" and ".join(files)), damage_as("data"):
        if theirs and _could_be_scores(theirs) and not _could_be_scores(ours):  # an upload has no order
            ours, theirs, files = theirs, tables_in(sources[0], options, truth_only=True), files[::-1]
        return _read_best(ours, theirs, options).described(files=files)


def _could_be_scores(tables: list[Table]) -> bool:
    fields = [one for table in tables for one in table.fields]
    return any((one.content == "fractions" and not is_other(one.name)) or entities.is_predicted(one) for one in fields)


def _read_best(ours: list[Table], theirs: list[Table] | None, options: ReadOptions) -> Dataset:
    """The one sheet, or pair of sheets, that holds predictions."""
    rounds = [[(a, b) for a in ours for b in theirs]] if theirs else [[(a, a) for a in ours]]
    if not theirs and 1 < len(ours) <= 6:
        rounds.append([(a, b) for a in ours for b in ours if a is not b])
    refusals = []
    for pairs in rounds:
        found = {}
        for a, b in pairs:
            try:
                found[a.title or b.title] = interpret(a, b, options)
            except InputError as refusal:
                refusals.append((isinstance(refusal, AmbiguityError), a.rows, refusal))
        if len(found) > 1:
            raise AmbiguityError("several sheets or parts hold predictions", "sheet", list(found))
        for title, dataset in found.items():
            return dataset.described(sheet=title) if title else dataset
    raise max(refusals, key=lambda item: item[:2])[2]


def with_saved_facts(options: ReadOptions, table: Table) -> ReadOptions:
    """A file from `cutline.save` needs no guessing."""
    if "cutline_predictions" not in table.facts:
        return options
    return replace(
        options,
        column=options.column or table.fields[0].name,
        truth_column=options.truth_column or ("truth" if "truth" in table.by_name else None),
        scores_are=options.scores_are or table.facts.get("kind") or None,
        task=options.task or table.facts.get("task"),
    )


def interpret(scores: Table, truth: Table, options: ReadOptions) -> Dataset:
    """`truth` is `scores` itself when one file holds both."""
    options = with_saved_facts(options, scores) if scores is truth else options
    scores, truth = without_batch_axis(scores, truth)
    spelled = entities.with_tags_spelled(scores, options)
    scores, truth = spelled, spelled if truth is scores else truth
    if entities.holds_entities(scores, options):
        predicted = entities.predicted_field(scores, options, alone=scores is not truth)
        true = entities.true_field(truth, predicted, options)
        joined, ours, theirs = _aligned(scores, truth, {predicted, true}, options)
        dataset = entities.assemble_entities(ours, theirs, predicted.name, true.name, options)
    else:
        pairing, score_menu, truth_menu = pair(scores, truth, options)
        used = {scores.by_name[name] for name in pairing.scores.fields}
        used |= {truth.by_name[name] for name in pairing.truth.fields}
        joined, ours, theirs = _aligned(scores, truth, used, options)
        dataset = assemble(pairing, ours, theirs, options)
        dataset = dataset.described(could_be_scores=score_menu, could_be_truth=truth_menu)
    if "long" in scores.facts:
        dataset = dataset.described(labels_from=quoted(scores.facts["long"]))
    left_out = dataset.reading.get("rows_left_out", 0) + (joined.left_out if joined else 0)
    dataset = dataset.described(rows_left_out=left_out)
    return dataset.described(joined.notes, joined=joined.how) if joined else dataset


def _aligned(scores: Table, truth: Table, used: Any, options: ReadOptions) -> tuple[Join | None, Table, Table]:
    if scores is truth:
        return None, scores, truth
    joined = join(scores, truth, used, options.join)
    ours, theirs = (
        table if isinstance(rows, slice) and rows == slice(None) else table.take(rows)
        for table, rows in ((scores, joined.ours), (truth, joined.theirs))
    )
    return joined, ours, theirs
