"""What a column's name suggests about its role: scores, truth, or metadata such as an id.

A name is split into `words`, which are looked up in the sets below. A *role word* is a word in `ROLES`, such as "prob",
"pred" or "label". The rest of a name is its `subject`, such as "fraud" in fraud_prob.
"""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

from cutline.rule.names import name_key


class Rating(IntEnum):
    """How likely some columns are to be the scores, or the truth. The ranker adds the two ratings of a proposal."""

    UNINFORMATIVE = -3  # the values are constant, or only repeat the scores
    UNLIKELY = 0  # the name suggests another role
    UNUSUAL = 1  # the name suggests nothing, and the values are unusual for the role
    NEUTRAL = 2  # the name suggests nothing
    HINTED = 3  # a part of the name suggests the role
    NAMED = 4  # the name states the role
    CERTAIN = 5  # truth with a name such as "gold", or scores whose labels match the truth's
    REQUESTED = 6  # the user named the column


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


LOGITS = vocabulary("logit logits logodds")
LOGPROBS = vocabulary("logprob logprobs logp logproba logsoftmax")
PROBABILITIES = vocabulary(
    "prob probs proba probas probability probabilities sigmoid softmax posterior posteriors probabilite probabilidad "
    "probabilidade probabilita wahrscheinlichkeit"
)
SCORES = LOGITS | LOGPROBS | PROBABILITIES | vocabulary(
    "score scores confidence confidences conf risk margin likelihood p pr confiance confianza konfidenz"
)  # fmt: skip
# Similarities and distances are raw scores. They could also be input features, so they are rated lower than SCORES.
COSINES = vocabulary("cosine cos cosines cossim")
DISTANCES = vocabulary(
    "distance distances dist dissimilarity euclidean mahalanobis hamming levenshtein pvalue pval evalue qvalue"
)
RAW_SCORES = COSINES | DISTANCES | vocabulary(
    "similarity similarities sim bleu rouge chrf bertscore anomaly reconstruction recon perplexity"
)  # fmt: skip
SURELY_PREDICTED = vocabulary(
    "pred preds prediction predictions predicted predict hat yhat ypred oof argmax hyp hypothesis topk scored predit "
    "predite prediccion predicho predicha predicao previsao previsto prevista predizione vorhersage vorhergesagt "
    "voorspelling"
)
PREDICTED = SURELY_PREDICTED | vocabulary(
    "output outputs out decision decisions flagged guess detected top sys system model"
)
SURELY_TRUTH = vocabulary("true truth truths gold golds actual actuals gt gts groundtruth ytrue trues vrai verite wahr")
TARGETS = vocabulary("target targets reference references")
LABELS = vocabulary("label labels lbl lbls etiqueta etiquette")
TRUTH = LABELS | vocabulary(
    "y ys class classes tag tags cats category categories ref refs observed obs outcome expected annotation "
    "annotations real classe clase klasse"
)
ANY_TRUTH = TRUTH | TARGETS | SURELY_TRUTH
CORRECTNESS = vocabulary("correct incorrect wrong error hit")  # can be the truth of a confidence score
IDS = vocabulary("id ids uid uuid guid key filename fname file path image img name doc qid pmid sku isbn barcode")
INDEXES = vocabulary("index idx indices unnamed row rownum")
BOOKKEEPING = (IDS - {"image", "file", "name", "doc", "key", "path", "img"}) | INDEXES | vocabulary(
    "fold folds kfold cv split weight weights epoch step seed thr thresh threshold thresholds cutoff input inputs "
    "attention mask"
)  # fmt: skip
METADATA = BOOKKEEPING | vocabulary(
    "amount amt time timestamp date loss losses age price count length len rank correct error match entropy feature "
    "features embedding embeddings hidden year month std stddev sd var variance lower upper uncertainty"
)
UNCERTAINTIES = vocabulary("loss error entropy uncertainty variance")  # used as scores only as a last resort
AGGREGATES = vocabulary("max min mean avg best sum")
SPLITS = vocabulary("train training val valid validation dev eval test")
RUNS = vocabulary("model epoch step seed run checkpoint")
ROLES = SCORES | PREDICTED | ANY_TRUTH
KNOWN_WORDS = METADATA | ROLES | RAW_SCORES
FILLERS = vocabulary("is has ground val valid validation dev eval test train all of column arr item id ids log")
TEXTS = ("text", "sentence", "content", "document", "source_text", "full_text")
NAME_LISTS = vocabulary("names classes id2label label2id labelnames classnames targetnames columns labellist tagnames")


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    """Split a name into lower-case words without accents: "xgbProb_1" gives ("xgb", "prob", "1")."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced)).casefold()
    plain = re.sub(r"\b([peq])[\W_]val(ue)?s?\b", r"\1value", plain)
    return tuple(part for word in re.findall(r"[^\W\d_]+|\d+", plain) for part in _split_compound(word))


def _split_compound(word: str) -> tuple[str, ...]:
    """Split two role words that were written as one, such as "yprob"."""
    for prefix in ("y", "pred", "true", "gold") if word not in KNOWN_WORDS else ():
        rest = word.removeprefix(prefix)
        if word.startswith(prefix) and len(rest) > 3 and rest in ROLES:
            return prefix, rest
    return (word,)


def has_word(name: str, wanted: frozenset[str]) -> bool:
    """Return whether any word of the name is in `wanted`."""
    return not wanted.isdisjoint(words(name))


def kind_named(name: str) -> str | None:
    """Return the kind of score that a column name indicates, such as "logits", or None if it indicates none."""
    if has_word(name, LOGPROBS) or ("log" in words(name) and has_word(name, PROBABILITIES | {"p"})):
        return "logprobs"
    if has_word(name, LOGITS) or {"log", "odds"} <= set(words(name)):
        return "logits"
    if has_word(name, PROBABILITIES):
        return "probabilities"
    return "raw" if has_word(name, COSINES | DISTANCES) else None


@lru_cache(maxsize=2**16)
def is_metadata(name: str) -> bool:
    """Return whether a name is that of an id, a fold, an amount or a similar column that is neither scores nor truth.

    The last word of the name that is in `KNOWN_WORDS` decides, so prob_rank is metadata and fold_prob is not.
    """
    parts = words(name)
    is_label_id = len(parts) > 1 and parts[-2] in ANY_TRUTH and parts[-1] in ("id", "ids", "idx", "index", "indices")
    if is_label_id or has_word(name, RAW_SCORES - DISTANCES):
        return False
    last_known = next((word for word in reversed(parts) if word in KNOWN_WORDS), None)
    if last_known in ("match", "error", "correct") and has_word(name, PROBABILITIES | LOGITS | {"score"}):
        return False  # prob_error is the score of the class "error"
    return not parts or last_known in METADATA


def suggests_scores(name: str) -> bool:
    return has_word(name, SCORES | PREDICTED) and not is_metadata(name)


def suggests_truth(name: str) -> bool:
    return (truth_rating(name) or 0) >= Rating.HINTED


def has_role(name: str) -> bool:
    """Return whether a name suggests either scores or truth."""
    return suggests_scores(name) or suggests_truth(name)


@lru_cache(maxsize=2**16)
def truth_rating(name: str) -> Rating | None:
    """Return how strongly a name suggests the truth, or None if the truth never has such a name."""
    if _is_never_truth(name):
        return None
    parts = words(name)
    is_only_a_role = not (subject(name) or "").strip("0123456789 ")
    if has_word(name, SURELY_TRUTH) and "gt" not in parts[1:-1]:  # age_gt_65 is a comparison
        return Rating.CERTAIN if is_only_a_role else Rating.NAMED
    is_correctness = has_word(name, CORRECTNESS) and not has_word(name, ANY_TRUTH)
    if is_correctness or has_word(name, PREDICTED | (SCORES - {"risk", "p", "pr"})):
        return Rating.UNLIKELY
    if parts[-1] == "y" and subject(name):  # a pandas merge appends _y to any name
        return Rating.HINTED if has_word(name, ANY_TRUTH - {"y"}) else Rating.NEUTRAL
    if is_only_a_role and has_word(name, TARGETS):
        return Rating.CERTAIN
    if has_word(name, LABELS | TARGETS) or parts[0] == "y" or (is_only_a_role and has_word(name, TRUTH)):
        return Rating.NAMED
    return Rating.HINTED if has_word(name, TRUTH) else Rating.NEUTRAL


def _is_never_truth(name: str) -> bool:
    parts = words(name)
    has_bookkeeping_words = not parts or parts[-1] in BOOKKEEPING or set(parts) <= METADATA - CORRECTNESS
    is_model_output = has_word(name, SURELY_PREDICTED | PROBABILITIES | LOGITS | LOGPROBS)
    return is_model_output or (is_metadata(name) and has_bookkeeping_words and parts != ("match",))


def is_id(name: str) -> bool:
    parts = words(name)
    return bool(parts) and parts[-1] in IDS and not has_word(name, ROLES)


def is_index(name: str) -> bool:
    """Return whether a name is that of a row number, such as "index", "level_0" or "Unnamed: 0"."""
    return set(words(name)) - {"level", "0"} <= INDEXES and name.strip() != "0"


def is_name_list(name: str) -> bool:
    """Return whether a key such as "id2label" or "class_names" lists the label names."""
    return "".join(words(name)) in NAME_LISTS


def subject(name: str) -> str | None:
    """Return a name without its role words, or None if nothing is left. Both is_fraud and fraud_prob give "fraud"."""
    parts = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)
    kept = [part for part in parts if not all(word in ROLES or word in FILLERS for word in words(part))]
    return " ".join(kept) or None


def shared_subject(first: str, second: str) -> float:
    """Return how similar two names are without their role words, from 0 to 1. It is 1 for churned and churn_score.

    This is the Jaccard similarity of the names' word stems, where a stem is the first five letters of a word.
    """
    left, right = _subject_stems(first), _subject_stems(second)
    return len(left & right) / max(len(left | right), 1)


def _subject_stems(name: str) -> set[str]:
    return {word[:5] for word in words(name) if len(word) > 2 and word not in ROLES}


def class_named(name: str) -> str | None:
    """Return the class that a score column is named after, such as "spam" for prob_spam or "1" for p1."""
    rest = subject(name)
    numbered = rest and re.fullmatch(r"(?:p|proba?|class) ?(\d)", name_key(rest))
    class_name = numbered[1] if numbered else rest
    may_number_a_class = has_word(name, PROBABILITIES | LOGPROBS | {"p", "class"}) or name.startswith(".pred_")
    return None if class_name in ("0", "1") and not may_number_a_class else class_name  # score_1 is model 1's score
