"""Starting the dashboard, and handing it the files named on the command line."""

from argparse import Namespace
from pathlib import Path

from cutline.cli import inputs, printing
from cutline.cli.server_flags import server_flags
from cutline.errors import InputError


def app_folder() -> Path:
    """Beside the package in a wheel; the repository's root in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / "_app" if (package / "_app" / "app.py").exists() else package.parent.parent


def _hand_over(args: Namespace) -> None:
    from cutline.workspace import launch
    from cutline.workspace.files import Opened

    chosen, options = inputs.thresholds_of(args), inputs.options_of(args)
    paths = {
        "test": (args.test, args.test_truth),
        "training": (args.train, args.train_truth),
        "history": (args.history,),
    }
    companions = {role: Opened(tuple(filter(None, given))) for role, given in paths.items() if given[0]}
    main = Opened(tuple(filter(None, (args.scores, args.truth))), options)
    launch.launch = launch.Launch.of(main, companions, chosen)


def serve(args: Namespace) -> int:
    flags = server_flags(args)
    if args.scores:
        _hand_over(args)
    elif args.test or args.train or args.thresholds or args.history:
        raise InputError("those options go with a file of scores. Name it first: cutline SCORES [TRUTH] ...")
    from streamlit.web.cli import main as streamlit

    printing.say(f"Opening {args.scores or 'the demo'}. Stop with Ctrl-C.")
    streamlit(["run", str(app_folder() / "app.py"), *flags], prog_name="streamlit", standalone_mode=False)
    return 0
