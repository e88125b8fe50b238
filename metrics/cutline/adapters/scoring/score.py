"""`cutline.score`, and the steps that it shares with the command."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import IO, Any

import pandas as pd

from cutline.adapters.scoring import texts
from cutline.adapters.scoring.examples import Examples
from cutline.adapters.scoring.tags import OUTSIDE
from cutline.adapters.scoring.truth import Truth
from cutline.api.predictions import FilePath, Predictions, wrapped
from cutline.arrays import Array
from cutline.data.unlabelled import SPANS_NEED_TRUTH
from cutline.errors import InputError, located, missing_extra, naming_own_keywords
from cutline.messages import Option
from cutline.phrases import counted, listing


def score(
    model: FilePath,
    data: FilePath | IO[Any] | pd.DataFrame,
    *,
    text: str | Sequence[str] | None = None,
    truth_column: str | None = None,
    sheet: str | None = None,
    batch_size: int | None = None,
    device: str | int | None = None,
) -> Predictions:
    """Run a Hugging Face classifier on texts, and return its logits with their truth and the data's other columns.

    The data is checked against the model's labels before the model runs. A warning gives the number of truncated texts,
    and whatever had to be assumed. The model's own code is never run, and only weights in safetensors are read.

    Args:
        model: The folder of a model for text or token classification, or its name on the Hugging Face Hub.
        data: A file, a folder that `datasets` saved, a data frame or a `datasets.Dataset`.
        text: The column of texts, or two columns for a model of pairs. For token classification, the column with
            each row's list of words. By default, it is worked out.
        truth_column: The column of truth, or "none" for the scores alone. By default, it is worked out.
        sheet: The split of a dataset, the sheet of a workbook, or the part of a JSON file.
        batch_size: The most texts that are scored at once. The default is 32.
        device: A torch device, such as "cpu" or "cuda:1". The default is a GPU if there is one.

    Example:
        >>> cutline.score("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "reviews.csv")  # doctest: +SKIP
        <Predictions: binary, 872 rows, 1 label, logits>
    """
    with naming_own_keywords():
        job = Job.checked(model, data, text, truth_column, sheet, batch_size, device)
        if job.truth.task == "spans" and job.truth.values is None:
            raise InputError(f"{SPANS_NEED_TRUTH} To save the scores alone, run the command `cutline score`.")
        return wrapped(job.examples.dataset(job.run().logits))


@dataclass(frozen=True, eq=False)
class Outcome:
    """The logits of a run, the number of texts that were truncated for it, and the device that it used."""

    logits: Array
    truncated: int
    device: str


@dataclass(frozen=True, eq=False)
class Job:
    """A model and data that were checked against each other. The weights are not loaded yet.

    Attributes:
        location: The model's folder, or its name on the Hub.
        config: The model's config, from transformers.
        device: The torch device.
    """

    location: str
    config: Any
    examples: Examples
    batch_size: int | None
    device: Any

    @classmethod
    def checked(
        cls,
        model: FilePath,
        data: Any,
        text: str | Sequence[str] | None,
        truth_column: str | None,
        sheet: str | None,
        batch_size: int | None,
        device: str | int | None,
    ) -> "Job":
        """Check the arguments of `score`, and warn of whatever must be assumed about the data."""
        if batch_size is not None and (not isinstance(batch_size, Integral) or batch_size < 1):
            raise InputError(Option("batch_size"), f" takes a whole number of at least 1, not {batch_size!r}.")
        source = texts.source_of_texts(data)
        table = texts.table_in(source, sheet)
        try:
            from cutline.adapters.scoring import loading
        except ImportError as error:
            raise missing_extra(f"scoring needs {error.name or 'transformers'}", "transformers") from None
        location, chosen_device = loading.location_of(model), loading.device_named(device)
        with located(location):
            config = loading.load_config(location)
            head = loading.head_of(config)
        with located(source.name):
            requested = [text] if isinstance(text, str) else list(map(str, text or ()))
            examples = Examples.of(source.name, table, head, requested, truth_column)
            examples.rehearse()
        passed_over = examples.unread_columns() if truth_column is None and not examples.truth.columns else []
        no_truth = f"No truth was found among {listing(passed_over)}, so only the scores are kept."
        for doubt in chain(examples.doubts(), [no_truth] if passed_over else []):
            warnings.warn(doubt, UserWarning, stacklevel=3)
        return cls(location, config, examples, batch_size, chosen_device)

    @property
    def truth(self) -> Truth:
        return self.examples.truth

    def run(self) -> Outcome:
        """Load the model and score every row. A warning about truncated texts comes before the long part."""
        from cutline.adapters.scoring import loading, running

        head = loading.head_of(self.config)
        with located(self.location):
            tokenizer = loading.load_tokenizer(self.location, head)
            model = loading.load_model(self.location, self.config, head, self.device)
        runner = running.Runner(model, tokenizer, self.examples.inputs, head.tags_tokens, self.batch_size)
        with located(self.examples.name):
            if runner.truncated:
                warning = (
                    f"Truncated to the model's {runner.max_length:,} tokens: {runner.truncated:,} of "
                    f"{counted(len(runner.lengths), 'text')}."
                )
                consequence = " An entity in the part that was cut off counts as missed." if head.tags_tokens else ""
                warnings.warn(warning + consequence, UserWarning, stacklevel=3)
            logits = runner.word_logits(self.truth.names.index(OUTSIDE)) if head.tags_tokens else runner.text_logits()
        return Outcome(logits, runner.truncated, str(self.device))
