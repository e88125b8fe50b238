"""Small untrained classifiers in folders, for `cutline.score`. Nothing is downloaded."""

import numpy as np
import torch
import transformers

from tiny_tagger import TINY

WORDS = ["good", "bad", "film", "plot", "very", "ann", "york", "##ville", "##s", "to"]
MAX_LENGTH = 16
SIZES = {**TINY, "max_position_embeddings": MAX_LENGTH, "initializer_range": 1.0}  # so that texts score differently


def tokenizer(**options):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return transformers.BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}, **options)


def saved(folder, model, words=None):
    model.save_pretrained(folder)
    (tokenizer(model_max_length=MAX_LENGTH) if words is None else words).save_pretrained(folder)
    return str(folder)


def bert(labels, kind=transformers.BertForSequenceClassification, **options):
    """`labels` are the names of the outputs, or a number of unnamed ones."""
    transformers.set_seed(0)
    outputs = {"num_labels": labels} if isinstance(labels, int) else {"id2label": dict(enumerate(labels))}
    return kind(transformers.BertConfig(**outputs, **SIZES, **options))


def texts(rows=12):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS[:5], rng.integers(4, 12))) for _ in range(rows)]


def one_by_one(folder, *columns, **options):
    """The oracle: a plain forward pass for each text alone."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    words = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        rows = [model(**words(*row, return_tensors="pt", **options)).logits[0] for row in zip(*columns, strict=True)]
    return torch.stack(rows).float().numpy()
