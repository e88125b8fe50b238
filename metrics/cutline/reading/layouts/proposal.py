"""TRANSITIONAL."""

from cutline.reading.proposal import ColumnCandidate, InputTables
from cutline.reading.proposal import Proposal as Proposal

Side = ColumnCandidate
Tables = InputTables
