"""The `cutline` command: chooses a subcommand, runs it, and turns errors into messages and exit statuses."""

import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version

from cutline.cli.commands import PURPOSES
from cutline.errors import InputError, is_out_of_memory, message_of

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141  # exit statuses; shells use 130 for SIGINT and 141 for SIGPIPE
SLOW_COMMANDS = ("ner", "score", "summarize")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. If the arguments name no command, start the dashboard."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    first = given[0] if given else ""
    is_a_mistyped_command = first.isalpha() and not os.path.exists(first)
    if first not in (*PURPOSES, "-h", "--help", "--version") and not is_a_mistyped_command:
        given.insert(0, "app")
    if given[0] not in PURPOSES:
        _overview().parse_args(given)  # This prints the help, the version or an error, and exits.
    name, purpose = given[0], PURPOSES[given[0]]
    command = import_module(f"cutline.cli.commands.{name}")
    parser = ArgumentParser(f"cutline {name}", description=f"{purpose[0].upper()}{purpose[1:]}.", allow_abbrev=False)
    command.add_arguments(parser)
    return _status_of(command.run, parser.parse_intermixed_args(given[1:]), is_slow=name in SLOW_COMMANDS)


def _overview() -> ArgumentParser:
    """Return the top-level parser, which only handles `--help`, `--version` and an unknown command."""
    statuses = "Exit status: 0; 1 when a check fails or a goal cannot be met; 2 for bad input."
    parser = ArgumentParser("cutline", description="Choose a classifier's decision thresholds.", epilog=statuses)
    parser.add_argument("--version", action="version", version=version("cutline"))
    listed = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, purpose in PURPOSES.items():
        listed.add_parser(name, help=purpose)
    return parser


def _status_of(run: Callable[[Namespace], int], args: Namespace, is_slow: bool) -> int:
    """Call a command's `run` function and return the exit status. Print each warning or error as one line.

    If `is_slow` is set, the progress bar appears at once, even when the output is not a terminal.
    """
    from cutline.cli import printing

    try:
        with printing.progress_bars(always=is_slow), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: printing.complain(f"cutline: warning: {message}")
            status = run(args)
        sys.stdout.flush()
        return status
    except InputError as error:
        printing.complain("cutline: " + message_of(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return BROKEN_PIPE
    except Exception as error:  # Uncaught, it would exit with 1, which means a failed check.
        if is_out_of_memory(error):
            printing.complain("cutline: this needs more memory than there is. For large data, see `cutline summarize`.")
        elif isinstance(error, OSError):  # Such as a full disk.
            _discard_output()
            place = error.filename or "the output cannot be written"
            printing.complain(f"cutline: {place}: {error.strerror or error}.")
        else:
            raise
    return BAD_INPUT


def _discard_output() -> None:
    """Drop unwritten output. Otherwise Python would try to flush it again at exit, and change the exit status."""
    with suppress(OSError, ValueError):  # Standard output may have no file descriptor.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
