"""A real transformer that is built from a config, so that nothing is downloaded."""

import numpy as np
import transformers

from made import NAMES

TINY = {"vocab_size": 20, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}


def tiny_tagger():
    """An untrained model, its tokenizer, texts, and their rows for a Trainer. A text mostly has the tags it names."""
    transformers.set_seed(0)
    rng, words = np.random.default_rng(0), [*NAMES, "a", "b", "c", "d", "e"]
    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    tokenizer = transformers.BertTokenizer(vocab=vocabulary)
    texts = [" ".join(rng.choice(words, 4)) for _ in range(240)]
    tags = [[float(name in text and rng.random() < 0.8) for name in NAMES] for text in texts]
    rows = [{**tokenizer(text), "labels": labels} for text, labels in zip(texts, tags, strict=True)]
    config = transformers.BertConfig(id2label=dict(enumerate(NAMES)), problem_type="multi_label_classification", **TINY)
    return transformers.BertForSequenceClassification(config), tokenizer, texts, rows
