"""What the manual says about Hugging Face pipelines holds for real ones, built from a config."""

import warnings

import numpy as np
import pytest

import cutline

pytestmark = pytest.mark.slow

WORDS = ["ann", "met", "bob", "in", "york", "##ville", "##son"]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
TEXTS = [
    " ".join(np.random.default_rng(seed).choice([*WORDS[:5], "annson", "yorkville", "bobsonville"], 6))
    for seed in range(60)
]


def pipeline_of(task, **config):
    """An untrained model's pipeline, and the model's logits and inputs for `TEXTS`."""
    import transformers

    from tiny_tagger import TINY

    transformers.set_seed(0)
    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    tokenizer = transformers.BertTokenizer(vocab=vocabulary)
    head = transformers.BertForTokenClassification if task == "ner" else transformers.BertForSequenceClassification
    model = head(transformers.BertConfig(**TINY, **{"initializer_range": 0.5} | config)).eval()
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    return transformers.pipeline(task, model, tokenizer=tokenizer), model(**inputs).logits.detach().numpy(), inputs


@pytest.fixture(autouse=True)
def _a_warning_that_no_test_expects_is_an_error():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


@pytest.mark.end_to_end
def test_the_default_softmax_is_noticed_under_top_k():
    names = list("abcdefgh")
    tagger, logits, _ = pipeline_of("text-classification", id2label=dict(enumerate(names)))
    chosen = cutline.tune(cutline.Predictions(logits, logits > 0, names=names, kind="logits"), "fixed:0.7")
    with pytest.warns(UserWarning, match="top_k cut short"):
        chosen.labels_for(tagger(TEXTS, top_k=5))
    assert chosen.labels_for(tagger(TEXTS, top_k=None, function_to_apply="sigmoid")) == chosen.labels_for(logits)


@pytest.mark.end_to_end
def test_training_a_model_with_one_output_turns_its_pipelines_sigmoid_off():
    import torch

    tagger, logits, inputs = pipeline_of("text-classification", num_labels=1)
    with torch.no_grad():  # give it the outputs of a regression on 0 and 1
        layer = tagger.model.classifier
        layer.weight /= float(np.ptp(logits) / 0.9)
        layer.bias += 0.05 - tagger.model(**inputs).logits.min()
        outputs = tagger.model(**inputs, labels=torch.zeros(len(TEXTS))).logits[:, 0].numpy()
    assert tagger.model.config.problem_type == "regression"
    chosen = cutline.tune(cutline.Predictions(outputs, outputs > 0.5, kind="logits"))
    wanted = chosen.labels_for(outputs, kind="logits")
    with pytest.warns(UserWarning, match="regression"):
        assert chosen.labels_for(tagger(TEXTS)) != wanted
    assert chosen.labels_for(tagger(TEXTS), kind="logits") == wanted


@pytest.mark.end_to_end
def test_only_the_first_strategy_gives_the_spans_that_were_tuned_on(tmp_path):
    tagger, logits, inputs = pipeline_of("ner", id2label=dict(enumerate(TAGS)))
    words = np.array([[-1 if word is None else word for word in inputs.word_ids(row)] for row in range(len(TEXTS))])
    is_first_piece = (words >= 0) & (words != np.roll(words, 1, axis=1))
    truth = np.where(is_first_piece, np.random.default_rng(0).integers(len(TAGS), size=words.shape), -100)
    val = cutline.Predictions(logits, truth, names=TAGS)
    cutline.tune(val, "fixed:0.5").save(tmp_path)
    chosen = cutline.Thresholds.load(tmp_path)

    def flagged(strategy):
        return sum(chosen.apply(spans).sum() for spans in tagger(TEXTS, aggregation_strategy=strategy))

    tuned_on = cutline.evaluate(val, chosen).per_label
    assert flagged("first") == (tuned_on.tp + tuned_on.fp).sum()
    chosen.labels_for(tagger(TEXTS, aggregation_strategy="first"))
    with pytest.warns(UserWarning, match='aggregation_strategy="first"'):
        assert flagged("simple") != flagged("first")
    with pytest.raises(cutline.InputError, match='aggregation_strategy="first"'):
        chosen.labels_for(tagger(TEXTS))


@pytest.mark.parametrize(
    ("first", "second", "start", "is_split"),
    [
        ("York", "ville", 4, True),  # a byte-level tokenizer marks no piece
        ("York", "Ann", 5, False),
        ("York", "##tag", 5, False),  # the mark is in the text
        ("北京大学", "上海", 4, False),
    ],
)
def test_spans_that_meet_inside_a_word_are_noticed(first, second, start, is_split):
    logits = np.random.default_rng(0).normal(size=(20, 6, len(TAGS)))
    chosen = cutline.tune(cutline.Predictions(logits, logits.argmax(axis=2), names=TAGS))
    spans = [
        {"entity_group": "LOC", "score": 0.9, "word": word, "start": at, "end": at + len(word)}
        for word, at in ((first, 0), (second, start))
    ]
    with warnings.catch_warnings(record=True, action="always") as caught:
        chosen.labels_for([spans[:1], spans[1:]])
        assert not caught
        chosen.labels_for(spans)
    assert bool(caught) == is_split
