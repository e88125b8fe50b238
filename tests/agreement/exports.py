"""Run each export of a rule, and make up rules and scores that put the exports to the test."""

import json
import math
import os
import shutil
import sqlite3
import subprocess
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch

import cutline
from cutline.arrays import as_array
from cutline.rule.record import LabelRecord, Record
from cutline.rule.rule import Rule
from cutline.rule.snippets.inputs import column_names
from cutline.rule.spec import BinaryHead, ScoreSpec

LABELS = ("a", "b", "c", "d")
SLICES = ("east", "north", "west")
HEADS = {
    "one column": BinaryHead(("ham", "spam")),
    "turned": BinaryHead(("ham", "spam"), turned=True),
    "two columns": BinaryHead(("ham", "spam"), columns=2),
    "two columns, positive first": BinaryHead(("spam", "ham"), positive=0, columns=2),
}
SPECS = {
    f"{shape} {kind}": ScoreSpec("binary", kind, ("spam",), head=HEADS[shape])
    if shape in HEADS
    else ScoreSpec(shape, kind, LABELS)
    for kind in ("probabilities", "logits", "logprobs", "raw")
    for shape in ("multilabel", "multiclass", *HEADS)
} | {
    "distances": ScoreSpec("multilabel", "raw", LABELS, lower_is_positive=True),
    "one distance": ScoreSpec("binary", "raw", ("spam",), head=HEADS["one column"], lower_is_positive=True),
    "ties in another order": ScoreSpec("multiclass", "probabilities", LABELS, tie_order=(2, 0, 3, 1)),
}


def thresholds_of(spec, cuts, slices=()):
    rule = Rule.at_cuts(spec, np.array(cuts, np.float64), "site" if slices else None, tuple(slices))
    return cutline.Thresholds(rule, Record((LabelRecord(),) * len(spec.names)))


def made_up_rule(spec, with_slices):
    """Return thresholds with awkward cuts. With slices they also have review cuts, and flag everything or nothing."""
    scale, count = spec.scale(), len(spec.names)
    rounds_twice = 0.5 + 2**-12 + 1e-12  # through float32, it would reach another float16
    cuts = scale.cuts([0.3, 0.25, rounds_twice, 0.7][:count])
    if not with_slices:
        return thresholds_of(spec, cuts)
    flag = [cuts, scale.cuts([0.5] * count), np.full(count, scale.nothing), scale.cuts([0.0] * count)]
    review = [np.minimum(cuts, scale.cuts(0.1)), flag[1], scale.cuts([0.55] * count), np.full(count, scale.everything)]
    return thresholds_of(spec, np.stack([flag, review], axis=1), SLICES)


def scores_at_the_cuts(chosen, precision):
    """Return a tensor of valid scores on, next to and far from the cuts, with ties, and each row's slice or None."""
    spec, rng, dtype = chosen.rule.spec, np.random.default_rng(0), getattr(torch, precision)
    cuts = np.unique(chosen.rule.cuts[abs(chosen.rule.cuts) < 100])
    if spec.units != spec.kind:
        cuts = np.log(cuts[cuts > 0])
    if spec.kind == "raw":
        cuts = np.concatenate([cuts, -cuts])
    elif spec.head is not None and spec.head.turned:
        cuts = {"logits": -cuts, "probabilities": 1 - cuts, "logprobs": np.log(-np.expm1(-abs(cuts) - 1e-99))}[
            spec.kind
        ]
    on = torch.tensor(cuts).to(dtype)
    near = [on, on.nextafter(on + 1), on.nextafter(on - 1)]
    if precision == "float64" and is_computed_with_exp(spec):  # libraries differ in the last digit of exp and log
        near = [on + 1e-12, on - 1e-12]
    far = {"probabilities": [0, 1, 1.0001, 0.9], "logprobs": [0, 5e-7, -np.inf, -800, -9]}.get(
        spec.kind, [0, 900, -900]
    )
    values = torch.cat([*near, torch.tensor(far, dtype=dtype)])
    lowest, highest = {"probabilities": (0, 1.0002), "logprobs": (-np.inf, 9e-7)}.get(spec.kind, (-np.inf, np.inf))
    values = values[(values >= lowest) & (values <= highest)]
    alike, mixed = values[:, None].expand(-1, spec.width), values[rng.integers(len(values), size=(150, spec.width))]
    floor = 0 if spec.kind in ("probabilities", "logits") else -9
    alone = [torch.where(torch.arange(spec.width) == column, alike, floor) for column in range(spec.width)]
    scores = torch.cat([alike, mixed, *alone])
    if not chosen.rule.slices:
        return scores, None
    sites = ["", *SLICES]
    return scores.repeat(len(sites), 1), np.repeat(sites, len(scores))


def is_computed_with_exp(spec):
    return spec.units != spec.kind or (spec.kind == "logprobs" and spec.head is not None and spec.head.turned)


def run_module(chosen, scores, by, kind):
    module = chosen.module(kind=kind)
    slices = {} if by is None else {"slice_numbers": module.slice_numbers(by)}
    return module(torch.as_tensor(scores), **slices), module.for_review(torch.as_tensor(scores), **slices)


def python_of(chosen, library, kind=None):
    """Return the names that the exported Python defines. This writes thresholds.json."""
    chosen.save("thresholds.json")
    exec(chosen.code(library, kind=kind), scope := {})
    return scope


def run_python(library, convert):
    def run(chosen, scores, by, kind):
        scope, arguments = python_of(chosen, library, kind), (convert(scores), *([] if by is None else [by]))
        with np.errstate(divide="ignore"):
            return scope["flagged"](*arguments), scope["for_review"](*arguments) if "for_review" in scope else None

    return run


def query(code, columns):
    """Run `code` on a SQLite table `scores` with these {name: values}. Return the result's column names and rows."""
    with closing(sqlite3.connect(":memory:")) as database:
        if ("exp",) not in database.execute("SELECT name FROM pragma_function_list"):
            database.create_function("exp", 1, lambda value: None if value is None else math.exp(value))
        names = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
        database.execute(f"CREATE TABLE scores ({names})")
        rows = zip(*columns.values(), strict=True)
        database.executemany(f"INSERT INTO scores VALUES ({', '.join('?' * len(columns))})", rows)
        cursor = database.execute(code)
        return [column[0] for column in cursor.description], cursor.fetchall()


def run_sql(chosen, scores, by, kind):
    columns = dict(zip(column_names(chosen.rule.spec), as_array(scores).T.tolist(), strict=True))
    if by is not None:
        columns[chosen.rule.by or "slice"] = np.asarray(by).tolist()
    names, rows = query(chosen.code("sql", kind=kind), dict(reversed(columns.items())))
    assert tuple(names) == chosen.names and not any(None in row for row in rows)
    cells = np.array(rows)
    return (cells == "flag", cells == "review") if chosen.rule.has_review else (cells, None)


def node(code, expression):
    """Return the value of a JavaScript `expression`, in which `rule` is the module `code`. `attempt` catches errors."""
    if shutil.which("node") is None:
        (pytest.fail if os.environ.get("CUTLINE_SKIP_NOTHING") else pytest.skip)("Node.js is not installed.")
    Path("rule.mjs").write_text(code, encoding="utf-8")
    script = f"""
        import * as rule from "./rule.mjs";
        const attempt = (action) => {{ try {{ return action(); }} catch (error) {{ return error.message; }} }};
        console.log(JSON.stringify({expression}));
    """
    done = subprocess.run(["node", "--input-type=module"], input=script, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def run_javascript(chosen, scores, by, kind):
    scores = as_array(scores)
    rows = json.dumps(
        list(zip(scores.tolist(), [None] * len(scores) if by is None else np.asarray(by).tolist(), strict=True))
    )
    row = "Float32Array.from(row)" if scores.dtype == np.float32 else "row"
    expression = (
        f"[rule.flagged, rule.forReview].map((decide) => decide && {rows}.map(([row, by]) => decide({row}, by)))"
    )
    return node(chosen.code("javascript", kind=kind), expression)


class Export(NamedTuple):
    run: Callable  # gives the flags, and the rows for review or None
    precisions: tuple  # of the scores that it can be given


EXPORTS = {
    "module": Export(run_module, ("float64", "float32", "float16", "bfloat16")),
    "sql": Export(run_sql, ("float64",)),
    "javascript": Export(run_javascript, ("float64", "float32")),
    "numpy": Export(run_python("numpy", as_array), ("float64", "float32", "float16")),
    "torch": Export(run_python("torch", torch.as_tensor), ("float64", "float32", "float16", "bfloat16")),
}


def assert_agrees(export, chosen, scores, by=None, kind=None):
    """Require the decisions of `apply` and `for_review` from an export, and return the flags."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        flagged, in_review = EXPORTS[export].run(chosen, scores, by, kind)
        wanted = chosen.apply(scores, by=by, kind=kind)
        np.testing.assert_array_equal(flagged, wanted)
        if in_review is not None or chosen.rule.has_review:
            np.testing.assert_array_equal(in_review, chosen.for_review(scores, by=by, kind=kind))
    return wanted
