"""Turns parsed tables into a dataset, or into scores alone: it reshapes them, joins them and chooses their columns."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from cutline.data import masks
from cutline.data.dataset import Dataset
from cutline.data.out_of_scope import refuse_out_of_scope
from cutline.data.row_values import values_at
from cutline.data.scores import Scores
from cutline.data.spans import SpanDataset
from cutline.errors import AmbiguityError, InputError, message_of, reword
from cutline.phrases import quoted
from cutline.reading import ranker, refusals
from cutline.reading.assembly import assemble, assemble_scores, other_columns, with_key_as_written
from cutline.reading.joining import POSITION, Join, join
from cutline.reading.layouts import boxes, entities, prodigy
from cutline.reading.layouts.long_tables import pivot_if_long, with_long_headings
from cutline.reading.layouts.mask_arrays import shape_of_masks, table_of_pixels, with_plain_masks
from cutline.reading.layouts.reshaping import without_batch_axis
from cutline.reading.layouts.samples import SampleTable
from cutline.reading.proposal import InputTables, Proposal
from cutline.reading.table import Field, Table
from cutline.rule.read_options import ReadOptions
from cutline.rule.spec import ScoreSpec


@contextmanager
def naming_columns(proposal: Proposal) -> Iterator[None]:
    """Extend any `InputError` from the `with` block with a sentence that names the columns of scores and truth."""
    try:
        yield
    except InputError as error:
        if not isinstance(error, AmbiguityError):
            reword(error, message_of(error), " ", refusals.columns_used(proposal))
        raise


def _with_saved_facts(options: ReadOptions, table: Table) -> ReadOptions:
    """If `cutline.save` wrote the file, fill the unset options from the file's metadata, so that nothing is guessed."""
    if "cutline_predictions" not in table.facts:
        return options
    is_saved_as_distances = bool(table.facts.get("lower_is_positive"))
    return replace(
        options,
        column=options.column or table.fields[0].name,
        truth_column=options.truth_column or ("truth" if "truth" in table.by_name else None),
        scores_are=options.scores_are or table.facts.get("kind") or None,
        task=options.task or table.facts.get("task"),
        lower_is_positive=options.lower_is_positive or (is_saved_as_distances and not options.higher_is_positive),
    )


def prepared(scores: Table, truth: Table, options: ReadOptions) -> InputTables:
    """Reshape both tables so that they have one row for each example. Masks keep one row for each image."""
    is_one_file = scores is truth
    if is_one_file and SampleTable.of(scores, options):
        return InputTables(scores, scores, options)
    if is_one_file:
        options = _with_saved_facts(options, scores)
    if options.task == "binary":
        truth = with_plain_masks(truth)
        scores = truth if is_one_file else scores
    if shape_of_masks(scores, truth):
        return InputTables(scores, truth, options)
    scores, truth = without_batch_axis(*with_long_headings(scores, truth))
    scores = entities.with_tags_spelled(pivot_if_long(scores), options)
    return InputTables(scores, scores if is_one_file else pivot_if_long(truth, is_truth=True), options)


def dataset_from_tables(scores: Table, truth: Table, options: ReadOptions) -> Dataset:
    """Read a dataset from two tables. `truth` is `scores` itself if one file holds both."""
    return read_prepared(prepared(scores, truth, options))


def read_prepared(tables: InputTables) -> Dataset:
    """Read a dataset from the result of `prepared`."""
    if tables.is_one_file and (sample := SampleTable.of(tables.scores, tables.options)):
        return sample.dataset(tables.options)
    try:
        if shape := shape_of_masks(tables.scores, tables.truth):
            joined, dataset = _read_masks(tables) if tables.options.task == "binary" else _read_batches(tables, shape)
        elif entities.holds_entities(tables.scores, tables.options):
            joined, dataset = _read_entities(tables)
        else:
            joined, dataset = _read_labels(tables)
    except InputError:
        boxes.refuse_detections(tables, None)
        raise
    boxes.refuse_detections(tables, dataset)
    if "long" in tables.scores.facts:
        dataset = dataset.with_reading(labels_from=quoted(tables.scores.facts["long"]))
    left_out = (dataset.reading.rows_left_out or 0) + (joined.left_out if joined else 0)
    dataset = dataset.with_reading(rows_left_out=left_out)
    if joined is None:
        return dataset
    return dataset.with_reading(joined.notes, joined=joined.how, joined_by_position=joined.by_position)


def _with_rows_matched(tables: InputTables, used: Collection[Field] = ()) -> tuple[Join | None, InputTables]:
    """Return how the rows of two files were joined (None for one file), and the tables with their rows in one order.

    The columns in `used` already have a role, so they cannot be the id to join on.
    """
    if tables.is_one_file:
        return None, tables
    joined = join(tables.scores, tables.truth, used, tables.options.join)
    scores, truth = (
        table if isinstance(rows, slice) and rows == slice(None) else table.take(rows)
        for table, rows in ((tables.scores, joined.score_rows), (tables.truth, joined.truth_rows))
    )
    return joined, replace(tables, scores=scores, truth=truth)


def _read_labels(tables: InputTables) -> tuple[Join | None, Dataset]:
    """Read a binary, multi-class or multi-label dataset. Also return how two files were joined."""
    joined, tables = _with_rows_matched(tables)
    choice = ranker.choose(tables)
    with naming_columns(choice.proposal):
        dataset = assemble(choice.proposal, tables)
    used = {field for columns in choice.proposal.sides for field in columns.fields}
    dataset = replace(dataset, **other_columns((tables.scores, tables.truth), dataset.rows, used))
    scores, truth = choice.proposal.sides
    is_one_named_column = len(scores.fields) == 1 and scores.first.named and scores.first.is_vector
    return joined, dataset.with_reading(
        choice.notes,
        scores_title=scores.title,
        could_be_scores=tuple(choice.could_be_scores),
        could_be_truth=tuple(choice.could_be_truth),
        column=scores.first.name if is_one_named_column else None,
        truth_column=truth.first.name,
    )


def _read_masks(tables: InputTables) -> tuple[Join | None, Dataset]:
    """Read masks as a binary dataset with a row for each pixel. Also return how two files' images were joined."""
    joined, images = _with_rows_matched(tables)
    shape = shape_of_masks(images.scores, images.truth)
    assert shape is not None
    scores = table_of_pixels(images.scores, shape)
    truth = scores if images.is_one_file else table_of_pixels(images.truth, shape)
    dataset = _read_labels(InputTables(scores, truth, replace(images.options, join=POSITION)))[1]
    of_images = other_columns((images.scores, images.truth), shape[0], ())["columns"]
    image = masks.image_of_pixel(shape)
    dataset = replace(dataset, columns={name: values_at(values, image) for name, values in of_images.items()})
    return joined, masks.grouped_by_image(dataset, shape)


def _read_batches(tables: InputTables, shape: masks.Shape) -> tuple[Join | None, Dataset]:
    """Read arrays of this `shape` as batches x rows x labels, and say that they could be masks."""
    scores, truth = without_batch_axis(tables.scores, tables.truth)
    flat = replace(tables, scores=scores, truth=truth)
    with masks.offering_masks():
        joined, dataset = (_read_entities if entities.holds_entities(scores, tables.options) else _read_labels)(flat)
    is_settled = tables.options.task or tables.names or len(dataset.names) != shape[-1] or dataset.has_spans
    return joined, dataset if is_settled else dataset.with_reading([masks.read_as_labels(shape)])


def _read_entities(tables: InputTables) -> tuple[Join | None, Dataset]:
    """Read a dataset of spans. Also return how two files were joined."""
    refuse_out_of_scope(tables.options.out_of_scope, "spans")
    predicted = entities.predicted_field(tables.scores, tables.options, alone=not tables.is_one_file)
    true = entities.true_field(tables.truth, predicted, tables.options)
    joined, tables = _with_rows_matched(prodigy.with_answers_merged(tables, true.name), {predicted, true})
    return joined, entities.assemble_entities(tables.scores, tables.truth, predicted.name, true.name, tables.options)


def scores_from_table(
    table: Table, options: ReadOptions, wanted: ScoreSpec | None, may_stay_sparse: bool = False
) -> Scores | SpanDataset:
    """Read the scores of one table, as `load_scores` describes."""
    if sample := SampleTable.of(table, options):
        return sample.scores()
    table = with_key_as_written(table) if table.fields else table
    shapes = (field.values.shape for field in table.fields if field.has_fractions)
    if wanted and wanted.head and any(masks.mask_shape(shape, shape) for shape in shapes):
        raise InputError("these scores look like masks. Flatten them to one score a row, as reshape(-1) does.")
    flat = without_batch_axis(table, table)[0]
    tables = replace(prepared(flat, flat, options), wanted=wanted)
    task = wanted.task if wanted else None
    if task == "spans" or (task is None and entities.holds_entities(tables.scores, tables.options)):
        predicted = entities.predicted_field(tables.scores, tables.options, alone=True)
        return entities.assemble_entities(tables.scores, tables.scores, predicted.name, None, tables.options)
    proposal = ranker.choose_scores(tables)
    with naming_columns(proposal):
        scores = assemble_scores(proposal.scores, tables, may_stay_sparse)
    return replace(scores, **other_columns([tables.scores], scores.rows, proposal.scores.members))
