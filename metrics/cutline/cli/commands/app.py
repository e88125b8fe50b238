"""`cutline app`: starts the dashboard, and hands it the files that were named on the command line."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from urllib.parse import urlsplit

import cutline
from cutline.cli import arguments, printing
from cutline.errors import InputError
from cutline.phrases import quoted
from cutline.workspace import preloading

# The host names that the server always accepts, as in .streamlit/config.toml. If it accepted every name, a web page
# could reach the user's data by DNS rebinding.
LOCAL_HOSTS = ("localhost", "127.0.0.1")
HIGHEST_PORT = 65535


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_files(parser, optional=True)
    arguments.add_companions(parser)
    parser.add_argument("--thresholds", metavar="FILE", help="where the sliders start")
    parser.add_argument("--images", metavar="FOLDER", help="show the images that a column of file names points to")
    parser.add_argument("--port", type=int, help="default: 8501, or the next free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    proxy = parser.add_argument_group("behind a proxy, such as JupyterHub's")
    proxy.add_argument(
        "--proxy-host", metavar="NAME", action="append", default=[], help="the host in the browser's address bar"
    )
    proxy.add_argument("--base-path", metavar="PATH", help="the start of each address, if the proxy passes it on")


def run(args: Namespace) -> int:
    flags = server_flags(args)
    if args.images is not None:
        _allow_images(args.images)
    if args.scores:
        _hand_over(args)
    elif args.test or args.train or args.thresholds or args.history or args.corrections:
        raise InputError("those options go with a file of scores. Name it first: cutline SCORES [TRUTH] ...")
    from streamlit import runtime
    from streamlit.web.cli import main as streamlit

    preloading.start(lambda: runtime.exists() and runtime.get_instance().state != runtime.RuntimeState.INITIAL)
    printing.say(f"Opening {args.scores or 'the demo'}. Stop with Ctrl-C.")
    streamlit(["run", str(app_folder() / "app.py"), *flags], prog_name="streamlit", standalone_mode=False)
    return 0


def app_folder() -> Path:
    """Return the folder that holds app.py.

    This is `cutline/_app` in an installed wheel, and the repository's root in a source checkout.
    """
    package = Path(cutline.__file__).resolve().parent
    return package / "_app" if (package / "_app" / "app.py").exists() else package.parent.parent


def _allow_images(folder: str) -> None:
    from cutline.workspace import images, launch

    launch.images = images.ImageFolder.of(folder)


def _hand_over(args: Namespace) -> None:
    """Read the named files and store them in `launch.launch`, where the dashboard finds them when it starts.

    They are read before the server starts so that bad input is reported in the terminal.
    """
    from cutline.cli import inputs
    from cutline.reading.source import Source
    from cutline.workspace import launch
    from cutline.workspace.files import InputFiles

    chosen, options = inputs.thresholds_of(args), inputs.options_of(args)
    paths = {
        "test": (args.test, args.test_truth),
        "training": (args.train, args.train_truth),
        "history": (args.history, None),
    }
    companions = {role: InputFiles((path,), truth=truth) for role, (path, truth) in paths.items() if path}
    main = InputFiles((args.scores, *args.truth), options)
    corrections = None if args.corrections is None else Source.of(args.corrections)
    launch.launch = launch.Launch.of(main, companions, chosen, corrections)
    if launch.images is not None:
        launch.images.need_column_in(launch.launch.files.study.data)


def server_flags(args: Namespace) -> list[str]:
    """Translate this command's options into the flags of `streamlit run`."""
    flags = ["--server.headless=true"] if args.no_browser or args.proxy_host else []
    if args.port:
        if not 0 < args.port <= HIGHEST_PORT:
            raise InputError(f"a port is a number from 1 to {HIGHEST_PORT}, not {args.port}.")
        flags.append(f"--server.port={args.port}")
    if args.base_path:
        flags.append(f"--server.baseUrlPath={_base_path(args.base_path)}")
    if hosts := [_host(given) for given in args.proxy_host]:
        flags += [f"--server.allowedHosts={host}" for host in (*LOCAL_HOSTS, *hosts)]
        flags += [f"--server.corsAllowedOrigins=https://{host}" for host in hosts]  # for a proxy that rewrites Host
    return flags


def _host(given: str) -> str:
    """Return the host name in a `--proxy-host` value, which may be a bare name or a whole URL.

    The scheme and the port are dropped, because Streamlit does not check them.
    """
    try:
        host = urlsplit(given if "//" in given else f"//{given}").hostname or ""
    except ValueError:
        host = ""
    if not re.fullmatch(r"[\w.-]+", host):
        raise InputError(f"--proxy-host names one host, such as hub.example.org, and not {quoted(given)}.")
    return host


def _base_path(given: str) -> str:
    """Validate a `--base-path` value, and return it without leading or trailing slashes."""
    if not re.fullmatch(r"[\w/.~@%+-]+", given) or ".." in given.split("/"):
        raise InputError(f"--base-path is the path of an address, such as /user/me/cutline, and not {quoted(given)}.")
    return given.strip("/")
