"""The sentences and tables about a label's calibration, and about what its threshold means."""

import pandas as pd

from cutline.data.dataset import Dataset
from cutline.data.decisions import Decisions
from cutline.diagnosis.reliability import Reliability, ThresholdMeaning
from cutline.phrases import counted, threshold_text
from cutline.render.blocks import ResultTable
from cutline.stats.calibration import class_balance, has_probabilities
from cutline.tuning.calibrating import calibration_curves, labels_without_usable_truth
from cutline.tuning.findings import FEW_POSITIVES

LARGEST_DENOMINATOR = 1_000_000
HEADINGS = {"method": "scores", "cross_entropy": "log loss", "brier": "Brier score"}


def share_in_words(share: float) -> str:
    """Write a share as "about 4 in 10". Near 0 or 1 the denominator grows, as in "about 97 in 100"."""
    denominator = 10
    while denominator <= LARGEST_DENOMINATOR:
        if min(share, 1 - share) * denominator >= 0.95:
            return f"about {round(share * denominator):,} in {denominator:,}"
        denominator *= 10
    return "almost none" if share < 0.5 else "almost all"


def _cells_of(dataset: Dataset) -> str:
    return "spans" if dataset.has_spans else "rows"


def meaning_sentence(meaning: ThresholdMeaning, dataset: Dataset) -> str:
    """Say how many of the rows at the threshold are true."""
    threshold, cells = threshold_text(meaning.threshold), _cells_of(dataset)
    if meaning.probability is not None:
        share = share_in_words(meaning.probability)
        return f"Of the {cells} that score right at the threshold ({threshold}), {share} are true."
    if dataset.has_exclusive_labels and meaning.threshold <= 0 and has_probabilities(dataset):
        return "The threshold is 0, so this class is the answer whenever it has the top score."
    return f"All {cells} score on one side of the threshold ({threshold}), so none is a borderline case."


def precision_sentence(meaning: ThresholdMeaning, decisions: Decisions) -> str:
    """Give the precision, and say how it differs from the share in `meaning_sentence`."""
    cells = _cells_of(decisions.dataset)
    slices = " Slices have thresholds of their own, but share one calibration." if decisions.rule.slices else ""
    if meaning.precision is None:
        return f"No {cells} are flagged.{slices}"
    precision = f"Of all flagged {cells}, {meaning.precision:.1%} are true: that is the precision.{slices}"
    if meaning.probability is None:
        return precision
    return f"That counts only the borderline cases. {precision}"


def calibration_notes(result: Reliability, dataset: Dataset, label: int) -> list[str]:
    """Return why a label has no calibration or no test of it, or why the test says little."""
    if label in labels_without_usable_truth(dataset):
        return ["Having truth depends on the score, so there is no calibration. Label rows from all over the range."]
    if calibration_curves(dataset)[label] is None:
        return ["This label has no score with truth, so it has no calibration."]
    if not result.is_calibrated:
        return ["There are too few rows or groups to test the calibration on held-out ones."]
    if result.positives < FEW_POSITIVES:
        pooled = " Its calibration is pooled with the other labels." if len(dataset.names) > 1 else ""
        return [f"This label was tested on {counted(result.positives, 'positive')}, so the test says little.{pooled}"]
    return []


def loss_table(losses: pd.DataFrame, name: str) -> ResultTable:
    """Return a data frame of losses as a table. `name` is the name of its CSV file."""
    return ResultTable.from_frame(losses, name).with_headings(HEADINGS)


def losses_explained(result: Reliability, dataset: Dataset) -> str:
    """Say what the table of losses shows, and on which rows."""
    sentences = [
        "Lower is better. The log loss (cross-entropy) and the Brier score measure how far the probabilities are from "
        "the truth. The calibration error is how far the points are from the diagonal."
    ]
    if result.is_calibrated:
        others = "other groups of rows" if dataset.group_of_row is not None else "other rows"
        sentences.append(f"Each row's calibrated probability comes from a fit on {others}.")
    if not has_probabilities(dataset):
        sentences.append("The saved scores are raw, so they cannot be read as probabilities.")
    if result.sampled_rows:
        sentences.append(f"The test uses {result.sampled_rows:,} of the {dataset.rows:,} rows, drawn at random.")
    if result.is_calibrated and dataset.has_exclusive_labels:
        sentences.append(
            "A row's probabilities sum to at most 1, and the remainder is the chance that it is out of scope."
            if class_balance(dataset).has_out_of_scope
            else "A row's probabilities sum to 1."
        )
    return " ".join(sentences)
