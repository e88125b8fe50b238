"""Runs a loaded model on texts, in batches of similar length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from cutline.arrays import Array, as_array
from cutline.data.truth import IGNORED
from cutline.errors import InputError, is_out_of_memory
from cutline.messages import Option
from cutline.phrases import counted
from cutline.progress import report

BATCH_SIZE = 32
LENGTH_RATIO = 1.25  # of the longest text in a batch to the shortest, at most; long texts are few and differ widely
TEXTS_AT_ONCE = 1000  # while their tokens are counted
NO_LIMIT = 10**9  # transformers writes a still larger number for a tokenizer that has no maximum length
RULED_OUT = -50.0  # the logit of every tag but O, for a word that the model did not see


@dataclass(frozen=True, eq=False)
class Runner:
    """A model with the inputs that it will score.

    Attributes:
        inputs: One vector, or two for pairs of texts. Each row has a text or, if `are_words`, a list of words.
        batch_size: The most rows in a batch, or None for the default.
    """

    model: Any
    tokenizer: Any
    inputs: Sequence[Array]
    are_words: bool
    batch_size: int | None

    @cached_property
    def max_length(self) -> int:
        """The most tokens that the tokenizer and the model both allow. It is `NO_LIMIT` if neither has a limit."""
        positions = getattr(self.model.config, "max_position_embeddings", None) or 0
        table = getattr(getattr(self.model.base_model, "embeddings", None), "position_embeddings", None)
        if (padding := getattr(table, "padding_idx", None)) is not None:
            positions -= padding + 1  # RoBERTa and its kin number their positions from there
        return int(min(limit for limit in (self.tokenizer.model_max_length, positions, NO_LIMIT) if limit > 0))

    @cached_property
    def lengths(self) -> Array:
        """The number of tokens in each row, before truncation."""
        rows, lengths = len(self.inputs[0]), list[int]()
        for start in range(0, rows, TEXTS_AT_ONCE):
            report("Counting tokens", start / rows)
            lengths += map(len, self._encode(slice(start, start + TEXTS_AT_ONCE), verbose=False)["input_ids"])
        if 0 in lengths:
            raise InputError(
                f"row {lengths.index(0) + 1} has no tokens, and this model cannot score an empty text. Remove that row."
            )
        return np.array(lengths)

    @property
    def truncated(self) -> int:
        """The number of rows that are too long for the model."""
        return int((self.lengths > self.max_length).sum())

    def text_logits(self) -> Array:
        """Return the logits of each row, as rows x outputs, in the model's own precision."""
        rows, logits = zip(*((rows, logits) for rows, _, logits in self._outputs()), strict=True)
        return as_array(torch.cat(logits)[np.argsort(np.concatenate(rows))])

    def word_logits(self, outside: int) -> Array:
        """Return the logits of each word's first token, as rows x words x tags. Short rows are padded with -100.

        A word that was cut off, or that has no token, gets the tag at the position `outside`, which is O. An entity
        there is then counted as missed, as it would be in a service.
        """
        words = np.array(list(map(len, self.inputs[0])))
        table = np.full((len(words), words.max(), self.model.config.num_labels), IGNORED, np.float32)
        table[np.arange(words.max()) < words[:, None]] = np.where(np.arange(table.shape[2]) == outside, 0, RULED_OUT)
        for rows, encoded, logits in self._outputs():
            for place, (row, by_token) in enumerate(zip(rows, logits.float().numpy(), strict=True)):
                word_of_token = np.array([-1 if word is None else word for word in encoded.word_ids(place)])
                seen, first_tokens = np.unique(word_of_token, return_index=True)
                table[row, seen[seen >= 0]] = by_token[first_tokens[seen >= 0]]
        return table

    def _encode(self, rows: Array | slice, **options: Any) -> Any:
        columns = (column[rows].tolist() for column in self.inputs)
        return self.tokenizer(*columns, is_split_into_words=self.are_words, **options)

    @property
    def _padding_id(self) -> int | None:
        return getattr(self.model.config, "pad_token_id", None)

    @property
    def _can_pad(self) -> bool:
        """Whether padding leaves the logits as they are for a text alone. On the left, it can shift the positions."""
        agree = self._padding_id is not None and self._padding_id == self.tokenizer.pad_token_id
        return agree and self.tokenizer.padding_side == "right" and "attention_mask" in self.tokenizer.model_input_names

    def _batches(self) -> Iterator[Array]:
        """Yield the positions of the rows in each batch. The longest come first, so that memory runs out at once."""
        size = 1 if self._padding_id is None else self.batch_size or BATCH_SIZE  # a decoder would refuse more than 1
        lengths = self.lengths.clip(max=self.max_length)
        order = np.argsort(-lengths, kind="stable")
        bands = np.floor(np.log(lengths) / np.log(LENGTH_RATIO)) if self._can_pad else lengths
        for group in np.split(order, np.flatnonzero(np.diff(bands[order])) + 1):
            yield from np.split(group, range(size, len(group), size))

    def _outputs(self) -> Iterator[tuple[Array, Any, Any]]:
        """Yield the rows of each batch, their encoding, and their logits as a tensor on the CPU."""
        work, done = self.lengths.clip(max=self.max_length), 0
        truncation = {"truncation": True, "max_length": self.max_length} if self.truncated else {}
        title, total = f"Scoring {counted(len(work), 'text')}", work.sum()
        report(title, 0)
        for rows in self._batches():
            encoded = self._encode(rows, padding=self._can_pad, return_tensors="pt", **truncation)
            logits = self._forward(encoded)
            if not (is_finite := logits.flatten(1).isfinite().all(dim=1).numpy()).all():
                raise InputError(
                    f"the model gives a NaN or an infinite logit for row {rows[~is_finite].min() + 1}. "
                    "If it is in half precision, save it in float32. Otherwise its weights are damaged."
                )
            yield rows, encoded, logits
            done += work[rows].sum()
            report(title, done / total)

    def _forward(self, encoded: Any) -> Any:
        try:
            with torch.inference_mode():
                return self.model(**encoded.to(self.model.device), return_dict=True).logits.cpu()
        except (RuntimeError, MemoryError) as error:
            if not (is_out_of_memory(error) or "out of memory" in str(error)):
                raise
            rows, tokens = encoded["input_ids"].shape
            raise InputError(
                f"a batch of {counted(rows, 'text')} with {tokens:,} tokens each does not fit in the memory of "
                f"{self.model.device}. Set a smaller ",
                Option("batch_size"),
                ".",
            ) from None
