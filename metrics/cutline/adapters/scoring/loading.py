"""Loads a Hugging Face model, without running its own code and without unpickling its weights."""

import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from cutline.adapters.scoring.head import Head
from cutline.errors import InputError, is_out_of_memory
from cutline.messages import Option
from cutline.paths import local_path
from cutline.phrases import listing, quoted
from cutline.reading.label_names import read_names

FOR_TEXTS, FOR_TOKENS = "ForSequenceClassification", "ForTokenClassification"  # how the names of the classes end
WEIGHTS, INDEX_OF_SHARDS, ADAPTER = "model.safetensors", "model.safetensors.index.json", "adapter_config.json"
MOST_DEFAULT_TOKENS = 2  # beside its special tokens, a tokenizer that found no files has at most this many
NEEDS_ITS_CODE = (
    "needs its own code, which cutline never runs. If you trust it, run it yourself, and give its logits to "
    "cutline.Predictions or cutline.save."
)
NO_PREFIX_SPACE = (
    "Words are scored with add_prefix_space=True, but this model's tokenizer was saved without it, so its pipeline "
    'will give other scores. Set "add_prefix_space": true in its tokenizer_config.json.'
)
NO_SAFETENSORS = (
    "this model has no weights in safetensors. A file such as pytorch_model.bin is a pickle, which can run code when "
    "opened, so cutline never opens one. If you trust it, load the model yourself and save it with save_pretrained."
)


def location_of(model: object) -> str:
    """Return a model's folder or its name on the Hub. Refuse a path that leads to no folder."""
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"a model's folder or name is needed, not {type(model).__name__}. "
            "Save the model and its tokenizer with save_pretrained, and give that folder."
        )
    path = local_path(model)
    if os.path.isdir(path):
        return str(path)
    could_be_a_name = isinstance(model, str) and model[:1].isalnum() and model.count("/") <= 1
    if os.path.exists(path) or not could_be_a_name:
        raise InputError(f"{model}: there is no such folder. Give the folder that holds the model's config.json.")
    return str(model)


@contextmanager
def _refusing_failure(part: str) -> Iterator[None]:
    """Turn whatever transformers raises while it loads this `part` of a model into an `InputError`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        if "trust_remote_code" in str(error):
            raise InputError(f"this model {NEEDS_ITS_CODE}") from None
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"the {part} cannot be loaded. Check the folder or the name. The cause: {cause}") from None


def load_config(location: str) -> Any:
    """Load the config of a classifier of texts or tokens. Any other model is refused."""
    if os.path.isfile(Path(location, ADAPTER)):
        raise InputError("this is a PEFT adapter. Merge it with merge_and_unload(), and save that with its tokenizer.")
    if os.path.isdir(location) and not os.path.isfile(Path(location, "config.json")):
        raise InputError("this folder has no config.json. Give the folder that save_pretrained wrote.")
    with _refusing_failure("config"):
        config = transformers.AutoConfig.from_pretrained(location, trust_remote_code=False)
    saved_as = (config.architectures or [""])[0]
    has_own_class = any(key.endswith((FOR_TEXTS, FOR_TOKENS)) for key in getattr(config, "auto_map", None) or ())
    if has_own_class or (saved_as and not hasattr(transformers, saved_as)):
        raise InputError(f"its class, {quoted(saved_as)}, {NEEDS_ITS_CODE}")
    if saved_as and not saved_as.endswith((FOR_TEXTS, FOR_TOKENS)):
        raise InputError(
            f"this is a {saved_as}, which has no trained head for classifying texts or tokens. "
            "Give a model that was fine-tuned for that."
        )
    if config.problem_type == "regression":
        raise InputError(
            'this model\'s problem_type is "regression", so its outputs are not logits. If you trained it as a '
            'classifier with a sigmoid, set "problem_type": "multi_label_classification" in its config.json.'
        )
    return config


def head_of(config: Any) -> Head:
    return Head(
        read_names(config.id2label) or (),
        tags_tokens=any(name.endswith(FOR_TOKENS) for name in config.architectures or ()),
        is_multilabel=config.problem_type == "multi_label_classification",
    )


def load_tokenizer(location: str, head: Head) -> Any:
    # Tokenizers such as RoBERTa's must be told that a word which is given alone follows a space.
    for_words = {"add_prefix_space": True} if head.tags_tokens else {}
    with _refusing_failure("tokenizer"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(location, trust_remote_code=False, **for_words)
    if len(tokenizer) - len(tokenizer.all_special_tokens) <= MOST_DEFAULT_TOKENS:  # it would read every word as unknown
        raise InputError("this model has no tokenizer. Save it in the same folder, with tokenizer.save_pretrained.")
    if head.tags_tokens and not tokenizer.is_fast:
        raise InputError("this tokenizer cannot say which word a token is from. Save a fast one, as tokenizer.json.")
    if head.tags_tokens and _reads_a_first_word_differently(location, tokenizer):
        warnings.warn(NO_PREFIX_SPACE, UserWarning, stacklevel=4)
    return tokenizer


def _reads_a_first_word_differently(location: str, tokenizer: Any) -> bool:
    """Return whether the tokenizer as it was saved, which a pipeline uses, splits a text unlike `tokenizer`."""
    as_saved = transformers.AutoTokenizer.from_pretrained(location, trust_remote_code=False)
    return bool(as_saved("word")["input_ids"] != tokenizer("word")["input_ids"])


def load_model(location: str, config: Any, head: Head, device: Any) -> Any:
    """Load the weights onto `device`, ready for inference. Refuse a model that would get some weights at random."""
    loader = (
        transformers.AutoModelForTokenClassification
        if head.tags_tokens
        else transformers.AutoModelForSequenceClassification
    )
    with _refusing_failure("weights"):
        _check_weights_are_safetensors(location, config)
        # A config could name an implementation of attention that is downloaded as code. None asks for the default.
        model, loaded = loader.from_pretrained(
            location,
            config=config,
            trust_remote_code=False,
            use_safetensors=True,
            attn_implementation=None,
            output_loading_info=True,
        )
    if missing := sorted(loaded["missing_keys"]):
        raise InputError(
            f"the weights lack {listing(missing)}, so those would be random, and the scores would mean nothing. "
            "Give a model that was fine-tuned for classification, and saved with its head."
        )
    return model.to(device).eval()


def _check_weights_are_safetensors(location: str, config: Any) -> None:
    """Refuse other weights before transformers sees them, since it would ask the Hub to convert them."""
    if _file_of(location, ADAPTER) or getattr(config, "transformers_weights", None):
        raise InputError(
            "this model has an adapter, or names a file of weights of its own. Load it yourself, merge any adapter, "
            "and save it with save_pretrained."
        )
    if _file_of(location, WEIGHTS):
        return
    index = _file_of(location, INDEX_OF_SHARDS)
    shards = json.loads(Path(index).read_bytes())["weight_map"].values() if index else ()
    if not shards or not all(shard.endswith(".safetensors") for shard in shards):
        raise InputError(NO_SAFETENSORS)


def _file_of(location: str, name: str) -> str | None:
    """Return the path of one of a model's files, after downloading it if necessary, or None if there is none."""
    path: str | None = transformers.utils.cached_file(location, name, _raise_exceptions_for_missing_entries=False)
    return path


def device_named(name: object) -> Any:
    """Return the torch device `name`. If it is None, return a GPU if there is one, and otherwise the CPU."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
    try:
        device = torch.device(int(name) if isinstance(name, str) and name.isdecimal() else name)
        torch.zeros(1, device=device).cpu()
    except Exception:  # The class of the error depends on the device and on the build of torch.
        raise InputError(
            f"torch cannot use the device {quoted(name)} on this machine. Set ",
            Option("device", "cpu"),
            ", or name a GPU that it has, such as cuda:0.",
        ) from None
    return device
