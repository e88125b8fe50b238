"""A rule as a `torch.nn.Module`, which `Thresholds.module` returns. Importing this module needs PyTorch."""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from cutline.adapters.tensor_scores import ranked, top_class, widest_float
from cutline.arrays import ArrayLike, as_array
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.rule.deciding import Decider
from cutline.rule.rule import FLAG, OVERALL, REVIEW, Rule

NARROW_PRECISIONS = ("float32", "float16", "bfloat16")
BUFFER_TYPES = {"cuts": torch.float64, "narrow_cuts": torch.float32, "signature": torch.uint8}


class ThresholdModule(torch.nn.Module):  # type: ignore[misc]
    """Turns scores (rows x columns) into booleans (rows x labels), as `Thresholds.apply` does.

    It never refuses a score for its value, because an exported graph could not. A NaN is not flagged.

    Attributes:
        names: The labels, in the order of the result's columns.
        cuts: A buffer with the cuts for float64 scores, as in `Rule.cuts`: (1 + slices) x levels x labels.
        narrow_cuts: A buffer with that table for each of `NARROW_PRECISIONS`, as float32. These are computed in
            advance, since devices and runtimes do not all round alike, and some have no float64.
        signature: A buffer with a digest of all of the rule except its cuts. A state must have the same one to load.
    """

    def __init__(self, rule: Rule) -> None:
        super().__init__()
        spec = rule.spec
        if spec.scores_spans:
            raise InputError(
                "thresholds for spans apply to a list of spans, not to a tensor, so there is no module for them. "
                "Use `apply` or `code`."
            )
        self.names, self._spec, self._has_slices = spec.names, spec, bool(rule.slices)
        self._decider, self._signature = Decider(rule), _signature_of(rule)
        self._keeps_precision = spec.scale("float32").precision == "float32"
        cuts = rule.cuts_on(spec.scale())
        narrow_cuts = np.stack([spec.scale(precision).limits(cuts, np.float32) for precision in NARROW_PRECISIONS])
        self.register_buffer("cuts", torch.from_numpy(np.array(cuts, np.float64, order="C")))
        self.register_buffer("narrow_cuts", torch.from_numpy(np.ascontiguousarray(narrow_cuts)))
        self.register_buffer("signature", torch.from_numpy(np.array(self._signature, np.uint8)))

    def forward(self, scores: torch.Tensor, *, slice_numbers: torch.Tensor | None = None) -> torch.Tensor:
        """Return which scores are flagged. A rule with slices needs `slice_numbers`, from the method of that name."""
        return self._passing(scores, slice_numbers, FLAG)

    def for_review(self, scores: torch.Tensor, *, slice_numbers: torch.Tensor | None = None) -> torch.Tensor:
        """Return which scores go to a person, as `Thresholds.for_review` does."""
        level = REVIEW if self._decider.rule.has_review else FLAG
        return self._passing(scores, slice_numbers, level) & ~self._passing(scores, slice_numbers, FLAG)

    def slice_numbers(self, by: ArrayLike) -> torch.Tensor:
        """Return the number of each row's slice: 0 for the overall cuts, and otherwise from 1 in the file's order."""
        values = as_array(by)
        return torch.tensor(np.array(self._decider.slice_of_rows(by, values.size)), device=self.signature.device)

    def extra_repr(self) -> str:
        return f"{self._spec.kind} to flags for {listing(self.names)}"

    def _passing(self, scores: torch.Tensor, slice_numbers: torch.Tensor | None, level: int) -> torch.Tensor:
        scores = self._checked(scores, slice_numbers)
        spec, table = self._spec, self._cuts_for(scores)[:, level]
        wide = scores.to(table.dtype)
        values = ranked(spec, wide, table.dtype)
        passed = values > (table[OVERALL] if slice_numbers is None else table.index_select(0, slice_numbers))
        is_missing = wide.isnan()  # runtimes differ in what their clamp and argmax make of a NaN
        if spec.ends_in_a_softmax:
            is_missing = is_missing.any(dim=1, keepdim=True)
        if spec.classes_compete:
            passed = passed & (torch.arange(len(self.names), device=values.device) == top_class(spec, values)[:, None])
        return passed & ~is_missing

    def _checked(self, scores: torch.Tensor, slice_numbers: torch.Tensor | None) -> torch.Tensor:
        """Return the scores as rows x columns. Refuse a wrong shape, and slices that are missing or not needed."""
        width = self._spec.width
        if not isinstance(scores, torch.Tensor):
            raise InputError(f"the scores must be a tensor, such as a model's logits, not {type(scores).__name__}.")
        if scores.ndim == 1 and width == 1:
            scores = scores[:, None]
        if scores.ndim != 2 or scores.shape[1] != width:
            raise InputError(f"the scores must have the shape (rows, {width}), not {tuple(scores.shape)}.")
        if slice_numbers is None and self._has_slices:
            raise InputError("these thresholds differ by slice. Give slice_numbers=module.slice_numbers(values).")
        if slice_numbers is not None and not self._has_slices:
            raise InputError("these thresholds have no slices, so slice_numbers= would change nothing. Leave it out.")
        if slice_numbers is not None and slice_numbers.shape != scores.shape[:1]:
            raise InputError(f"slice_numbers= takes one number for each row, not shape {tuple(slice_numbers.shape)}.")
        return scores

    def _cuts_for(self, scores: torch.Tensor) -> torch.Tensor:
        """Return the table of cuts for scores of this type. They must be ranked in the type of that table."""
        if self.cuts.dtype != BUFFER_TYPES["cuts"] or self.narrow_cuts.dtype != BUFFER_TYPES["narrow_cuts"]:
            raise InputError("the buffers of this module were cast, which moved its cuts. Make the module again.")
        is_narrow = self._keeps_precision and scores.is_floating_point() and scores.dtype != torch.float64
        if not is_narrow and widest_float(scores.device) == torch.float64:
            return self.cuts
        precision = str(scores.dtype).removeprefix("torch.")
        return self.narrow_cuts[NARROW_PRECISIONS.index(precision) if precision in NARROW_PRECISIONS else 0]

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """Let the buffers change their device but not their type. PyTorch calls this for `to`, `half` and the like."""

        def moved(buffer: torch.Tensor) -> torch.Tensor:
            as_bytes = buffer.view(torch.uint8)
            result = fn(as_bytes)
            if buffer.dtype == torch.float64 and widest_float(result.device) != torch.float64:
                return torch.empty_like(buffer, device="cpu") if buffer.is_meta else buffer.cpu()
            return (result if result.dtype == torch.uint8 else as_bytes.to(result.device)).view(buffer.dtype)

        return super()._apply(moved, recurse)

    def _load_from_state_dict(self, state: Mapping[str, Any], prefix: str, *others: Any) -> None:
        """Refuse the state of another kind of rule, and one whose cuts were cast, before anything is copied."""
        given = {name: state[prefix + name] for name in BUFFER_TYPES if prefix + name in state}
        errors = others[-1]
        if given and {name: buffer.dtype for name, buffer in given.items()} != BUFFER_TYPES:
            errors.append(f"{prefix}cuts: the saved thresholds are incomplete, or a cast has moved them.")
        elif given and given["signature"].tolist() != self._signature:
            errors.append(
                f"{prefix}cuts: the saved thresholds are for other labels, slices or scores than this module, or "
                "differ in having review cuts. Make the module from the thresholds that were saved."
            )
        else:
            super()._load_from_state_dict(state, prefix, *others)


def _signature_of(rule: Rule) -> list[int]:
    """Return a digest of what gives the cuts their meaning, as bytes. Saved states hold it, so it must not change."""
    spec, head = rule.spec, rule.spec.head
    columns = [head.positive_column, head.turned] if head else [None, False]
    meaning = [
        spec.names,
        spec.kind,
        spec.classes_compete,
        spec.lower_is_positive,
        columns,
        rule.slices,
        rule.has_review,
    ]
    return list(hashlib.sha256(json.dumps(meaning).encode()).digest())
