"""TRANSITIONAL."""

from cutline.reading.proposal_check import ProposalCheck

Trial = ProposalCheck
