"""From the options of `cutline app` to Streamlit's."""

import re
from argparse import Namespace
from urllib.parse import urlsplit

from cutline.errors import InputError
from cutline.phrases import quoted

# As in .streamlit/config.toml. Answering to any name would let a web page reach the data by DNS rebinding.
LOCAL_HOSTS = ("localhost", "127.0.0.1")
HIGHEST_PORT = 65535


def server_flags(args: Namespace) -> list[str]:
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
    """Of a name, or of a whole address. Streamlit looks at neither the scheme nor the port."""
    try:
        host = urlsplit(given if "//" in given else f"//{given}").hostname or ""
    except ValueError:
        host = ""
    if not re.fullmatch(r"[\w.-]+", host):
        raise InputError(f"--proxy-host names one host, such as hub.example.org, and not {quoted(given)}.")
    return host


def _base_path(given: str) -> str:
    if not re.fullmatch(r"[\w/.~@%+-]+", given) or ".." in given.split("/"):
        raise InputError(f"--base-path is the path of an address, such as /user/me/cutline, and not {quoted(given)}.")
    return given.strip("/")
