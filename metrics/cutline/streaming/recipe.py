"""How the first batch was read, so that every other batch, on any machine, is read the same way."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cutline.arrays import Array
from cutline.core.summary import FOLDS, Summary
from cutline.core.truth import IGNORED
from cutline.errors import InputError
from cutline.phrases import listing
from cutline.reading.assembly import assemble
from cutline.reading.joining import id_texts
from cutline.reading.options import ReadOptions
from cutline.reading.pairing import Pairing, pair
from cutline.reading.table import Table


@dataclass(frozen=True)
class Recipe:
    pairing: Pairing
    options: ReadOptions
    groups: str | None
    minus_means_no: bool

    @classmethod
    def of(cls, first: Table, options: ReadOptions, groups: str | None) -> "Recipe":
        pairing, _, _ = pair(first, first, options)
        dataset = assemble(pairing, first, first, options)
        settled = replace(options, scores_are=dataset.kind, task=dataset.task)
        if dataset.named and dataset.task == "binary":
            settled = replace(settled, positive=dataset.reading["positive"])
        truth = [first.by_name[name].values for name in pairing.truth.fields if not first.by_name[name].is_text]
        numeric = [values for values in truth if values.dtype != object]
        signs = any((values == np.int64(-1)).any() for values in numeric) and not any((v == 0).any() for v in numeric)
        return cls(pairing, settled, groups, signs)

    @property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys([*self.pairing.scores.fields, *self.pairing.truth.fields, *filter(None, [self.groups])])
        )

    def summarize(self, table: Table, offset: int) -> Summary:
        """`offset` numbers the first row. It decides the folds, so they do not depend on who reads the batch."""
        if missing := [name for name in self.columns if name not in table.by_name]:
            raise InputError(f"it has no column {listing(missing)}. Every shard needs the same columns.")
        table = self._with_minus_settled(table)
        dataset = assemble(self.pairing, table, table, self.options)
        for note in dataset.notes:
            if note.code in ("class-order", "truncated-scores"):
                raise InputError(
                    "a batch alone cannot show which labels there are. Save every label's score, and list the "
                    "labels with --names."
                )
        return Summary.of(dataset, self._folds(table, offset))

    def _with_minus_settled(self, table: Table) -> Table:
        """Whether -1 means no or unknown depends on whether there are zeros, which one batch cannot tell."""
        fields = []
        for one in table.fields:
            if one.name in self.pairing.truth.fields and not one.is_text and one.values.dtype.kind in "if":
                if self.minus_means_no and (one.values == 0).any():
                    raise InputError("its truth has 0, where the first rows had only -1 and +1. Write no in one way.")
                if not self.minus_means_no and not one.values.min() > -1 and self.options.truth_above is None:
                    one = replace(one, values=np.where(one.values == -1, IGNORED, one.values))
            fields.append(one)
        return replace(table, fields=tuple(fields))

    def _folds(self, table: Table, offset: int) -> Array:
        keys = np.arange(offset, offset + table.rows)
        if self.groups:
            keys = id_texts(table.by_name[self.groups].values).to_numpy(object)
        return np.asarray(pd.util.hash_array(keys) % FOLDS, np.int8)
