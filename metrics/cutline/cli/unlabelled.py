"""For the commands that can do without truth."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from cutline.api.inputs import expecting_for
from cutline.cli import inputs
from cutline.diagnosis.study import Study
from cutline.reading.optional_truth import labelled_or_not
from cutline.rule.thresholds import Thresholds

OTHER_ROLES = ("by", "weight", "amount", "groups", "time")


def study_with_or_without_truth(args: Namespace, chosen: Thresholds | None, hint: Thresholds | None = None) -> Study:
    """`chosen` is as for `study_of`. `hint` are thresholds that only help to tell what the columns are."""
    if args.truth or vars(args).get("test"):
        return inputs.study_of(args, chosen)
    expecting = expecting_for(chosen or hint, *map(vars(args).get, OTHER_ROLES))
    expecting = expecting if chosen else replace(expecting, has_a_use_for_truth=False)
    data = labelled_or_not(
        args.scores, inputs.options_of(args, chosen), expecting, lambda source: inputs.data_of(source, args, chosen)[0]
    )
    return Study(Path(args.scores).name, data)
