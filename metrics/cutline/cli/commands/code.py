"""The command `cutline code`, which writes code that applies a thresholds file where cutline is not installed."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from cutline.cli.printing import complain, say
from cutline.errors import located
from cutline.rule.scale import KINDS
from cutline.rule.snippets import LANGUAGES, reads_the_file
from cutline.rule.thresholds import Thresholds
from cutline.rule.thresholds_file import FILE_NAME
from cutline.writing import refuse_overwriting, write_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("thresholds", metavar="FILE", help="a thresholds file, or a folder that holds thresholds.json")
    parser.add_argument("--in", dest="language", choices=LANGUAGES, required=True, help="the language of the code")
    parser.add_argument("--scores-are", choices=KINDS, help="the kind of score that the code gets, if not as tuned")
    parser.add_argument("--out", metavar="FILE", help="write the code here instead of printing it")


def run(args: Namespace) -> int:
    refuse_overwriting(args.out, [args.thresholds, Path(args.thresholds, FILE_NAME)])
    chosen = Thresholds.load(args.thresholds)
    with located(args.thresholds):
        code = chosen.code(args.language, kind=args.scores_are)
    if reads_the_file(chosen.rule, args.language, args.scores_are) and Path(args.thresholds) != Path(FILE_NAME):
        complain(f"cutline: note: this code reads {FILE_NAME} from its working folder, so copy the thresholds there.")
    if args.out is not None:
        write_text(args.out, code)
        say(f"Wrote {LANGUAGES[args.language].title} code to {args.out}.")
    elif sys.stdout.isatty():
        for line in code.splitlines():
            say(line)
    else:  # in a file, a name must stay exactly as it is, whatever the console's encoding
        sys.stdout.buffer.write(code.encode())
    return 0
