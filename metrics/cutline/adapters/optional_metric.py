"""Gives `ThresholdMetric` even without torchmetrics, so that `from cutline import *` works. Making one then fails."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from cutline.errors import missing_extra

__all__ = ["ThresholdMetric"]

if TYPE_CHECKING or (find_spec("torchmetrics") and find_spec("torch")):
    from cutline.adapters.torch_metric import ThresholdMetric
else:

    class ThresholdMetric:
        """A `torchmetrics.Metric` with a threshold for each label. It needs the extra "torchmetrics"."""

        def __init__(self, *arguments: object, **keywords: object) -> None:
            raise missing_extra("cutline.ThresholdMetric needs torchmetrics", "torchmetrics")
