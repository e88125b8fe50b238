"""Gives `ThresholdMetric` even without torchmetrics, so that `from cutline import *` works. Making one then fails."""

from typing import TYPE_CHECKING

from cutline.errors import missing_extra

__all__ = ["ThresholdMetric"]

try:
    from cutline.adapters.torch_metric import ThresholdMetric
except ImportError as error:
    _cause = error
    if not TYPE_CHECKING:

        class ThresholdMetric:
            """A `torchmetrics.Metric` with a threshold for each label. It needs the extra "torchmetrics"."""

            def __init__(self, *arguments: object, **keywords: object) -> None:
                if not isinstance(_cause, ModuleNotFoundError):  # it is installed, but broken
                    raise _cause
                raise missing_extra("cutline.ThresholdMetric needs torchmetrics", "torchmetrics") from _cause
