"""Goals: what a threshold is chosen for. A goal has at most one objective, and any number of constraints."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from cutline.arrays import Array
from cutline.errors import InputError
from cutline.measures.counts import Counts
from cutline.measures.grammar import Clause, parse_clauses
from cutline.measures.joint_metrics import (
    ANSWERED,
    ANY,
    MICRO,
    SAMPLES,
    JointMetric,
    joint_metric,
)
from cutline.measures.metrics import COST, COVERAGE, F1, METRICS, PRECISION, RECALL, SPECIFICITY, Cost, FBeta, Metric
from cutline.phrases import quoted
from cutline.rule.record import LabelRecord
from cutline.rule.scale import Scale

# The objectives that a goal names by one word, such as "mcc". F-scores and costs take numbers too.
PLAIN_OBJECTIVES = tuple(metric for metric in METRICS if metric.is_objective and not isinstance(metric, FBeta | Cost))
EXAMPLES = (
    f"f1, f2, {', '.join(metric.key.replace('_', '-') for metric in PLAIN_OBJECTIVES)}, micro-f1, precision>=0.9, "
    "recall>=0.95, specificity>=0.9, npv>=0.99, fpr<=0.01, flagged<=2%, cost:fp=1,fn=20, fixed:0.35, or several "
    "joined, as in f2 and precision>=0.2. For all labels together: any-fpr<=1%, any-flagged<=5%, any-recall>=0.9, "
    "any-precision>=0.9, any-f1, micro-precision>=0.9, micro-recall>=0.9, samples-f1, coverage>=0.8"
)


@dataclass(frozen=True)
class Constraint:
    """A bound on a metric that is a share, such as recall>=0.9. `text` is its standard spelling."""

    text: str
    metric: Metric
    bound: float

    def __hash__(self) -> int:
        return hash(self.text)  # a search by slice looks constraints up very often, and a metric is slow to hash

    @property
    def trade_off(self) -> Metric:
        """The metric that gets worse in order to meet this constraint, such as recall for precision>=0.9."""
        return self.metric.traded_off

    @property
    def at_least(self) -> bool:
        """Whether the metric must be at least the bound (>=), rather than at most the bound (<=)."""
        return not self.metric.lower_is_better

    @property
    def asks_for_flags(self) -> bool:
        """Whether flagging more rows helps to meet the constraint, as for recall. If not, flagging fewer helps."""
        return self.metric.asks_for_flags

    def share(self, counts: Counts) -> tuple[Array, Array]:
        """Return the numerator and the denominator of the metric, such as TP and TP + FP for precision."""
        return self.metric.fraction(counts)

    def successes(self, counts: Counts) -> tuple[Array, Array, float]:
        """Express the constraint as a binomial test, and return (successes, trials, required share of successes).

        An upper bound is turned into a lower one: fpr<=0.01 becomes "at least 99% of the negatives are not flagged".
        """
        hits, trials = self.share(counts)
        return (hits, trials, self.bound) if self.at_least else (trials - hits, trials, 1 - self.bound)

    def margin(self, counts: Counts) -> Array:
        """Return by how much the metric clears the bound. The margin is negative where the constraint is missed."""
        value = self.metric.of(counts)
        if self.metric == SPECIFICITY:  # with no negatives, none is flagged; fpr<=0 is met then too
            value = value + self.metric.is_undefined(counts)
        return np.asarray(value - self.bound if self.at_least else self.bound - value)

    def holds(self, counts: Counts) -> Array:
        """Return a mask of where the constraint is met, in the shape of `counts`."""
        return np.asarray(self.margin(counts) >= 0)


@dataclass(frozen=True)
class Goal:
    """What one label's threshold is chosen for.

    Attributes:
        text: The goal's standard spelling, which thresholds files store.
        objective: The metric to make as good as possible. Without one, the search meets the constraints and then
            optimises the first constraint's `trade_off` metric.
        constraints: The bounds that the threshold must meet.
        is_micro: Whether the objective is computed on all labels' counts added together, as micro-F1 is.
        joint: For a *joint goal*, such as any-fpr<=1%, what all labels must reach together. Its metrics are all
            `JointMetric`s. The label then has no objective and no constraints of its own.
    """

    text: str
    _: KW_ONLY
    objective: Metric | None = None
    constraints: tuple[Constraint, ...] = ()
    is_micro: bool = False
    joint: "Goal | None" = None

    @classmethod
    def under(cls, *constraints: Constraint) -> "Goal":
        """Return the goal that has these constraints and no objective."""
        return cls(" and ".join(constraint.text for constraint in constraints), constraints=constraints)

    def with_constraints(self, constraints: Iterable[Constraint]) -> "Goal":
        """Return a copy that has these constraints in place of its own. Its text stays the same."""
        return replace(self, constraints=tuple(constraints))

    @property
    def is_fixed(self) -> bool:
        return False

    @property
    def asked(self) -> "Goal":
        """What must be reached: `joint` for a joint goal, and otherwise this goal itself."""
        return self.joint or self

    @property
    def all_constraints(self) -> tuple[Constraint, ...]:
        """The label's own constraints, or those of its joint goal."""
        return self.asked.constraints

    @property
    def optimised(self) -> Metric | None:
        """The metric that the search optimises, which is normally the objective.

        Without an objective, it is F1 if some constraints need more flags and others fewer. Otherwise it is None.
        """
        pull_both_ways = len({constraint.asks_for_flags for constraint in self.constraints}) > 1
        if self.objective or not pull_both_ways:
            return self.objective
        first = self.constraints[0].metric
        return joint_metric(ANY if first.average == ANY else MICRO, F1) if isinstance(first, JointMetric) else F1

    @property
    def cost(self) -> Cost | None:
        """The objective, if it is a cost."""
        return self.objective if isinstance(self.objective, Cost) else None

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The metrics that show how well the goal is met, the main one first. For a joint goal, see `joint`."""
        if self.joint:
            return PRECISION, RECALL
        named = [self.objective] if self.objective else []
        named += [constraint.metric for constraint in self.constraints]
        if self.constraints and self.optimised is None:
            named.append(self.constraints[0].trade_off)
        return tuple({metric.key: metric for metric in named}.values()) or (F1,)

    @property
    def main_metric(self) -> Metric:
        return self.metrics[0]

    @property
    def needs_truth(self) -> bool:
        return self.asked.objective is not None or any(each.metric.needs_truth for each in self.all_constraints)

    def met(self, counts: Counts) -> Array:
        """Return a mask of where every constraint holds, in the shape of `counts`."""
        masks = [np.ones(np.shape(counts.tp), bool), *(constraint.holds(counts) for constraint in self.constraints)]
        return np.asarray(np.all(masks, axis=0))

    def micro_averages(self, metric: Metric) -> bool:
        """Return whether this goal combines `metric` over labels as a micro average, rather than a macro average."""
        return self.is_micro and metric == self.objective

    def title_over_labels(self, metric: Metric, labels: int) -> str:
        """Return the display name of `metric` when it is combined over `labels` labels, such as "macro-F1"."""
        return f"micro-{metric.title}" if labels > 1 and self.micro_averages(metric) else metric.title_over(labels)

    def fixed_cut(self, scale: Scale) -> float | None:
        """Return the cut that the goal fixes, or None if the search chooses it."""
        return None


@dataclass(frozen=True)
class Fixed(Goal):
    """The goal of a label whose threshold is given, and is not tuned.

    Pass `cut` too if it is known, since converting a cut to a threshold and back can lose precision.
    """

    threshold: float
    cut: float | None = None

    @property
    def is_fixed(self) -> bool:
        return True

    def fixed_cut(self, scale: Scale) -> float:
        return float(scale.cuts(self.threshold)) if self.cut is None else self.cut


GoalsLike = str | Goal | Mapping[str, str | Goal]  # one goal for all labels, or goals by label with "*" for the rest

DEFAULT_GOAL = Goal("f1", objective=F1)


def parse_goal(given: object) -> Goal:
    """Return the goal that a text such as "f2 and precision>=0.2" describes. A `Goal` is returned as it is."""
    if isinstance(given, Goal):
        return given
    parts = list({part.text: part for part in map(_goal_of, parse_clauses(str(given), _not_a_goal))}.values())
    if len(parts) == 1:
        return parts[0]
    if any(part.joint for part in parts):
        joint = _joined([_for_all_labels(part) for part in parts])
        return Goal(joint.text, joint=joint)
    return _joined(parts)


def _for_all_labels(part: Goal) -> Goal:
    """Return what one part of a joint goal asks of all labels together. Refuse a part that is for each label."""
    if part.is_micro:
        return Goal(part.text, objective=joint_metric(MICRO, F1))
    if part.joint is None:
        raise InputError(
            f"{quoted(part.text)} is a goal for each label, so it cannot be joined to one for all labels together. "
            "Give it to single labels as their own goal. They keep it, and count toward the joint goal."
        )
    return part.joint


def _joined(parts: Sequence[Goal]) -> Goal:
    """Return the goal that asks for all of `parts`."""
    text, objectives = " and ".join(part.text for part in parts), [part for part in parts if part.objective]
    if any(part.is_fixed for part in parts):
        raise InputError(f"the goal {quoted(text)} fixes the threshold, which leaves nothing to choose. Keep one part.")
    if len(objectives) > 1:
        raise InputError(
            f"one threshold cannot be the best for both {quoted(objectives[0].text)} and {quoted(objectives[1].text)}. "
            "Keep one, and join constraints to it, as in f2 and precision>=0.2."
        )
    joined = replace(objectives[0], text=text) if objectives else Goal(text)
    return joined.with_constraints(constraint for part in parts for constraint in part.constraints)


def is_same_goal(first: str | None, second: str | None) -> bool:
    """Return whether two texts ask for the same, as precision>=0.9 and precision>=90% do."""

    def meaning(text: str | None) -> Goal:
        goal = parse_goal(text).asked
        return replace(goal, text="").with_constraints(replace(part, text="") for part in goal.constraints)

    try:
        return first == second or meaning(first) == meaning(second)
    except InputError:
        return False


def _not_a_goal(written: str, reason: str = "") -> InputError:
    because = f": {reason}" if reason else ""
    return InputError(f"{quoted(written.strip())} is not a goal{because}. Goals look like: {EXAMPLES}.")


def _goal_of(clause: Clause) -> Goal:
    """Convert one parsed clause, such as "precision>=0.2", to a goal.

    Goals share their grammar with the conditions of `cutline check`. A clause that is valid only as a condition raises
    an `InputError`.
    """
    metric = clause.metric
    if clause.label is not None:
        raise _not_a_goal(clause.written, "a label's own goal is given beside its name, not inside the goal")
    if metric is None:
        return Fixed(clause.subject, clause.number)
    if clause.comparison:
        constrained = Goal.under(_constraint_of(clause, _metric_to_bound(clause, metric)))
        return Goal(constrained.text, joint=constrained) if clause.average or metric == COVERAGE else constrained
    if metric == COST:
        raise _not_a_goal(clause.written, "a cost needs prices")
    if not metric.is_objective:
        takes_a_bound = metric.is_constraint or metric == COVERAGE
        reason = "needs a bound (in a shell, put the goal in quotes)" if takes_a_bound else "cannot be tuned for"
        raise _not_a_goal(clause.written, f"{metric.title} {reason}")
    if (clause.average == ANY and not isinstance(metric, Cost)) or (clause.average == SAMPLES and metric == F1):
        return Goal(clause.subject, joint=Goal(clause.subject, objective=joint_metric(clause.average, metric)))
    is_micro = clause.average == MICRO and metric == F1
    if clause.average not in (None, "macro") and not is_micro:
        raise _not_a_goal(clause.written, f"the {clause.average} average of {metric.title} cannot be tuned for")
    return Goal(clause.subject, objective=metric, is_micro=is_micro)


def _metric_to_bound(clause: Clause, metric: Metric) -> Metric:
    """Return the metric that a clause with a bound is about: `metric` itself, or a joint metric."""
    if metric == COVERAGE and not clause.average:
        return ANSWERED
    if not metric.is_constraint:
        raise _not_a_goal(clause.written, f"a goal cannot put a bound on {metric.title}")
    if clause.average == ANY or (clause.average == MICRO and metric.key in (PRECISION.key, RECALL.key)):
        return joint_metric(clause.average, metric)
    if clause.average:
        reason = f"a constraint holds for each label, and a bound on the {clause.average} average cannot be tuned for"
        raise _not_a_goal(clause.written, reason)
    return metric


def _constraint_of(clause: Clause, metric: Metric) -> Constraint:
    """Return the constraint that a clause with a bound describes. In a goal, > means >= and < means <=."""
    comparison, wanted = clause.comparison[0] + "=", "<=" if metric.lower_is_better else ">="
    text = f"{clause.subject}{comparison}{clause.value}"
    if comparison != wanted:
        raise InputError(f"the goal {quoted(text)} points the wrong way. Write {metric.name}{wanted}{clause.value}.")
    if not 0 <= clause.number <= 1:
        raise InputError(
            f"the goal {quoted(text)} needs a share from 0 to 1, or a percentage such as {metric.name}{wanted}90%."
        )
    return Constraint(text, metric, clause.number)


def recorded_goals(labels: Sequence[LabelRecord]) -> list[Goal]:
    """Return each label's goal, as a thresholds file records it. A label that has none is judged by F1."""
    parsed = {text: parse_goal(text or DEFAULT_GOAL) for text in {label.goal for label in labels}}
    return [parsed[label.goal] for label in labels]


def joint_metrics_of(joint: Goal) -> tuple[JointMetric, ...]:
    """Return the `metrics` of `Goal.joint`, the main one first."""
    return tuple(metric for metric in joint.metrics if isinstance(metric, JointMetric))


def joint_goal_among(goals: Iterable[Goal]) -> Goal | None:
    """Return the first joint goal, which is also the only one that a tuning can have, or None."""
    return next((goal for goal in goals if goal.joint), None)


def leading_goal(goals: Sequence[Goal]) -> tuple[Goal, Array]:
    """Return the most common goal, and the indices of the labels that a tuning's headline metrics cover.

    These are the labels that have this goal, and the labels with a fixed threshold. A joint goal always leads, and
    covers all labels.
    """
    if joint := joint_goal_among(goals):
        return joint, np.arange(len(goals))
    tuned = Counter(goal.text for goal in goals if not goal.is_fixed)
    if not tuned:
        return DEFAULT_GOAL, np.arange(len(goals))
    text = tuned.most_common(1)[0][0]
    leader = next(goal for goal in goals if goal.text == text)
    return leader, np.flatnonzero([goal.text == text or goal.is_fixed for goal in goals])
