"""The tuning options beside the goal: which of them suit the open data, and how each one changes the workspace."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from cutline.data.dataset import Dataset
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.workspace.displayed_metrics import LabelCosts
from cutline.workspace.goal_menu import REVIEW_MENU, ChosenGoal, chosen_goal, goal_from_a_page
from cutline.workspace.rates import percent_text, read_rate
from cutline.workspace.state import WorkspaceState
from cutline.workspace.wording import FIELDS

if TYPE_CHECKING:
    from cutline.workspace.workspace import Workspace


@dataclass(frozen=True)
class OptionField:
    """One field of the options, as the browser draws it.

    Attributes:
        name: The option's name in `tune`. `FIELDS` has the field's label under this name.
        kind: The control that shows it.
        value: Whether a switch is on, a review goal, or else the control's text. It is empty if the option is not set.
        columns: The choices of a menu of columns.
        blank: What a blank text box means.
    """

    name: str
    kind: Literal["switch", "column", "rate", "whole number", "review goal"]
    value: bool | str | ChosenGoal
    help: str
    columns: tuple[str, ...] = ()
    blank: str = ""

    @property
    def is_set(self) -> bool:
        return bool(self.value["text"] if isinstance(self.value, dict) else self.value)

    def to_dict(self) -> dict[str, object]:
        return {**vars(self), "label": FIELDS[self.name], "isSet": self.is_set}


def option_fields(state: WorkspaceState) -> list[OptionField]:
    """Return the fields that suit the open data. A menu of columns is left out if it has no column to offer."""
    fields = [*_about_the_rule(state), *_about_the_rows(state), *_about_the_search(state)]
    return [field for field in fields if field.kind != "column" or field.columns]


def _about_the_rule(state: WorkspaceState) -> Iterator[OptionField]:
    data, settings = state.data, state.settings
    if data.allows_review:
        help_text = "A second, lower threshold sends doubtful rows to a person."
        yield OptionField("review", "review goal", chosen_goal(settings.review or "", REVIEW_MENU), help_text)
    help_text = "Each value, such as a language, gets its own thresholds. Using a protected attribute may be unlawful."
    yield _column_field("by", state.sliders.rule.by, tuple(data.columns), help_text)
    if len(data.names) > 1:
        yield OptionField("shared", "switch", settings.shared, "It is simpler to serve, but often scores less.")


def _about_the_rows(state: WorkspaceState) -> Iterator[OptionField]:
    data, population = state.data, state.data.population
    if data.has_negatives:
        share = population.shares.get("*")
        help_text = "The share of rows that are positive there, for every label. It changes precision and costs."
        is_by_label = share is None and population.shares
        blank = "set for each label" if is_by_label else "as in this file"
        yield OptionField("prevalence", "rate", "" if share is None else percent_text(share), help_text, blank=blank)
    numeric = _numeric_columns(data)
    yield _column_field("weight", population.weight, numeric, "How many rows each row represents.")
    if LabelCosts.of(state.settings) or population.amount is not None:
        yield _column_field("amount", population.amount, numeric, "The cost of a miss is multiplied by it.")
    help_text = "Rows with the same value, such as a patient's id, are not independent. This widens the intervals."
    yield _column_field("groups", population.groups, tuple(data.columns), help_text)


def _about_the_search(state: WorkspaceState) -> Iterator[OptionField]:
    settings = state.settings
    help_text = "It scores more on these rows, but usually less on new data."
    yield OptionField("method", "switch", settings.method == "exact", help_text)
    help_text = "It decides which rows are held out to estimate the score on new data."
    yield OptionField("seed", "whole number", str(settings.seed or ""), help_text, blank="0")


def _column_field(name: str, chosen: object, columns: tuple[str, ...], help_text: str) -> OptionField:
    return OptionField(name, "column", chosen if isinstance(chosen, str) else "", help_text, columns)


def _numeric_columns(data: Dataset) -> tuple[str, ...]:
    return tuple(name for name, values in data.columns.items() if getattr(values.dtype, "kind", "") in ("i", "u", "f"))


def set_option(workspace: "Workspace", name: str, value: str | bool) -> None:
    """Set the option `name` to what the user chose or typed. An empty `value` unsets it.

    The guarantee has no field among the options, since it stands beside the goal, but it is set here as "confidence".
    """
    text, population = str(value).strip(), workspace.state.data.population
    match name:
        case "review":
            workspace.set_review(goal_from_a_page(text) or None)
        case "by":
            workspace.slice_by(str(value) or None)
        case "weight" | "amount" | "groups":
            workspace.set_population(replace(population, **{name: str(value) or None}))  # type: ignore[arg-type]
        case "prevalence":
            workspace.set_population(replace(population, prevalence=_inner_rate(name, text)))
        case "confidence":
            workspace.change_settings(confidence=_inner_rate(name, text))
        case "shared":
            workspace.change_settings(shared=bool(value))
        case "method":
            workspace.change_settings(method="exact" if value else "robust")
        case "seed" if not text or text.isdecimal():
            workspace.change_settings(seed=int(text or 0))
        case _:
            raise InputError(f"“{FIELDS.get(name, name)}” cannot be {quoted(text)}.")


def _inner_rate(name: str, text: str) -> float | None:
    """Read a rate that must lie strictly between 0% and 100%. Blank text gives None."""
    if text and read_rate(text) in (0, 1):
        raise InputError(f"“{FIELDS[name]}” must be above 0% and below 100%.")
    return read_rate(text) if text else None
