"""The entry point: arguments in, an exit status out."""

import os
import sys
from collections.abc import Sequence

from cutline.cli.arguments import COMMANDS, make_parser
from cutline.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    given = list(sys.argv[1:] if arguments is None else arguments)
    first = given[0] if given else ""
    is_word = first.isalpha() and not os.path.exists(first)  # a mistyped command, not a file
    if first not in (*COMMANDS, "-h", "--help", "--version") and not is_word:
        given.insert(0, "app")
    args = (
        make_parser(given[0]).parse_intermixed_args(given[1:])
        if given[0] in COMMANDS
        else make_parser(None).parse_args(given)
    )

    from cutline.cli import commands, printing

    try:
        with printing.progress_bars(always=given[0] in ("ner", "summarize")):
            status: int = getattr(commands, given[0])(args)
        sys.stdout.flush()
        return status
    except InputError as error:
        printing.complain(f"cutline: {error}")
    except MemoryError:
        printing.complain("cutline: this needs more memory than there is. For large data, see `cutline summarize`.")
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 2
