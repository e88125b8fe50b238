"""Find segmentation masks among a file's arrays, and make a table with one row for each pixel."""

from dataclasses import replace
from itertools import product

from cutline.data.masks import Shape, mask_shape, pixel_rows, without_one_hot_axis
from cutline.reading import column_names
from cutline.reading.table import Field, Table


def shape_of_masks(scores: Table, truth: Table) -> Shape | None:
    """Return the `mask_shape` of the first pair of arrays that could be scores and true masks, or None."""
    could_be_scores = [field for field in _images_in(scores) if field.has_fractions]
    could_be_truth = [field for field in _images_in(truth) if not column_names.suggests_scores(field.name)]
    pairs = (pair for pair in product(could_be_scores, could_be_truth) if pair[0] is not pair[1])
    return next(filter(None, (mask_shape(first.values.shape, second.values.shape) for first, second in pairs)), None)


def with_plain_masks(truth: Table) -> Table:
    """Return the table with the foreground in place of each array of one-hot masks."""
    one_hot = [field for field in _images_in(truth) if field.content == "yes-no"]
    plain = {field: replace(field, values=without_one_hot_axis(field.values)) for field in one_hot}
    return truth.with_fields(plain.get(field, field) for field in truth.fields) if plain else truth


def _images_in(table: Table) -> list[Field]:
    return [field for field in table.fields if field.values.ndim >= 3]


def table_of_pixels(table: Table, shape: Shape) -> Table:
    """Return the arrays of `table` that fit masks of this `shape`, with one row for each pixel."""
    fitting = [field for field in _images_in(table) if mask_shape(field.values.shape, shape)]
    return table.with_fields(_as_pixels(field, shape) for field in fitting)


def _as_pixels(field: Field, shape: Shape) -> Field:
    """Flatten an array. A name such as "gt_mask" is not judged, since elsewhere "mask" means an attention mask."""
    named = field.named and not column_names.is_metadata(field.name)
    return replace(field, values=pixel_rows(field.values, shape), named=named)
