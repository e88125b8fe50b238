"""The parser that goals and conditions share. A text is one or more clauses, joined by "and":

    [LABEL:][AVERAGE-]METRIC [COMPARISON VALUE]     f2, any-fpr<=1%, joy:recall at least 90%
    [LABEL:]cost:OUTCOME=PRICE,...                  cost:fp=1,fn=20
    [LABEL:]fixed:THRESHOLD                         fixed:0.35

Outside a label, letter case and spaces do not matter. This module only reads the text. `tuning.goals` and
`monitoring.conditions` decide which clauses they support, and refuse the others.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

from cutline.errors import InputError
from cutline.measures.joint_metrics import ANY, MICRO, SAMPLES
from cutline.measures.metrics import NAMES, Cost, Metric, cost, f_beta, metric_named
from cutline.phrases import quoted

AVERAGES = ("macro", MICRO, "weighted")  # of the labels' counts or values
AVERAGES_OF_ROWS = (ANY, SAMPLES)
LARGEST_BETA = 1e6  # its square must stay far from overflow

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?"
_PRICES = rf"[tf][pn]={_NUMBER}(?:,[tf][pn]={_NUMBER})*"
_METRIC_CLAUSE = re.compile(
    rf"(?:(?P<average>{'|'.join(AVERAGES + AVERAGES_OF_ROWS)})(?P<separator>[-_]?))?(?P<name>[^<>]+)"
    rf"(?:(?P<comparison>[<>]=?)(?P<value>{_NUMBER}%?))?"
)
_COMPARISONS = {"≥": ">=", "≤": "<=", "atleast": ">=", "atmost": "<="}
_NAMES_WITHOUT_SEPARATORS = {name.replace("_", ""): name for name in NAMES}


@dataclass(frozen=True)
class Clause:
    """One part of a goal or of a condition.

    Attributes:
        written: The clause as the user wrote it.
        subject: The normalised text without the label and the bound, such as "macro-f1" or "cost:fp=1,fn=20".
        metric: The metric that it names, or None for `fixed:`.
        label: The label in front of it, as written.
        average: One of `AVERAGES` or `AVERAGES_OF_ROWS`.
        comparison: ">=", "<=", ">" or "<"; empty if the clause has no bound.
        value: The bound as text, such as "90%". For `fixed:`, it is the threshold as text.
    """

    written: str
    subject: str
    metric: Metric | None
    label: str | None = None
    average: str | None = None
    comparison: str = ""
    value: str = ""

    @property
    def number(self) -> float:
        """The value as a number. A percentage is divided in decimal, so that 7% is exactly the float 0.07."""
        return float(Decimal(self.value[:-1]) / 100 if self.value.endswith("%") else self.value)


def parse_clauses(
    text: str, unreadable: Callable[[str], InputError], is_label: Callable[[str], bool] = lambda name: False
) -> list[Clause]:
    """Split `text` into its clauses.

    Args:
        text: A goal or a condition.
        unreadable: Returns the error to raise for a part of the text that is not a clause.
        is_label: Says whether a name is a label. It is needed so that a label such as "food and drink" is not split.
    """
    pieces = re.split(r"(?<!\s)(\s+and\s+)", text, flags=re.IGNORECASE)  # the odd positions hold the separators
    clauses, start = [], 0
    while start < len(pieces):
        # A clause can contain "and" only inside its label. So if it has several pieces, the last one has a colon.
        ends = [end for end in range(start, len(pieces), 2) if end == start or ":" in pieces[end]]
        readings = {end: clause for end in ends if (clause := _parse_clause("".join(pieces[start : end + 1])))}
        if not readings:
            raise unreadable(pieces[start].strip())
        longer = (end for end, clause in readings.items() if end > start and clause.label and is_label(clause.label))
        end = max(longer, default=min(readings))
        clauses.append(readings[end])
        start = end + 2
    return clauses


def _compact(text: str) -> str:
    """Return the text in lower case, without spaces, and with every comparison written in ASCII signs."""
    compact = re.sub(r"\s", "", text).lower()
    for spelling, sign in _COMPARISONS.items():
        compact = compact.replace(spelling, sign)
    return compact


def _parse_clause(written: str) -> Clause | None:
    """Read one clause, or return None. Its label may itself contain colons, so the text is read from the right."""
    *before, last = written.split(":")
    keyword, body = _compact(before[-1]) if before else "", _compact(last)
    clause: Clause | None
    if keyword == "cost" and re.fullmatch(_PRICES, body):
        clause, before = Clause(written, f"cost:{body}", _cost_at(body)), before[:-1]
    elif keyword == "fixed" and re.fullmatch(_NUMBER, body):
        clause, before = Clause(written, f"fixed:{body}", None, value=body), before[:-1]
    else:
        clause = _metric_clause(written, body)
    if clause is None or before == [""]:
        return None
    return replace(clause, label=":".join(before) or None)


def _metric_clause(written: str, body: str) -> Clause | None:
    """Read `[AVERAGE-]METRIC [COMPARISON VALUE]` from compact text, or return None."""
    if not (match := _METRIC_CLAUSE.fullmatch(body)):
        return None
    name = match["name"]
    metric: Metric
    if re.fullmatch(f"f{_NUMBER}", name):
        if not 0 < float(name[1:]) < LARGEST_BETA:
            raise InputError(f"{quoted(body)} needs a beta above 0, as in f1, f2 or f0.5.")
        metric = f_beta(float(name[1:]))
    elif known := _NAMES_WITHOUT_SEPARATORS.get(re.sub("[-_]", "", name)):
        metric, name = metric_named(known), known.replace("_", "-")
    else:
        return None
    is_joint = match["average"] in AVERAGES_OF_ROWS or match["comparison"]  # files have long stored "microf1"
    subject = f"{match['average']}{match['separator'] or ('-' if is_joint else '')}{name}" if match["average"] else name
    return Clause(written, subject, metric, None, match["average"], match["comparison"] or "", match["value"] or "")


def _cost_at(listed: str) -> Cost:
    """Return the cost metric for a list of prices such as "fp=1,fn=20". Raise InputError if they are invalid."""
    pairs = [pair.split("=") for pair in listed.split(",")]
    prices = {outcome: float(price) for outcome, price in pairs}
    goal = quoted(f"cost:{listed}")
    if len(prices) < len(pairs) or not all(map(math.isfinite, prices.values())):
        raise InputError(f"the goal {goal} needs one finite cost for each outcome that it names.")
    prices_both_mistakes = all(prices.get(outcome, -1) >= 0 for outcome in ("fp", "fn"))
    if not prices_both_mistakes or not any(prices.values()):
        raise InputError(f"the goal {goal} needs a cost for fp and for fn, neither negative, not both 0.")
    return cost(**prices)
