"""Score the messages in support.csv out of fold, and write the scores back into that file.

python data/make_support.py
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

FILE = Path(__file__).parent / "support.csv"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_SIZE = 32
FOLDS = 10
SEED = 0
# The embeddings have length 1, so scikit-learn's default of 1 would keep nearly every score below 0.5.
INVERSE_PENALTY = 30


def embed(texts: list[str]) -> NDArray[np.float64]:
    """Return the mean of each text's token vectors, scaled to length 1, with shape (texts, 384)."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModel.from_pretrained(MODEL).eval()
    batches = []
    for start in range(0, len(texts), BATCH_SIZE):
        tokens = tokenizer(texts[start : start + BATCH_SIZE], padding=True, truncation=True, return_tensors="pt")
        with torch.no_grad():
            vectors = model(**tokens).last_hidden_state
        is_text = tokens["attention_mask"].unsqueeze(-1)
        means = (vectors * is_text).sum(dim=1) / is_text.sum(dim=1)
        batches.append(torch.nn.functional.normalize(means, dim=1).numpy())
    return np.concatenate(batches, dtype=np.float64)


def score_out_of_fold(embeddings: NDArray[np.float64], truth: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each row's probability of one label, from a logistic regression that was fitted without that row."""
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=SEED)
    classifier = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)
    probabilities = cross_val_predict(classifier, embeddings, truth, cv=folds, method="predict_proba")
    return np.asarray(probabilities[:, 1])


def main() -> None:
    table = pd.read_csv(FILE)
    embeddings = embed(table["text"].tolist())
    labels = [column.removeprefix("true_") for column in table.columns if column.startswith("true_")]
    for label in labels:
        table[f"prob_{label}"] = score_out_of_fold(embeddings, table[f"true_{label}"].to_numpy())
    table.to_csv(FILE, index=False, float_format="%.5f", lineterminator="\n")


if __name__ == "__main__":
    main()
