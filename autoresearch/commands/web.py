"""The server of `status --web` listens on loopback, only reads, and answers only those who have its address."""

import re
import secrets
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from autoresearch.commands.live_page import LivePage
from autoresearch.errors import AutoresearchError, SetupError
from autoresearch.report.page import document

LOOPBACK = "127.0.0.1"
# Any port, since a tunnel may have another. A site that points its own name at loopback is refused.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
}


class Server(ThreadingHTTPServer):
    """The server's token is stored nowhere, so no agent can read it."""

    def __init__(self, page: LivePage, port: int) -> None:
        self.page = page
        self.token = secrets.token_urlsafe(16)
        try:
            super().__init__((LOOPBACK, port), Handler)
        except OSError as error:
            raise SetupError(
                f"Port {port} cannot be used: {error.strerror}. Name another, or leave --port out."
            ) from error

    @property
    def address(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}/{self.token}/"


class Handler(BaseHTTPRequestHandler):
    """A handler answers one request."""

    server: Server
    timeout = 60

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        token, slash, name = url.path.removeprefix("/").partition("/")
        is_known = slash and secrets.compare_digest(token.encode(), self.server.token.encode())
        if not is_known or not OWN_HOST.fullmatch(self.headers.get("Host", "")):
            self._send(HTTPStatus.FORBIDDEN, "text/plain", "Open the whole address that `status --web` printed.")
            return
        try:
            self._send(HTTPStatus.OK, *self._answer(name, dict(parse_qsl(url.query))))
        except (LookupError, ValueError):
            self._send(HTTPStatus.NOT_FOUND, "text/plain", "There is no such part.")
        except (AutoresearchError, OSError) as error:
            self._send(HTTPStatus.SERVICE_UNAVAILABLE, "text/plain", str(error))

    def _answer(self, name: str, query: dict[str, str]) -> tuple[str, str]:
        page = self.server.page
        if not name:
            return "text/html", document.render(None)
        if name == "news":
            news = page.news(query.get("edition", ""), int(query.get("revisions", 0)))
            return "application/json", document.as_json(news)
        return "application/json", document.as_json(page.part(name))

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode(errors="replace")
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        with suppress(OSError):  # the tab was closed
            self.send_response(status)
            for name, value in (HEADERS | own).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Log nothing, since the page asks every second."""
