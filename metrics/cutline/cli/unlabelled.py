"""TRANSITIONAL: call `inputs.study_of`."""

from argparse import Namespace

from cutline.cli import inputs
from cutline.diagnosis.study import Study
from cutline.rule.thresholds import Thresholds


def study_with_or_without_truth(args: Namespace, chosen: Thresholds | None, hint: Thresholds | None = None) -> Study:
    return inputs.study_of(args, chosen, truth="optional", like=hint)
