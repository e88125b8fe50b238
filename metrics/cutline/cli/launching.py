"""Starting the dashboard, and handing it the files named on the command line."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from cutline.cli import inputs, printing
from cutline.cli.server_flags import server_flags
from cutline.errors import InputError
from cutline.reading.options import ReadOptions
from cutline.rule.thresholds import Thresholds
from cutline.study import Study


@dataclass(frozen=True)
class Launch:
    study: Study
    files: tuple[str, ...]
    options: ReadOptions
    thresholds: Thresholds | None


# The server runs in this process, so the pages find the loaded files here. No visitor can name a path.
launch: Launch | None = None


def app_folder() -> Path:
    """Beside the package in a wheel; the repository's root in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / "_app" if (package / "_app" / "app.py").exists() else package.parent.parent


def serve(args: Namespace) -> int:
    global launch
    flags = server_flags(args)
    if args.scores:
        chosen = inputs.thresholds_of(args)
        study = inputs.study_of(args, chosen)
        launch = Launch(study, tuple(filter(None, (args.scores, args.truth))), inputs.options_of(args), chosen)
    elif args.test or args.train or args.thresholds or args.history:
        raise InputError("those options go with a file of scores. Name it first: cutline SCORES [TRUTH] ...")
    from streamlit.web.cli import main as streamlit

    printing.say(f"Opening {args.scores or 'the demo'}. Stop with Ctrl-C.")
    streamlit(["run", str(app_folder() / "app.py"), *flags], prog_name="streamlit", standalone_mode=False)
    return 0
