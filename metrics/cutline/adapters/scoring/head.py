"""What a model's config says about its outputs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Head:
    """The last layer of a classifier.

    Attributes:
        names: The name of each output, from `id2label`.
        tags_tokens: Whether it has outputs for each token, and not for each text.
        is_multilabel: Whether its `problem_type` says that a text can have any number of the labels.
    """

    names: tuple[str, ...]
    tags_tokens: bool = False
    is_multilabel: bool = False

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def is_named(self) -> bool:
        """Whether the outputs have real names, and not LABEL_0, LABEL_1 and so on."""
        return self.names != tuple(f"LABEL_{position}" for position in range(self.width))

    @property
    def task(self) -> str:
        """The task that the model's pipeline assumes."""
        if self.tags_tokens:
            return "spans"
        if self.is_multilabel and self.width > 1:
            return "multilabel"
        return "binary" if self.width <= 2 else "multiclass"
