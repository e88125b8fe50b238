"""The dashboard behind a proxy. Browsers take any name under .localhost for this machine."""

import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from browsing import chromium, server, settle, visit

pytestmark = pytest.mark.end_to_end

PREFIX = "/user/me/proxy/8501"


@contextmanager
def proxy(address, strip="", rewrite_host=False):
    """Passes bytes to the server at `address` and back, and gives its own port."""
    behind = urlsplit(address)

    def forwarded(request):
        request = re.sub(rb"\A([A-Z]+ )" + strip.encode(), rb"\1", request)
        return re.sub(rb"\r\nHost: [^\r]*", f"\r\nHost: {behind.netloc}".encode(), request) if rewrite_host else request

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection((behind.hostname, behind.port)) as upstream:
                while data := (source := select.select([self.request, upstream], [], [])[0][0]).recv(2**16):
                    self.request.sendall(data) if source is upstream else upstream.sendall(forwarded(data))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay.server_address[1]
        relay.shutdown()


def socket_status(port, host, path=""):
    """The HTTP status with which the page's socket is answered, when the page comes from `host`."""
    request = (
        f"GET {path}/_stcore/stream HTTP/1.1\r\nHost: {host}:{port}\r\nOrigin: http://{host}:{port}\r\n"
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(request.encode())
        return int(connection.recv(100).split()[1])


def test_by_default_only_this_machines_names_get_the_socket():
    with server() as address, proxy(address) as port:
        assert (socket_status(port, "localhost"), socket_status(port, "hub.localhost")) == (101, 403)


@pytest.mark.parametrize("passes_the_path_on", [True, False])
def test_the_dashboard_works_under_the_named_host_and_no_other(passes_the_path_on):
    base, strip = (["--base-path", PREFIX], "") if passes_the_path_on else ([], PREFIX)
    with server("--proxy-host", "https://Hub.localhost/lab", *base) as address, proxy(address, strip) as port:
        hosts = ("hub.localhost", "localhost", "other.localhost")
        assert [socket_status(port, host, PREFIX) for host in hosts] == [101, 101, 403]
        with proxy(address, strip, rewrite_host=True) as rewriting:
            assert socket_status(rewriting, "hub.localhost", PREFIX) == 101
        with chromium() as browser:
            page = visit(browser, f"http://hub.localhost:{port}{PREFIX}/")
            settle(page)
            page.get_by_role("link", name="Export").click()
            with page.expect_download() as download:
                page.get_by_role("button", name="thresholds.json").first.click()
            assert download.value.url.startswith(f"blob:http://hub.localhost:{port}/")
            assert '"labels"' in download.value.path().read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "option", [["--proxy-host", "*"], ["--proxy-host", ""], ["--base-path", "https://hub/x"], ["--port", "70000"]]
)
def test_an_address_that_cannot_be_served_is_refused(cli, option):
    outcome = cli("app", *option)
    assert outcome.status == 2 and option[1] in outcome.err
