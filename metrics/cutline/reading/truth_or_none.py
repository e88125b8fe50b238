"""Whether a table has truth, for the commands that can do without.

Elsewhere any column that could be the truth is taken for it. Production's rows have such columns too: a language, or
whether the user is on a phone.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

from cutline.core.unlabelled import NO_TRUTH
from cutline.errors import AmbiguityError, InputError
from cutline.phrases import quoted
from cutline.reading import column_names, ranker
from cutline.reading.column_names import Claim
from cutline.reading.evidence import Trial
from cutline.reading.layouts.proposal import Side, Tables
from cutline.reading.options import ReadOptions
from cutline.reading.table import Table
from cutline.rule.names import positions_of
from cutline.rule.spec import ScoreSpec


@dataclass(frozen=True)
class Expecting:
    """What is known of a file before it is read."""

    wanted: ScoreSpec | None = None  # what some thresholds are for
    spoken_for: Collection[object] = ()  # columns with another role, such as the slices
    has_a_use_for_truth: bool = False  # so that a doubt is a question, where it would else be no truth
    tuned_column: str | None = None  # as in `ReadOptions`

    def is_named_as_truth(self, name: str) -> bool:
        claim, subject = column_names.truth_claim(name), column_names.subject(name)
        is_a_label = bool(self.wanted and subject and positions_of([subject], self.wanted.names)[0] >= 0)
        if claim is None or name in self.spoken_for:
            return False
        return claim >= Claim.NAMED or (is_a_label and not column_names.says_scores(name))

    def names_a_truth(self, table: Table) -> bool:
        could_be_truth = (one for one in table.fields if one.named and one.content != "fractions")
        return any(self.is_named_as_truth(one.name) for one in could_be_truth)

    def holds_truth(self, table: Table, options: ReadOptions) -> bool:
        """A column whose name says nothing must have fitting values, and be one that the scores predict."""
        if self.names_a_truth(table):
            return True
        table = replace(table, fields=tuple(one for one in table.fields if one.name not in self.spoken_for))
        tables = Tables(table, table, options)
        try:
            proposal = ranker.choose(tables).proposal
        except InputError:
            return False
        truth = proposal.sides[1]
        if proposal.by_name or not truth.first.named:
            return True
        if not self._has_our_classes(truth):
            return False
        is_predicted = Trial(proposal, tables).skill.is_clear
        if self.has_a_use_for_truth and not is_predicted:
            cause = f"the scores do not predict {quoted(truth.title)}, so either the model is broken or the truth is"
            raise AmbiguityError(cause, "truth_column", [truth.title, NO_TRUTH])
        return is_predicted

    def _has_our_classes(self, truth: Side) -> bool:
        if self.wanted is None or truth.first.content != "text":
            return True
        classes = (*self.wanted.names, *(self.wanted.head.classes if self.wanted.head else ()))
        return max(positions_of(truth.first.distinct, classes), default=-1) >= 0
