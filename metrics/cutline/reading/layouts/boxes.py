"""Refuse an object detector's boxes, whose category would be taken for their truth.

A detector's box is right if it overlaps a true box, and cutline does not match boxes. Once they are matched, each box
has its own yes-or-no truth, and the table is an ordinary one. Thresholds can be applied to boxes without any truth.
"""

from cutline.arrays import is_sequence
from cutline.data.dataset import Dataset
from cutline.data.truth import NoTruthError
from cutline.messages import Option
from cutline.reading import column_names
from cutline.reading.column_names import has_word, vocabulary, words
from cutline.reading.formats.cells import BOX_WORDS, is_detection
from cutline.reading.proposal import InputTables
from cutline.reading.table import Field, Table

COORDINATES = tuple(
    map(
        vocabulary,
        (
            "xmin ymin xmax ymax",
            "x1 y1 x2 y2",
            "x y w h",
            "x y width height",
            "xcenter ycenter width height",
            "left top right bottom",
            "left top width height",
        ),
    )
)
CATEGORIES = vocabulary("class classes cls category categories")  # these are no truth even if they hold only 0 and 1
NAMES_OF_CATEGORIES = CATEGORIES | column_names.LABELS | {"name"}
ATTRIBUTES_OF_TRUE_BOXES = vocabulary("iscrowd difficult truncated occluded ignore")
REFUSAL = (
    "these look like boxes from object detection, and cutline does not match predicted boxes with true ones. Match "
    "them first, as pycocotools does, and save each predicted box's score beside whether it is right. "
    "If a column already holds each row's truth, name it with ",
    Option("truth_column"),
    ".",
)


def refuse_detections(tables: InputTables, dataset: Dataset | None) -> None:
    """Refuse a detector's boxes. `dataset` is what was read from the tables, or None if they could not be read."""
    if tables.options.truth_column is not None or not _are_detections(tables.scores):
        return
    if dataset is None:
        lacks_truth = not any(map(_could_say_if_right, tables.truth.fields))
    else:
        truth = tables.truth.by_name.get(dataset.reading.truth_column or "")
        has_one_score_a_row = dataset.reading.column is not None
        lacks_truth = has_one_score_a_row and truth is not None and _is_category(truth)
    if lacks_truth or "annotations.bbox" in tables.scores.by_name:  # COCO's annotations are not even rows
        raise NoTruthError(*REFUSAL) from None


def _are_detections(table: Table) -> bool:
    """Return whether a table has boxes with categories, and no score that is named after a class, as prob_dog is."""
    if any(field.content in ("spans", "tags") for field in table.fields):  # entities may have a place on a page
        return False
    if any(map(_holds_whole_detections, table.fields)):
        return True
    scores = (field for field in table.fields if field.has_fractions and column_names.suggests_scores(field.name))
    scores_name_classes = any(field.keys or column_names.subject(field.name) for field in scores)
    return _has_boxes(table) and any(map(_is_category, table.fields)) and not scores_name_classes


def _holds_whole_detections(field: Field) -> bool:
    """Return whether each row is an image with a list of records such as {"box": ..., "label": ..., "score": ...}."""
    cells = field.sample if field.content == "other" else ()
    return any(is_detection(item) for cell in cells if is_sequence(cell) for item in cell)


def _has_boxes(table: Table) -> bool:
    names = {"".join(words(name)) for name in table.by_name}
    boxes = [field for field in table.fields if has_word(field.name, BOX_WORDS)]
    has_named_boxes = len(boxes) >= 4 or any(not field.is_vector for field in boxes)  # box_id alone is no box
    return has_named_boxes or any(corners <= names for corners in COORDINATES)


def _is_category(field: Field) -> bool:
    """Return whether a column could name the kind of object in a box, and is not marked as the truth."""
    is_yes_or_no_label = field.content == "yes-no" and not has_word(field.name, CATEGORIES)
    is_true = has_word(field.name, column_names.SURELY_TRUTH | column_names.TARGETS)
    return has_word(field.name, NAMES_OF_CATEGORIES) and not (is_true or is_yes_or_no_label)


def _could_say_if_right(field: Field) -> bool:
    is_bookkeeping = column_names.truth_rating(field.name) is None or has_word(field.name, ATTRIBUTES_OF_TRUE_BOXES)
    return field.is_vector and field.content == "yes-no" and not (is_bookkeeping or _is_category(field))
