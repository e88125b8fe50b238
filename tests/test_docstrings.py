"""`help()` teaches: each public name has its parameters and an example that runs, and docs/python.md agrees."""

import doctest
import inspect
import re
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest

import cutline
from cutline.diagnosis.comparison import Comparison

MANUAL = (Path(__file__).parent.parent / "docs" / "python.md").read_text(encoding="utf-8")
INTERNAL_PARTS = "labels slices files averages whole_rows review verdicts good_thresholds findings"
PRIVATE = {"Thresholds.labels", *(f"Evaluation.{part}" for part in INTERNAL_PARTS.split())}
PRIVATE |= {"ThresholdMetric.is_differentiable", "ThresholdMetric.full_state_update"}  # settings for torchmetrics
FROM_SCIKIT_LEARN = re.compile(r"TunedClassifier\.(set_.*_request|.*_)")
NOT_CALLED = {"Evaluation", "Thresholds", "InputError"}

NAMES = {name: getattr(cutline, name) for name in cutline.__all__}
MEMBERS = {
    f"{name}.{member}": getattr(owner, member)
    for name, owner in NAMES.items()
    for member in (vars(owner) if inspect.isclass(owner) else ())
    if not member.startswith("_") or member == "__getitem__"
}
PUBLIC = {name: member for name, member in (NAMES | MEMBERS).items() if name not in PRIVATE}
PUBLIC = {name: member for name, member in PUBLIC.items() if not FROM_SCIKIT_LEARN.fullmatch(name)}
PUBLIC["Comparison.chart"] = Comparison.chart
PROPERTIES = [name for name, member in PUBLIC.items() if isinstance(member, property | cached_property)]
CALLABLES = [name for name in PUBLIC if name not in PROPERTIES]


def parameters(name):
    return (
        []
        if name in NOT_CALLED
        else [member for member in inspect.signature(PUBLIC[name]).parameters if member != "self"]
    )


@pytest.mark.parametrize("name", CALLABLES)
def test_a_docstring_explains_each_parameter_and_its_example_runs(name, folder):
    text = inspect.getdoc(PUBLIC[name])
    explained = re.findall(r"\w+", " ".join(re.findall(r"^    [\w*, ]+:|`\w+`", text, re.MULTILINE)))
    assert [member for member in parameters(name) if member not in explained] == []
    example = doctest.DocTestParser().get_doctest(text, {"cutline": cutline, "np": np}, name, None, 0)
    assert example.examples and doctest.DocTestRunner().run(example).failed == 0


def test_every_property_says_what_it_is_and_is_in_the_manual():
    assert [name for name in PROPERTIES if not PUBLIC[name].__doc__ or f"`{name.split('.')[1]}`" not in MANUAL] == []


@pytest.mark.parametrize("name", [name for name in CALLABLES if parameters(name) and "__" not in name])
def test_the_manual_has_each_signature_as_it_is(name):
    written = re.findall(rf"`(?:\w+\.)?{name.split('.')[-1]}\((.*?)\)`", MANUAL)
    assert parameters(name) in [re.findall(r"(?:^|, )\**([A-Za-z_]+)", member) for member in written]
