"""Looks for signs that the test file is broken, such as columns of scores in another order than the open file's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.checks import Check
from cutline.diagnosis.file_findings import FEW_POSITIVES, auc_error, class_sizes, file_findings, same_goes_for
from cutline.finding import Finding
from cutline.phrases import quoted

# A label is reported if its ROC-AUC on the test file is lower by this much, and by this many standard errors.
WIDE_AUC_GAP, BEYOND_CHANCE = 0.1, 4.0


def broken_test_file_check(problem: str, dataset: Dataset, test: Dataset) -> Check:
    """Run the checks of any file on the test file, and compare its labels with those of the open `dataset`.

    Notes are left out, and so are warnings of a kind that the open file has too.
    """
    on_test = Decisions.of(dataset).on(test)
    known = {finding.code for finding in file_findings(dataset)}
    findings = [
        finding
        for finding in (*on_test.notes, *file_findings(on_test.dataset.unweighted))
        if finding.severity == "grave" or (finding.severity == "warning" and finding.code not in known)
    ]
    if not any(finding.severity == "grave" for finding in findings):
        findings += _worse_labels(dataset, on_test)
    located = tuple(
        replace(finding, message="In the test file: " + finding.message, in_test_file=True) for finding in findings
    )
    can_be_judged = np.minimum(*class_sizes(on_test.dataset.unweighted)) >= FEW_POSITIVES
    if not test.has_negatives:
        return Check(problem, "Spans have no ROC-AUC to compare.", located, was_made=False)
    if not can_be_judged.any():
        return Check(problem, "The test file has too few positives or negatives.", located, was_made=False)
    which = "each label" if can_be_judged.all() else f"the {can_be_judged.sum():,} labels with enough positives"
    return Check(problem, f"Checked that the scores fit the truth, for {which}.", located)


def _worse_labels(dataset: Dataset, on_test: Decisions) -> Iterator[Finding]:
    """Warn of labels whose scores fit the truth far worse in the test file. This needs no other column to fit it."""
    test, places = on_test.dataset.unweighted, on_test.places
    here, there = dataset.areas[0][places], test.areas[0]
    # If both files are alike, they have the same ROC-AUC, and the mean is the best guess at it.
    sizes_here, sizes_there = [size[places] for size in class_sizes(dataset)], class_sizes(test)
    error = np.hypot(*(auc_error((here + there) / 2, *sizes) for sizes in (sizes_here, sizes_there)))
    labels = np.flatnonzero((places >= 0) & (here - there > np.maximum(WIDE_AUC_GAP, BEYOND_CHANCE * error)))
    if len(labels):
        labels = labels[np.argsort((there - here)[labels], kind="stable")]
        names = tuple(dataset.names[place] for place in places[labels])
        message = (
            f"{quoted(names[0])} has a ROC-AUC of {there[labels[0]]:.2f}, against {here[labels[0]]:.2f} on the rows "
            f"that the thresholds are set on.{same_goes_for(names)} Check that both files come from the same model, "
            "with their columns in the same order. If they do, the test rows are harder."
        )
        yield Finding("worse-on-test", message, names, "warning")
