"""The module, and the code in each language, decide as `apply` does for every kind of rule, or refuse it."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch

import cutline
from agreement.exports import (
    EXPORTS,
    SPECS,
    assert_agrees,
    made_up_rule,
    node,
    python_of,
    query,
    scores_at_the_cuts,
    thresholds_of,
)
from cutline.rule.snippets import LANGUAGES
from cutline.rule.spec import BinaryHead, ScoreSpec
from made import AWKWARD, multilabel

pytestmark = pytest.mark.usefixtures("folder")
NAMES = (
    *AWKWARD,
    *('it\'s "so"', "a\nb", "a\rb", "a\u2028b", "*/ x /*", "-- x", "`${x}`", "back\\", "{x}", "<!--", "\\</b>", "?"),
    *("__proto__", "constructor", "order", "scores", "lowest", "coding: rot13", "größe 大"),
)


@pytest.mark.slow
@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("with_slices", [False, True], ids=["simple", "slices and review"])
def test_scores_on_and_next_to_the_cuts_are_decided_as_by_apply(spec, with_slices):
    chosen = made_up_rule(SPECS[spec], with_slices)
    for name, export in sorted(EXPORTS.items(), key=lambda item: item[0] == "javascript"):  # that one may be skipped
        if chosen.rule.spec.tie_order and name in ("numpy", "torch"):  # they read the file, which has no such order
            continue
        for precision in export.precisions:
            print(name, precision)
            assert 0 < assert_agrees(name, chosen, *scores_at_the_cuts(chosen, precision)).mean() < 1


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("spec", ["multilabel", "multiclass", "two columns"])
def test_the_cuts_are_converted_for_another_kind_of_score(export, spec):
    chosen = made_up_rule(SPECS[f"{spec} logits"], with_slices=True)
    scores, by = scores_at_the_cuts(made_up_rule(SPECS[f"{spec} probabilities"], with_slices=True), "float64")
    assert assert_agrees(export, chosen, scores, by, kind="probabilities").any()
    with pytest.raises(cutline.InputError, match="for logits scores, and these are raw"):
        assert_agrees(export, chosen, scores, by, kind="raw")


@pytest.mark.parametrize("export", EXPORTS)
def test_a_plain_file_needs_the_kind_of_its_scores(export):
    chosen, logits = cutline.Thresholds.from_dict({"joy": 0.3, "fear": 0.8}), multilabel(50, 2)[0]
    with pytest.raises(cutline.InputError, match=r"do not say what the scores are\. Say so with kind="):
        assert_agrees(export, chosen, logits)
    for kind, scores in ("logits", logits), ("raw", logits), ("probabilities", 1 / (1 + np.exp(-logits))):
        assert assert_agrees(export, chosen, scores, kind=kind).any()


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("task", ["multilabel", "multiclass"])
def test_names_of_labels_and_slices_stay_text(export, task):
    rng, slices = np.random.default_rng(0), [name for name in NAMES if name != "2024-01-01"]
    chosen = thresholds_of(ScoreSpec(task, "logits", NAMES), rng.random((1 + len(slices), 1, len(NAMES))), slices)
    scores, by = 3 * rng.normal(size=(10 * len(slices), len(NAMES))), np.array(slices * 10)
    assert assert_agrees(export, chosen, scores, by).any()
    assert assert_agrees(export, chosen, np.exp(-abs(scores)), by, kind="probabilities").any()


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("name", ["*/\n'\"`</script>\\", "coding: rot13"])
def test_names_of_classes_stay_text(export, name):
    spec = ScoreSpec("binary", "logits", (name,), head=BinaryHead(("", name), columns=2))
    assert assert_agrees(export, thresholds_of(spec, [0.5]), multilabel(50, 2)[0]).any()


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(
    ("slices", "values"),
    [
        (["001", "002"], [1, 2, 3]),
        (["1", "2"], [1.0, 2.0, 2.5, np.nan]),
        (["False", "True"], [False, True]),
        (["0", "1"], ["false", "TRUE", "01", " 1 ", ""]),
        (["001", "01"], [1, 2]),
        (["de", "DE"], ["de", "DE", "De", None]),
    ],
)
def test_a_slice_is_found_by_its_value(export, slices, values):
    chosen = thresholds_of(SPECS["one column logits"], [[[0.5]], [[1.5]], [[2.5]]], slices)
    assert_agrees(export, chosen, np.tile([0.0, 1, 2, 3], len(values))[:, None], np.repeat(values, 4))


def test_slices_that_a_language_spells_in_its_own_way_are_refused():
    cuts = [[[0.5]], [[1.5]], [[2.5]]]
    by_day = thresholds_of(SPECS["one column logits"], cuts, ["2024-01-01", "2024-02-01"])
    for language in ("sql", "javascript"):
        with pytest.raises(cutline.InputError, match="dates or times, such as '2024-01-01'"):
            by_day.code(language)
    by_share = thresholds_of(SPECS["one column logits"], cuts, ["0.1", "3.10"])
    with pytest.raises(cutline.InputError, match=r"fractions, such as '0\.1'"):
        by_share.code("sql")
    values = np.array([0.1, float(np.float32(0.1)), 3.1, "3.1", "3.10"], object)
    assert_agrees("javascript", by_share, np.tile([1.0, 2], 5)[:, None], np.repeat(values, 2))


@pytest.mark.parametrize("kind", ["probabilities", "logits", "logprobs", "raw"])
@pytest.mark.parametrize("with_slices", [False, True], ids=["simple", "slices and review"])
def test_spans_are_decided_as_by_apply(kind, with_slices):
    chosen = made_up_rule(ScoreSpec("spans", kind, ("ORG", "org", "it's", "__proto__")), with_slices)
    scores, by = scores_at_the_cuts(chosen, "float64")
    spans = [{"label": chosen.names[row % 4], "score": values[row % 4]} for row, values in enumerate(scores.tolist())]
    flagged, in_review = chosen.apply(spans, by=by).tolist(), chosen.for_review(spans, by=by).tolist()
    assert any(flagged) and any(in_review) == with_slices
    assert python_of(chosen, "torch")["flagged"](spans, *[by] * with_slices) == flagged
    columns = pd.DataFrame(spans).assign(site=by).to_dict("list")
    words = np.where(flagged, "flag", np.where(in_review, "review", "pass")).tolist()
    assert [cell for (cell,) in query(chosen.code("sql"), columns)[1]] == (words if with_slices else flagged)
    assert query(chosen.code("sql"), {"label": ["X"], "score": [0], "site": [""]})[1] == [(None,)]
    with pytest.raises(cutline.InputError, match="no module for them"):
        chosen.module()
    pairs = json.dumps(list(zip(spans, columns["site"], strict=True)))
    each = f"(decide) => decide && {pairs}.flatMap(([span, by]) => decide([span], by))"
    unknown = 'attempt(() => rule.flagged([{ entity_group: "X", score: 0 }], null))'
    answers = node(chosen.code("javascript"), f"[...[rule.flagged, rule.forReview].map({each}), {unknown}]")
    assert answers == [flagged, in_review if with_slices else None, "There is no threshold for X."]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("multilabel logits", "4 columns, 'a', 'b', 'c' and 'd'"),
        ("turned probabilities", "1 column, 'ham', from which the class 'spam' is decided"),
        ("two columns, positive first logits", "2 columns, 'spam' and 'ham'"),
    ],
)
def test_the_code_starts_by_saying_which_columns_it_expects(language, spec, words):
    lines = made_up_rule(SPECS[spec], with_slices=True).code(language).splitlines()
    header = " ".join(line.lstrip("#/- ") for line in lines[:12])
    assert words in header and f"The scores are {SPECS[spec].kind}" in header and "'east', 'north' and 'west'" in header


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_python_takes_a_data_frame_by_name_and_refuses_another_width(library):
    chosen, logits = made_up_rule(SPECS["multilabel logits"], with_slices=False), multilabel(50)[0]
    flagged, frame = python_of(chosen, library)["flagged"], pd.DataFrame(logits, columns=chosen.names)
    shuffled = frame.iloc[:, ::-1].assign(id="x")
    for scores in (shuffled, pl.DataFrame(shuffled.to_dict("list")), pd.DataFrame(logits), logits.tolist()):
        np.testing.assert_array_equal(flagged(scores), chosen.apply(logits))
    with pytest.raises(KeyError, match="'b'"):
        flagged(frame.rename(columns={"b": "other"}))
    for scores in (logits[:, :1], frame.iloc[0], torch.zeros(2, 3, 4)):
        with pytest.raises(ValueError, match=r"shape \(rows, 4\)"):
            flagged(scores)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_python_takes_one_slice_for_all_rows_or_one_for_each(library):
    chosen, logits = made_up_rule(SPECS["multilabel logits"], with_slices=True), multilabel(4)[0]
    flagged = python_of(chosen, library)["flagged"]
    np.testing.assert_array_equal(flagged(logits, "west"), chosen.apply(logits, by="west"))
    assert flagged(logits[:0], []).shape == (0, 4)
    with pytest.raises((ValueError, RuntimeError), match="shape"):
        flagged(logits[:1], ["west", "east"])


def test_python_for_two_columns_refuses_a_file_for_other_classes():
    code = made_up_rule(SPECS["two columns logits"], with_slices=False).code("numpy")
    thresholds_of(ScoreSpec("binary", "logits", ("ham",), head=BinaryHead(("spam", "ham"), columns=2)), [0]).save(".")
    with pytest.raises(ValueError, match="another kind of thresholds file"):
        exec(code, {})


def test_javascript_takes_an_object_and_refuses_what_apply_refuses():
    code = thresholds_of(ScoreSpec("multilabel", "probabilities", ("__proto__", "</script>")), [0.3, 0.6]).code(
        "javascript"
    )
    assert "</script" not in code
    good = 'JSON.parse(\'{"id": "x", "</script>": 0.5, "__proto__": 0.5}\')'
    bad = '{ "</script>": 0.5 }, [0.5], [0.5, NaN], [0.5, null], [0.5, "0.5"], [0.5, 2], [-1, 0.5]'
    flags, *errors = node(code, f"[{good}, {bad}].map((row) => attempt(() => rule.flagged(row)))")
    assert flags == [True, False] and all("must" in error for error in errors)
    by_slice = made_up_rule(SPECS["one column logits"], with_slices=True).code("javascript")
    errors = node(by_slice, "[() => rule.flagged(0.5), () => [0.5].map(rule.flagged)].map(attempt)")
    assert all("differ by slice" in error for error in errors)


def test_an_unknown_language_is_refused():
    with pytest.raises(cutline.InputError, match="'sql' and 'javascript', not 'rust'"):
        cutline.Thresholds.from_dict({"joy": 0.3}).code("rust")
