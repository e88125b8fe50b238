"""What a column's name suggests about its role."""

import re
from functools import lru_cache

from cutline.rule.names import name_key


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


LOGITS = _set("logit logits logodds")
PROBABILITIES = _set("prob probs proba probas probability probabilities sigmoid softmax posterior posteriors")
SCORES = LOGITS | PROBABILITIES | _set("score scores confidence confidences conf risk margin likelihood p pr")
PREDICTED = _set(
    "pred preds prediction predictions predicted predict hat yhat ypred oof output outputs out decision decisions "
    "flagged argmax guess hyp hypothesis top topk sys system model"
)
SURELY_TRUTH = _set(
    "true truth truths gold golds actual actuals gt gts groundtruth target targets ytrue reference references"
)
TRUTH = _set(
    "label labels y ys class classes tag tags category categories ref refs observed obs outcome expected annotation "
    "annotations real lbl lbls trues"
)
IDS = _set("id ids uid uuid guid key filename fname file path image img name doc qid pmid")
INDEXES = _set("index idx indices unnamed row rownum")
NEITHER = (IDS - {"image", "file", "name", "doc", "key", "path", "img"}) | INDEXES | _set(
    "fold folds kfold cv split amount amt weight weights epoch step seed time timestamp date loss losses threshold "
    "thresholds cutoff age price count length len rank correct error match entropy feature features embedding "
    "embeddings hidden input inputs attention mask year month"
)  # fmt: skip
TELLING = NEITHER | SCORES | PREDICTED | TRUTH | SURELY_TRUTH
TEXTS = ("text", "sentence", "content", "document", "source_text", "full_text")
NAME_LISTS = _set("names classes id2label label2id labelnames classnames targetnames columns labellist tagnames")


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    """'xgbProb_1' gives xgb, prob and 1."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def has(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def kind_named(name: str) -> str | None:
    if "log" in words(name):  # log-probabilities: their softmax is the probabilities
        return None
    return "probabilities" if has(name, PROBABILITIES) else "logits" if has(name, LOGITS) else None


@lru_cache(maxsize=2**16)
def is_other(name: str) -> bool:
    """An id, a fold, an amount and the like. The last telling word decides: fold_prob is a score, prob_rank is not."""
    parts = words(name)
    if parts[-1:] in (("id",), ("ids",), ("idx",), ("index",), ("indices",)) and set(parts[-2:-1]) & (
        TRUTH | SURELY_TRUTH
    ):
        return False
    telling = [word for word in parts if word in TELLING]
    return not parts or (bool(telling) and telling[-1] in NEITHER)


def says_scores(name: str) -> bool:
    return has(name, SCORES | PREDICTED) and not is_other(name)


def truth_strength(name: str) -> int:
    """2: surely truth; 1: likely; 0: the name does not say; -1: never."""
    if is_other(name) or has(name, PREDICTED | PROBABILITIES | LOGITS):
        return -1
    if has(name, SURELY_TRUTH):
        return 2
    return 1 if has(name, TRUTH) else -1 if has(name, SCORES - {"risk"}) else 0


def is_id(name: str) -> bool:
    parts = words(name)
    return bool(parts) and parts[-1] in IDS and not has(name, TRUTH | SURELY_TRUTH | SCORES | PREDICTED)


def is_index(name: str) -> bool:
    return set(words(name)) - {"level", "0"} <= INDEXES and name.strip() != "0"


def is_name_list(name: str) -> bool:
    return "".join(words(name)) in NAME_LISTS


def subject(name: str) -> str | None:
    """What is left of a name without its role: 'fraud' for is_fraud or fraud_prob."""
    fillers = (
        SCORES | PREDICTED | TRUTH | SURELY_TRUTH | _set("is has ground val valid test train of column arr item id ids")
    )
    kept = [part for part in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name) if part and not set(words(part)) <= fillers]
    return " ".join(kept) or None


def class_named(name: str) -> str | None:
    """The class in a score column's name, such as spam in prob_spam or 1 in p1."""
    rest = subject(name)
    numbered = rest and re.fullmatch(r"(?:p|proba?|class)(\d)", name_key(rest))
    return numbered[1] if numbered else rest
