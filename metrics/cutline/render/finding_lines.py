"""Findings as a page shows them: one short line each, with the whole messages as its details."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from cutline.finding import Finding, Severity, most_severe_first
from cutline.phrases import counted, listing
from cutline.render.blocks import Findings

LONGEST_LINE = 76  # about as many characters as fit under the sliders
LONGEST_SUMMARY = LONGEST_LINE - len(": 1,000 labels")
MOST_NAMES = 3

# The line for each code. It must be true of every finding with that code.
SUMMARIES = {
    # How a file was read
    "blank-means-no": "Blank cells in the truth were read as “no”",
    "class-order": "The order of the classes was guessed",
    "files-left-out": "Some files beside the shards were left out",
    "files-stacked": "Several files were stacked as parts of one set",
    "ill-formed-spans": "Ill-formed tag sequences were left out",
    "labels-left-out": "Labels that lack scores or truth were left out",
    "lower-is-positive": "Lower scores were read as more likely positive",
    "masks": "Each pixel of the masks is a row",
    "matched-by-position": "What the score columns mean was guessed from their order",
    "may-be-masks": "The arrays were read as labels, but may be masks",
    "misaligned-spans": "Some spans start or end inside a token",
    "no-scores": "There are no scores, so there are no thresholds",
    "out-of-scope": "Some rows may belong to none of the classes",
    "rows-pooled": "Rows of several runs or splits are counted together",
    "rows-recur": "The files hold the same rows, which count as groups",
    "scores-turned": "The scores were for the negative class, and were reversed",
    "summary": "This file is a summary, so some results are approximate",
    "truncated-scores": "The low scores seem not to have been saved",
    "truth-assumed": "The truth column may not be the real truth",
    "truth-passed-over": "A column that may be the truth was not used",
    "unknown-truth": "Cases with unknown truth were left out",
    "unmatched-rows": "Rows that are in only one of the two files were left out",
    "unused-pair": "The file has other scores and truth, which were not used",
    "weighted-sample": "These rows are a sample, weighted to represent all rows",
    # The data
    "columns-misaligned": "Score columns seem to be swapped",
    "few-positives": "Too few positives for reliable metrics",
    "inverted-scores": "Negatives score higher than positives",
    "no-better-than-chance": "The scores are no better than guessing",
    "scores-not-logits": "Check which kind of score this is, such as logits",
    "sigmoid-twice": "The sigmoid seems to have been applied twice",
    "similar-names": "One label may be spelled in several ways",
    "softmax-on-multilabel": "A softmax was applied, but rows have several true labels",
    "suggests-multiclass": "Every row has one true label: is the task multi-class?",
    "truth-depends-on-score": "The rows with truth are not typical of all rows",
    # The test, training and loss files
    "loss-diverges": "Training went wrong: the training loss rises",
    "loss-not-finite": "The loss became NaN or infinite during training",
    "overfit": "The model seems to overfit its training rows",
    "possible-leakage": "The answers may have leaked into the model",
    "shared-values": "Some groups or short texts are in the training file too",
    "test-not-held-out": "The test file holds rows that are not new",
    "worse-on-test": "The scores fit the truth far worse",
    # The thresholds on this data
    "accuracy-paradox": "High accuracy hides poor detection",
    "amount-missing": "The amounts that the cost goal needs are missing",
    "assumed-match": "Matching the thresholds to this data took a guess",
    "auc-flatters": "ROC-AUC looks good, but precision is low",
    "labels-corrected": "True labels were corrected: results may be optimistic",
    "never-flagged": "Never flagged, though there are positives",
    "not-as-tuned": "These metrics are not counted as they were in tuning",
    "unseen-slices": "Rows in a new or blank slice use the overall thresholds",
    # A tuning
    "borrowed": "Few positives, so tuned with the other labels' help",
    "columns-reordered": "The score columns are in another order than before",
    "costs-micro-f1": "These thresholds lower micro-F1",
    "goal-unmet": "The goal cannot be met",
    "guarantee-dropped": "The guarantee could not be kept on these rows",
    "likely-to-miss": "Likely to miss the goal on new data",
    "goals-add-up": "Together, the labels flag far more than each one's goal allows",
    "try-a-joint-goal": "A goal for all labels together may be easier to meet",
    "samples-ignores-empty-rows": "Samples-F1 ignores false alarms on rows with no label",
    "locked-on-these-rows": "No estimate for a threshold that was not tuned",
    "model-does-not-pay": "At these costs, the model saves nothing",
    "no-estimate": "These rows cannot support an estimate for new data",
    "no-truth": "With no truth, precision and recall are unknown",
    "nothing-to-review": "No rows go to review",
    "per-label-does-not-help": "One threshold for all labels would do as well",
    "promise": "Each guarantee holds by itself, not all of them at once",
    "sliced-by-date": "Thresholds for single dates will not apply to new rows",
    "slices-too-small": "Some slices have too few positives to tune",
    "slicing-does-not-help": "Thresholds for each slice do not clearly help",
    "slicing-helps": "Thresholds for each slice help",
    "threshold-saturates": "A threshold is too extreme to write as a probability",
    "thresholds-moved": "How the thresholds moved since the last tuning",
    "tuning-does-not-help": "Tuning does no better than the default threshold",
    # A check
    "budget-broken": "The share of rows flagged or reviewed misses its goal",
    "few-rows": "Too few rows to notice any but a large change",
    "floor-not-checked": "Part of the goal could not be checked",
    "groups-missing": "Tuning used groups of rows, but this data has none",
    "not-compared": "No earlier flag rate to compare with",
    "out-of-reach": "The check fails, and tuning again would not help",
    "scores-shifted": "The scores have shifted since tuning",
    "slices-differ": "All rows together pass, but some slices fail",
    "stale-thresholds": "The thresholds are out of date: tune again",
    "worse-model": "The model has become worse",
}


@dataclass(frozen=True)
class FindingLine:
    """One or more findings of the same kind.

    Attributes:
        summary: What was found, in a few words.
        severity: That of the most severe of the findings.
        messages: Each finding's whole message.
        labels: Every label that any of the findings is about.
    """

    summary: str
    severity: Severity
    messages: tuple[str, ...]
    labels: tuple[str, ...]

    @property
    def text(self) -> str:
        """The summary with the labels' whole names, or with only their number if the names do not fit."""
        if not self.labels:
            return self.summary
        with_names = f"{self.summary}: {listing(self.labels)}"
        if len(self.labels) <= MOST_NAMES and len(with_names) <= LONGEST_LINE:
            return with_names
        return f"{self.summary}: {counted(len(self.labels), 'label')}"


def summary_of(finding: Finding) -> str:
    """Return a finding in a few words. For an unknown code, as from a later release, this is its message's start."""
    if summary := finding.summary or SUMMARIES.get(finding.code):
        return f"Test file: {summary[0].lower()}{summary[1:]}" if finding.in_test_file else summary
    start = textwrap.wrap(finding.message or finding.code, LONGEST_SUMMARY - 1)
    return "".join(start[:1]) + "…" * (len(start) > 1)


def finding_lines(findings: Iterable[Finding]) -> list[FindingLine]:
    """Return the lines for these findings, in the same order. Findings with the same summary share one line."""
    by_summary: dict[str, list[Finding]] = {}
    for finding in Findings(list(findings)).distinct():
        by_summary.setdefault(summary_of(finding), []).append(finding)
    return [
        FindingLine(
            summary,
            most_severe_first(alike)[0].severity,
            tuple(finding.message for finding in alike),
            tuple(dict.fromkeys(label for finding in alike for label in finding.labels)),
        )
        for summary, alike in by_summary.items()
    ]
