"""The result of looking for one problem in the test, training or loss files."""

from dataclasses import dataclass

from cutline.finding import Finding


@dataclass(frozen=True)
class Check:
    """What was looked for, and what came of it. A check that could not be made never counts as passed.

    Attributes:
        problem: What was looked for, such as "Test rows that were trained on".
        how: A sentence on what was compared or, if the check could not be made, on why not.
        findings: What was found.
        was_made: Whether the files allowed the check.
    """

    problem: str
    how: str
    findings: tuple[Finding, ...] = ()
    was_made: bool = True

    @classmethod
    def not_made(cls, problem: str, reason: str) -> "Check":
        return cls(problem, reason, was_made=False)

    @property
    def outcome(self) -> str:
        """The result in a word or two."""
        severities = {finding.severity for finding in self.findings}
        if "grave" in severities:
            return "Found"
        if "warning" in severities:
            return "Possible"
        if not self.was_made:
            return "Not checked"
        return "Unlikely" if severities else "No sign"
