"""`cutline app`."""

from argparse import ArgumentParser, Namespace

from cutline.cli import arguments
from cutline.cli.launching import serve


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_files(parser, optional=True)
    arguments.add_companions(parser)
    parser.add_argument("--thresholds", metavar="FILE", help="where the sliders start")
    parser.add_argument("--port", type=int, help="default: 8501, or the next free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    proxy = parser.add_argument_group("behind a proxy, such as JupyterHub's")
    proxy.add_argument(
        "--proxy-host", metavar="NAME", action="append", default=[], help="the host in the browser's address bar"
    )
    proxy.add_argument("--base-path", metavar="PATH", help="the start of each address, if the proxy passes it on")


def run(args: Namespace) -> int:
    return serve(args)
