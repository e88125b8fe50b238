"""Files in; a dataset, or scores alone, out."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from cutline.data.dataset import Dataset
from cutline.data.scores import Scores
from cutline.data.spans import SpanDataset
from cutline.data.truth import NoTruthError
from cutline.data.unlabelled import need_truth
from cutline.errors import AmbiguityError, InputError, located, message_of, reword
from cutline.phrases import listing, quoted
from cutline.reading import ranker, refusals, summary_file
from cutline.reading.assembly import assemble, assemble_scores, other_columns, with_key_as_written
from cutline.reading.column_names import is_other, says_scores, says_truth
from cutline.reading.formats.detecting import read_tables
from cutline.reading.joining import Join, join
from cutline.reading.layouts import entities, prodigy
from cutline.reading.layouts.long_tables import widened, with_long_headings
from cutline.reading.layouts.proposal import Proposal, Tables
from cutline.reading.layouts.reshaping import reshaped, without_batch_axis
from cutline.reading.layouts.samples import SampleTable, weighted_if_a_sample
from cutline.reading.layouts.two_classes import as_one_table
from cutline.reading.options import ReadOptions, is_model_config, read_names
from cutline.reading.source import Source, damage_as
from cutline.reading.table import Field, Table
from cutline.rule.spec import ScoreSpec

__all__ = ["NoTruthError", "load_dataset", "load_scores", "naming_columns", "read_scores", "tables_in"]

Result = TypeVar("Result")

MOST_SHEETS_PAIRED = 6


def load_dataset(scores: Any, truth: Any = None, options: ReadOptions | None = None) -> Dataset:
    """Scores and truth, from one file or two. A file with no truth, or only blank truth, raises `NoTruthError`."""
    options = options or ReadOptions()
    sources = [Source.of(given) for given in (scores, truth) if given is not None]
    if not sources:
        raise InputError("a file of scores is needed.")
    if len(sources) > 1 and is_model_config(sources[1]):
        options = replace(options, names=options.names or read_names(sources[1]))
        del sources[1]
    with located(sources[0].name):
        if summary_file.is_summary(sources[0]):
            need_truth(summary := summary_file.read_summary(sources[0]))
            if truth is not None or options != ReadOptions():
                raise InputError("a summary already holds its truth and its reading. Give it alone, with no options.")
            return summary.with_reading(files=[sources[0].name])
    files = [source.name for source in sources]
    held = [tables_in(source, options, is_truth=at > 0) for at, source in enumerate(sources)]
    with located(" and ".join(files)), damage_as("data"):
        if both := as_one_table(held, files, options):
            dataset = _read(both.table, both.table, both.options)
            return weighted_if_a_sample(dataset.with_reading(files=files, truth=both.told))
        if len(held) > 1 and _likeness_to_scores(held[1]) > _likeness_to_scores(held[0]):  # an upload has no order
            held, files = held[::-1], files[::-1]
        title, dataset = _from_one_part(_pairs_of_parts(*held), lambda ours, theirs: _read(ours, theirs, options))
        return weighted_if_a_sample((dataset.with_reading(sheet=title) if title else dataset).with_reading(files=files))


def load_scores(
    file: Any, options: ReadOptions | None = None, wanted: ScoreSpec | None = None, may_stay_sparse: bool = False
) -> Scores | SpanDataset:
    """Scores without their truth; for entities, a dataset in which none is true.

    `wanted`, a rule's spec, is evidence for which columns to read. Matching them to the rule is left to `align`.
    With `may_stay_sparse`, a large file of top scores gives a `Sparse` in place of an array.
    """
    source, given = Source.of(file), options or ReadOptions()
    with located(source.name):
        if summary_file.is_summary(source):
            raise InputError("a summary holds counts, not each row's scores. Give one of its shards.")
    parts = [(table, table) for table in tables_in(source, given)]
    with located(source.name), damage_as("data"):
        return _from_one_part([parts], lambda table, _: read_scores(table, given, wanted, may_stay_sparse))[1]


def tables_in(source: Source, options: ReadOptions, is_truth: bool = False) -> list[Table]:
    with located(source.name), damage_as("data"):
        tables = read_tables(source)
        if options.sheet is not None and any(table.title for table in tables):
            titles = [table.title for table in tables]
            if options.sheet not in titles and not is_truth:
                raise InputError(f"there is no sheet or part {quoted(options.sheet)}. It has {listing(titles, 12)}.")
            tables = [table for table in tables if table.title == options.sheet] or tables
        return [reshaped(entities.by_sentence(table)) for table in tables]


@contextmanager
def naming_columns(proposal: Proposal) -> Iterator[None]:
    """End any refusal raised inside by saying which columns were being read."""
    try:
        yield
    except InputError as error:
        if not isinstance(error, AmbiguityError):
            reword(error, message_of(error), " ", refusals.as_read(proposal))
        raise


def _likeness_to_scores(tables: list[Table]) -> int:
    """0 with nothing like scores; 1 with fractions beside a column that is named as the truth; else 2."""
    fields = [one for table in tables for one in table.fields]
    fractions = [one for one in fields if one.content == "fractions" and not is_other(one.name)]
    if any(map(entities.is_predicted, fields)) or any(says_scores(one.name) for one in fractions):
        return 2
    has_truth = any(one.content == "yes-no" and says_truth(one.name) for one in fields)
    return 0 if not fractions else 1 if has_truth else 2


def _pairs_of_parts(ours: list[Table], theirs: list[Table] | None = None) -> list[list[tuple[Table, Table]]]:
    """Where scores and truth may be, in rounds: in one sheet, and failing that in two."""
    if theirs:
        return [[(a, b) for a in ours for b in theirs]]
    across = [(a, b) for a in ours for b in ours if a is not b] if len(ours) <= MOST_SHEETS_PAIRED else []
    return [[(a, a) for a in ours], across]


def _from_one_part(
    rounds: list[list[tuple[Table, Table]]], read: Callable[[Table, Table], Result]
) -> tuple[str, Result]:
    """The title and the reading of the one sheet, or pair of sheets, that holds predictions."""
    refused = []
    for pairs in rounds:
        found = {}
        for ours, theirs in pairs:
            try:
                found[ours.title or theirs.title] = read(ours, theirs)
            except InputError as refusal:
                refused.append((isinstance(refusal, AmbiguityError), ours.rows, refusal))
        if len(found) > 1:
            raise AmbiguityError("several sheets or parts hold predictions", "sheet", list(found))
        if found:
            return found.popitem()
    raise max(refused, key=lambda item: item[:2])[2]


def _with_saved_facts(options: ReadOptions, table: Table) -> ReadOptions:
    """A file from `cutline.save` needs no guessing."""
    if "cutline_predictions" not in table.facts:
        return options
    return replace(
        options,
        column=options.column or table.fields[0].name,
        truth_column=options.truth_column or ("truth" if "truth" in table.by_name else None),
        scores_are=options.scores_are or table.facts.get("kind") or None,
        task=options.task or table.facts.get("task"),
        lower_is_positive=options.lower_is_positive or bool(table.facts.get("lower_is_positive")),
    )


def _prepared(scores: Table, truth: Table, options: ReadOptions) -> Tables:
    """With one row for each example."""
    if scores is truth:
        options = _with_saved_facts(options, scores)
    ours, theirs = without_batch_axis(*with_long_headings(scores, truth))
    ours = entities.with_tags_spelled(widened(ours), options)
    return Tables(ours, ours if scores is truth else widened(theirs, is_truth=True), options)


def _read(scores: Table, truth: Table, options: ReadOptions) -> Dataset:
    """`truth` is `scores` itself when one file holds both."""
    if scores is truth and (sample := SampleTable.of(scores, options)):
        return sample.dataset(options)
    tables = _prepared(scores, truth, options)
    joined, dataset = (_read_entities if entities.holds_entities(tables.scores, tables.options) else _read_labels)(
        tables
    )
    if "long" in tables.scores.facts:
        dataset = dataset.with_reading(labels_from=quoted(tables.scores.facts["long"]))
    left_out = dataset.reading.get("rows_left_out", 0) + (joined.left_out if joined else 0)
    dataset = dataset.with_reading(rows_left_out=left_out)
    return dataset.with_reading(joined.notes, joined=joined.how) if joined else dataset


def _in_step(tables: Tables, used: Collection[Field] = ()) -> tuple[Join | None, Tables]:
    if tables.is_one_file:
        return None, tables
    joined = join(tables.scores, tables.truth, used, tables.options.join)
    ours, theirs = (
        table if isinstance(rows, slice) and rows == slice(None) else table.take(rows)
        for table, rows in ((tables.scores, joined.ours), (tables.truth, joined.theirs))
    )
    return joined, replace(tables, scores=ours, truth=theirs)


def _read_labels(tables: Tables) -> tuple[Join | None, Dataset]:
    joined, tables = _in_step(tables)
    choice = ranker.choose(tables)
    with naming_columns(choice.proposal):
        dataset = assemble(choice.proposal, tables)
    used = {one for side in choice.proposal.sides for one in side.fields}
    dataset = replace(dataset, **other_columns((tables.scores, tables.truth), dataset.rows, used))
    menus: dict[str, Any] = {"could_be_scores": choice.could_be_scores, "could_be_truth": choice.could_be_truth}
    first, *others = choice.proposal.scores.fields
    lone = {"column": first.name} if first.named and first.is_vector and not others else {}
    return joined, dataset.with_reading(choice.notes, **menus, **lone)


def _read_entities(tables: Tables) -> tuple[Join | None, Dataset]:
    predicted = entities.predicted_field(tables.scores, tables.options, alone=not tables.is_one_file)
    true = entities.true_field(tables.truth, predicted, tables.options)
    joined, tables = _in_step(prodigy.with_answers_merged(tables, true.name), {predicted, true})
    return joined, entities.assemble_entities(tables.scores, tables.truth, predicted.name, true.name, tables.options)


def read_scores(
    table: Table, options: ReadOptions, wanted: ScoreSpec | None, may_stay_sparse: bool = False
) -> Scores | SpanDataset:
    if sample := SampleTable.of(table, options):
        return sample.scores()
    table = with_key_as_written(table) if table.fields else table
    tables = replace(_prepared(table, table, options), wanted=wanted)
    task = wanted.task if wanted else None
    if task == "spans" or (task is None and entities.holds_entities(tables.scores, tables.options)):
        predicted = entities.predicted_field(tables.scores, tables.options, alone=True)
        return entities.assemble_entities(tables.scores, tables.scores, predicted.name, None, tables.options)
    proposal = ranker.choose_scores(tables)
    with naming_columns(proposal):
        scores = assemble_scores(proposal.scores, tables, may_stay_sparse)
    return replace(scores, **other_columns([tables.scores], scores.rows, proposal.scores.members))
