"""`cutline ner` against spaCy's own scorer, on small pipelines trained here."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest
import spacy
from spacy.scorer import Scorer, get_ner_prf
from spacy.tokens import Doc, DocBin
from spacy.training import Example

import cutline

pytestmark = pytest.mark.end_to_end

THINGS = {"ORG": ["Acme", "Big Shop", "Paris"], "GEO-AREA": ["Old Town", "Paris", "Rome"]}


def records(count, seed):
    rng, made = random.Random(seed), []
    for _ in range(count):
        label = rng.choice(list(THINGS))
        before, thing = rng.choice(["We like ", "Today ", ""]), rng.choice(THINGS[label])
        spans = [{"start": len(before), "end": len(before) + len(thing), "label": label}] * (rng.random() < 0.9)
        made.append({"text": before + thing + rng.choice([" a lot.", " is well-known.", "."]), "spans": spans})
    return made


def example(nlp, record, key=None):
    offsets = [(span["start"], span["end"], span["label"]) for span in record["spans"]]
    return Example.from_dict(nlp.make_doc(record["text"]), {"spans": {key: offsets}} if key else {"entities": offsets})


def trained(folder, pipe, key=None, **config):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe(pipe, config=config)
    examples = [example(nlp, record, key) for record in records(40, 0)]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(25):
        nlp.update(examples, sgd=optimizer)
    nlp.to_disk(folder)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("ner"), "ner", scorer={"@scorers": "cutline.ner_scorer.v1"})


def write(rows):
    Path("gold.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "gold.jsonl"


def run(cli, model, data):
    outcome = cli("ner", model, data, "out/new", "--batch-size", 16)
    assert outcome.status == 0, outcome.err
    return json.loads(Path("out/new/metrics.json").read_text())


def assert_same_scores(metrics, spacy_metrics, prefix="ents"):
    assert [metrics[f"ents_{key}"] for key in "prf"] == pytest.approx(
        [spacy_metrics[f"{prefix}_{key}"] for key in "prf"]
    )
    assert 0 < metrics["ents_f"] < 1 and set(metrics["ents_per_type"]) == set(spacy_metrics[f"{prefix}_per_type"])
    for name, wanted in spacy_metrics[f"{prefix}_per_type"].items():
        assert {key: metrics["ents_per_type"][name][key] for key in "prf"} == pytest.approx(wanted)


@pytest.mark.filterwarnings("ignore:.*W030")
def test_prodigy_figures_equal_spacys(cli, model):
    judged = [
        *records(60, 1),
        {"text": "We like Acme.", "spans": [{"start": 8, "end": 10, "label": "ORG"}]},
        {"text": "", "spans": []},
    ]
    skipped = [{"text": "Acme."}, {**judged[0], "answer": "reject"}, {**judged[0], "answer": "ignore"}]
    metrics, nlp = run(cli, model, write(judged + skipped)), spacy.load(model)
    assert_same_scores(metrics, get_ner_prf([Example(nlp(row["text"]), example(nlp, row).reference) for row in judged]))
    assert metrics["left_out"] == dict.fromkeys(
        ["misaligned_spans", "unannotated_documents", "rejected_documents", "ignored_documents"], 1
    )
    assert metrics["ents_acc"] == pytest.approx(
        metrics["ents_tp"] / (metrics["ents_tp"] + metrics["ents_fp"] + metrics["ents_fn"])
    )

    matrix = pd.read_csv("out/new/confusion.csv", index_col="TARGETS")
    assert list(matrix.index) == list(matrix.columns) == ["GEO-AREA", "ORG", "O"]
    assert metrics["ents_per_type"]["ORG"]["token_tn"] == matrix.drop(index="ORG", columns="ORG").to_numpy().sum()
    assert Path("out/new/confusion.png").read_bytes().startswith(b"\x89PNG")

    saved = [json.loads(line) for line in Path("out/new/predictions.jsonl").read_text().splitlines()]
    spans = [span for row in saved for span in row["predictions"]]
    assert any(not span["kept"] for span in spans)
    likeliest = [max(row["predictions"], key=lambda span: span["score"]) for row in saved if row["predictions"]]
    assert sum(span["kept"] for span in likeliest) > 0.9 * len(likeliest)
    write([row | {"predictions": [span for span in row["predictions"] if span["kept"]]} for row in saved])
    for label in cutline.evaluate(cutline.load("gold.jsonl"), 0).to_dict()["labels"]:
        assert all(label[key] == metrics["ents_per_type"][label["name"]][key] for key in ("tp", "fp", "fn", "token_tn"))


def test_docbin_with_other_tokens_equals_spacy_evaluate(cli, model):
    nlp, docs = spacy.load(model), []
    for record in records(60, 2):
        words = record["text"].split()  # "Rome." stays one token
        doc = Doc(nlp.vocab, words, [True] * len(words) if len(docs) % 4 else None)
        doc.ents = [doc.char_span(s["start"], s["end"], "ORG", alignment_mode="expand") for s in record["spans"]]
        docs.append(doc)
    Path("corpus").mkdir()
    DocBin(docs=[*docs, Doc(nlp.vocab, words=["Acme"])]).to_disk("corpus/dev.spacy")
    metrics = run(cli, model, "corpus")
    assert_same_scores(
        metrics,
        get_ner_prf([Example(nlp(gold.predicted), gold.reference) for gold in spacy.training.Corpus("corpus")(nlp)]),
    )
    assert metrics["ents_per_type"]["GEO-AREA"]["support"] == 0 < metrics["ents_per_type"]["GEO-AREA"]["fp"]
    spacy.cli.evaluate(str(model), Path("corpus/dev.spacy"), Path("spacy.json"))
    for name, spacy_metrics in json.loads(Path("spacy.json").read_text())["ents_per_type"].items():
        assert spacy_metrics == pytest.approx(metrics["ents_per_type"][name])


def test_spancat_gives_scores_below_its_own_threshold(cli, tmp_path):
    model, rows = trained(tmp_path / "spancat", "spancat", "sc"), records(60, 1)
    metrics, nlp = run(cli, model, write(rows)), spacy.load(model)
    examples = [Example(nlp(row["text"]), example(nlp, row, "sc").reference) for row in rows]
    spacy_metrics = Scorer.score_spans(examples, "spans_sc", getter=lambda doc, _: doc.spans["sc"], allow_overlap=True)
    assert_same_scores(metrics, spacy_metrics, "spans_sc")
    at_half, lower = (cutline.evaluate(cutline.load("out/new/predictions.jsonl"), t).per_label for t in (0.5, 0.01))
    assert at_half.tp.sum() == metrics["ents_tp"] and lower.fp.sum() > at_half.fp.sum()


def test_rules_have_counts_but_no_thresholds(cli, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": "Acme"}])
    nlp.to_disk(tmp_path / "rules")
    tokens = [{"start": 0, "end": 4}, {"start": 4, "end": 6}, {"start": 8, "end": 12}]
    rows = [
        {
            "text": "Acmeco  Acme",
            "tokens": tokens,
            "spans": [{"start": 0, "end": 4, "label": "ORG"}, {"start": 8, "end": 12, "label": "ORG"}],
        }
    ]
    metrics = run(cli, tmp_path / "rules", write(rows))
    assert (metrics["ents_tp"], metrics["ents_fn"], metrics["scores_from"], metrics["left_out"]) == (1, 1, None, {})
    refusal = cli("tune", "out/new/predictions.jsonl")
    assert (refusal.status, "no scores" in refusal.err) == (2, True)


def test_bad_gold_is_refused_and_nothing_is_written(cli, model):
    Path("bad.spacy").write_text("junk")
    for data, message in ((write([{"spans": []}]), 'no "text"'), ("bad.spacy", "damaged")):
        outcome = cli("ner", model, data, "out")
        assert (outcome.status, message in outcome.err, Path("out").exists()) == (2, True, False)


def ruler(**config):
    nlp = spacy.blank("en")
    patterns = [{"label": "PER", "pattern": name} for name in ("Ann", "Bob", "met", "Cy")]
    nlp.add_pipe("span_ruler" if config else "entity_ruler", config=config).add_patterns(patterns)
    nlp.to_disk("ruler")
    return nlp


def test_binary_answers_judge_one_span_each_and_merge_by_input_hash(cli):
    ruler()
    answers = [
        {"_view_id": "ner", "_input_hash": 7, "text": "Ann met Bob and Cy", "answer": answer}
        | {"spans": [{"start": start, "end": start + 3, "label": "PER"}]}
        for start, answer in ((0, "accept"), (4, "reject"), (8, "accept"))
    ]
    metrics = run(cli, "ruler", write(answers))
    assert [metrics[key] for key in ("documents", "ents_tp", "ents_fp", "ents_fn")] == [1, 2, 1, 0]
    assert cutline.evaluate(cutline.load("out/new/predictions.jsonl")).per_label.precision.item() == 2 / 3


def test_a_document_without_the_spans_key_is_skipped_as_spacy_skips_it(cli):
    nlp = ruler(spans_key="sc")
    keyed, unkeyed = nlp.make_doc("Ann met Dee"), nlp.make_doc("Bob and Cy")
    keyed.spans["sc"], unkeyed.ents = [keyed.char_span(0, 3, "PER")], [unkeyed.char_span(0, 3, "PER")]
    DocBin(docs=[keyed, unkeyed]).to_disk("gold.spacy")
    assert cli("ner", "ruler", "gold.spacy", "out", "--spans-key", "sc").status == 0
    examples = [Example(nlp(doc.text), doc) for doc in (keyed, unkeyed)]
    keywords = {"getter": lambda doc, _: doc.spans.get("sc", []), "has_annotation": lambda doc: "sc" in doc.spans}
    spacy_metrics = Scorer.score_spans(examples, "spans_sc", allow_overlap=True, **keywords)
    assert_same_scores(json.loads(Path("out/metrics.json").read_text()), spacy_metrics, "spans_sc")
