"""The function `cutline.show`, which opens the dashboard's sliders in a notebook."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from cutline.api.predictions import Predictions, dataset_of
from cutline.data.decisions import Decisions, ThresholdsLike, opened
from cutline.diagnosis.study import Study
from cutline.errors import InputError, missing_extra
from cutline.rule.thresholds import Thresholds
from cutline.tuning.current import untuned_thresholds
from cutline.workspace.files import OpenFiles
from cutline.workspace.workspace import Workspace

if TYPE_CHECKING:
    from cutline.adapters.widget import Widget


def show(predictions: Predictions, thresholds: ThresholdsLike = None, *, test: Predictions | None = None) -> "Widget":
    """Show the dashboard's live sliders, bars, 2x2 and curves in a notebook cell. It needs the extra `notebook`.

    Args:
        predictions: Scores with their truth.
        thresholds: Where the sliders start, as for `cutline.evaluate`.
        test: Other rows, whose metrics are updated after every move. They are never tuned on.

    Returns:
        A widget, whose `thresholds` are those that its sliders show.

    Example:
        >>> val = cutline.Predictions([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
        >>> cutline.show(val, 0.3).thresholds
        <Thresholds {'positive': 0.3}>
    """
    if find_spec("anywidget") is None:
        raise missing_extra("cutline.show needs anywidget", "notebook")
    from cutline.adapters.widget import Widget

    data, given = dataset_of(predictions), opened(thresholds)
    if question := Decisions.of(data, given).question:
        raise InputError(f'{question.cause} of no stated kind. Give `Predictions` kind="probabilities" or "logits".')
    chosen = given if given is None or isinstance(given, Thresholds) else untuned_thresholds(Decisions.of(data, given))
    return Widget(Workspace(OpenFiles(Study("Predictions", data, None if test is None else dataset_of(test))), chosen))
