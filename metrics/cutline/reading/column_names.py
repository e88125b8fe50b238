"""What a column's name suggests about its role."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

from cutline.rule.names import name_key


class Claim(IntEnum):
    """How strongly some columns claim a role. The ranker adds the scores' claim to the truth's."""

    HOLLOW = -3  # the values say nothing new: a constant, or the scores over again
    UNLIKELY = 0  # the name speaks for another role
    ODD = 1  # the name says nothing, and the values are unusual for the role
    UNSAID = 2
    HINTED = 3  # by a fragment of the name
    NAMED = 4
    CERTAIN = 5  # "true" or "gold"; or scores whose labels are the truth's
    ASKED = 6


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
# Scores on a scale of their own. A feature may be one too, so they yield to anything that is named as a score.
COSINES = vocabulary("cosine cos cosines cossim")
DISTANCES = vocabulary(
    "distance distances dist dissimilarity euclidean mahalanobis hamming levenshtein pvalue pval evalue qvalue"
)
MEASURES = COSINES | DISTANCES | vocabulary(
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
VERDICTS = vocabulary("correct incorrect wrong error hit")  # on a prediction, mostly; the truth only of a confidence
IDS = vocabulary("id ids uid uuid guid key filename fname file path image img name doc qid pmid sku isbn barcode")
INDEXES = vocabulary("index idx indices unnamed row rownum")
BOOKKEEPING = (IDS - {"image", "file", "name", "doc", "key", "path", "img"}) | INDEXES | vocabulary(
    "fold folds kfold cv split weight weights epoch step seed thr thresh threshold thresholds cutoff input inputs "
    "attention mask"
)  # fmt: skip
NEITHER = BOOKKEEPING | vocabulary(
    "amount amt time timestamp date loss losses age price count length len rank correct error match entropy feature "
    "features embedding embeddings hidden year month std stddev sd var variance lower upper uncertainty"
)
FAULTS = vocabulary("loss error entropy uncertainty variance")  # scores only where a file has no other
SUMMARIES = vocabulary("max min mean avg best sum")
SPLITS = vocabulary("train training val valid validation dev eval test")
RUNS = vocabulary("model epoch step seed run checkpoint")
ROLES = SCORES | PREDICTED | ANY_TRUTH
TELLING = NEITHER | ROLES | MEASURES
FILLERS = vocabulary("is has ground val valid validation dev eval test train all of column arr item id ids log")
TEXTS = ("text", "sentence", "content", "document", "source_text", "full_text")
NAME_LISTS = vocabulary("names classes id2label label2id labelnames classnames targetnames columns labellist tagnames")


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    """'xgbProb_1' gives xgb, prob and 1. Accents go, and 'yprob' is two words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced)).casefold()
    plain = re.sub(r"\b([peq])[\W_]val(ue)?s?\b", r"\1value", plain)
    return tuple(part for word in re.findall(r"[^\W\d_]+|\d+", plain) for part in _unglued(word))


def _unglued(word: str) -> tuple[str, ...]:
    for first in ("y", "pred", "true", "gold") if word not in TELLING else ():
        if word.startswith(first) and len(word) > len(first) + 3 and word[len(first) :] in ROLES:
            return first, word[len(first) :]
    return (word,)


def has(name: str, some: frozenset[str]) -> bool:
    return not some.isdisjoint(words(name))


def kind_named(name: str) -> str | None:
    if has(name, LOGPROBS) or ("log" in words(name) and has(name, PROBABILITIES | {"p"})):
        return "logprobs"
    if has(name, LOGITS) or {"log", "odds"} <= set(words(name)):
        return "logits"
    return "probabilities" if has(name, PROBABILITIES) else "raw" if has(name, COSINES | DISTANCES) else None


@lru_cache(maxsize=2**16)
def is_other(name: str) -> bool:
    """An id, a fold, an amount and the like. The last telling word decides: fold_prob is a score, prob_rank is not."""
    parts = words(name)
    numbers_a_label = parts[-1:] in (("id",), ("ids",), ("idx",), ("index",), ("indices",))
    if (numbers_a_label and set(parts[-2:-1]) & ANY_TRUTH) or has(name, MEASURES - DISTANCES):
        return False
    telling = [word for word in parts if word in TELLING]
    is_chance_of_it = has(name, PROBABILITIES | LOGITS | {"score"}) and telling[-1] in ("match", "error", "correct")
    return not parts or (bool(telling) and telling[-1] in NEITHER and not is_chance_of_it)


def says_scores(name: str) -> bool:
    return has(name, SCORES | PREDICTED) and not is_other(name)


def says_truth(name: str) -> bool:
    return (truth_claim(name) or 0) >= Claim.HINTED


@lru_cache(maxsize=2**16)
def truth_claim(name: str) -> Claim | None:
    """None for a name that the truth never has."""
    parts = words(name)
    is_bookkeeping = is_other(name) and (not parts or parts[-1] in BOOKKEEPING or set(parts) <= NEITHER - VERDICTS)
    if (is_bookkeeping and parts != ("match",)) or has(name, SURELY_PREDICTED | PROBABILITIES | LOGITS | LOGPROBS):
        return None
    is_whole_name = not (subject(name) or "").strip("0123456789 ")
    if has(name, SURELY_TRUTH) and "gt" not in parts[1:-1]:  # age_gt_65 is a comparison
        return Claim.CERTAIN if is_whole_name else Claim.NAMED
    if has(name, PREDICTED | SCORES - {"risk", "p", "pr"}) or (has(name, VERDICTS) and not has(name, ANY_TRUTH)):
        return Claim.UNLIKELY
    if parts[-1] == "y" and subject(name):  # what a pandas merge appends
        return Claim.UNSAID if not has(name, ANY_TRUTH - {"y"}) else Claim.HINTED
    if is_whole_name and has(name, TARGETS):
        return Claim.CERTAIN
    if has(name, LABELS | TARGETS) or parts[0] == "y" or (is_whole_name and has(name, TRUTH)):
        return Claim.NAMED
    return Claim.HINTED if has(name, TRUTH) else Claim.UNSAID


def has_role(name: str) -> bool:
    return says_scores(name) or says_truth(name)


def is_id(name: str) -> bool:
    parts = words(name)
    return bool(parts) and parts[-1] in IDS and not has(name, ROLES)


def is_index(name: str) -> bool:
    return set(words(name)) - {"level", "0"} <= INDEXES and name.strip() != "0"


def is_name_list(name: str) -> bool:
    return "".join(words(name)) in NAME_LISTS


def subject(name: str) -> str | None:
    """What is left of a name without its role: 'fraud' for is_fraud or fraud_prob."""
    parts = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)
    return " ".join(part for part in parts if not all(w in ROLES or w in FILLERS for w in words(part))) or None


def shared_subject(first: str, second: str) -> float:
    """From 0 to 1, how far two names speak of one thing, as churned and churn_score do."""
    ours, theirs = (
        {word[:5] for word in words(name) if len(word) > 2 and word not in ROLES} for name in (first, second)
    )
    return len(ours & theirs) / max(len(ours | theirs), 1)


def class_named(name: str) -> str | None:
    """The class in a score column's name, such as spam in prob_spam or 1 in p1."""
    rest = subject(name)
    numbered = rest and re.fullmatch(r"(?:p|proba?|class) ?(\d)", name_key(rest))
    found = numbered[1] if numbered else rest
    is_a_models_number = found in ("0", "1") and not has(name, PROBABILITIES | LOGPROBS | {"p", "class"})
    return None if is_a_models_number and not name.startswith(".pred_") else found
