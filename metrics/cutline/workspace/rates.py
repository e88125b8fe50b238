"""Reads rates as people type them on a page, where 0.9, 90% and 90 all mean the same.

A bare number up to 1 is a share, and one above 1 is a percentage. browser/formats.js follows the same rule, so that it
can show what was understood while the user types. Python and the command line take only 0.9 and 90%.
"""

import re
from decimal import Decimal

from cutline.errors import InputError
from cutline.phrases import quoted

_RATE = re.compile(r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:e-?\d{1,2})?)\s*(?P<percent>%?)", re.ASCII)


def read_rate(text: str) -> float:
    """Return the share, from 0 to 1, that `text` means. A decimal comma is accepted too."""
    if match := _RATE.fullmatch(text.strip().lower().replace(",", ".")):
        number = Decimal(match["number"])
        share = number / 100 if match["percent"] or number > 1 else number
        if share <= 1:
            return float(share)
    raise InputError(f"{quoted(text.strip())} is not a rate from 0% to 100%. Type a rate such as 90% or 0.9.")


def percent_text(share: float) -> str:
    """Write a share as a percentage, with all of its digits and no others: 0.905 gives "90.5%"."""
    return f"{(Decimal(repr(float(share))) * 100).normalize():f}%"
