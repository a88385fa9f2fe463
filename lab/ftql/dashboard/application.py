"""The dashboard's WSGI application. It is read-only, and answers only to loopback names."""

import re
from collections.abc import Iterable
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client.exposition import choose_encoder

from ftql.dashboard.feed import SnapshotFeed
from ftql.dashboard.prometheus import build_registry
from ftql.reports.player_panel import STATIC_DIRECTORY

# Any other name may belong to a web site that resolves it to 127.0.0.1 (DNS rebinding). Any port
# is accepted, since a tunnel or a container can publish the page on another.
_LOOPBACK_HOST_PATTERN = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_READ_METHODS = ("GET", "HEAD")
_TEXT = "text/plain; charset=utf-8"
_CSS = "text/css; charset=utf-8"
_JAVASCRIPT = "text/javascript; charset=utf-8"
_PAGE_DIRECTORY = files("ftql.dashboard") / "static"
_STATIC_FILES = {
    "/": (_PAGE_DIRECTORY / "index.html", "text/html; charset=utf-8"),
    "/dashboard.css": (_PAGE_DIRECTORY / "dashboard.css", _CSS),
    "/dashboard.js": (_PAGE_DIRECTORY / "dashboard.js", _JAVASCRIPT),
    "/charts.js": (_PAGE_DIRECTORY / "charts.js", _JAVASCRIPT),
    "/players.css": (STATIC_DIRECTORY / "players.css", _CSS),
    "/players.js": (STATIC_DIRECTORY / "players.js", _JAVASCRIPT),
    "/plotly.min.js": (files("plotly") / "package_data" / "plotly.min.js", _JAVASCRIPT),
}
_COMMON_HEADERS = [
    ("Allow", ", ".join(_READ_METHODS)),
    ("Cache-Control", "no-store"),
    (
        "Content-Security-Policy",  # Plotly sets inline styles
        "default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline';"
        " frame-ancestors 'none'",
    ),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
]


class DashboardApplication:
    """Serves the page's files, /snapshot and /metrics from `feed`."""

    def __init__(self, feed: SnapshotFeed) -> None:
        self._feed = feed
        self._registry = build_registry(feed)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        status, content_type, body = self._route_request(environ)
        headers = [("Content-Type", content_type), ("Content-Length", str(len(body)))]
        start_response(f"{status.value} {status.phrase}", [*headers, *_COMMON_HEADERS])
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    def _route_request(self, environ: WSGIEnvironment) -> tuple[HTTPStatus, str, bytes]:
        """Return the response's status, content type and body."""
        if not _LOOPBACK_HOST_PATTERN.fullmatch(environ.get("HTTP_HOST", "")):
            return HTTPStatus.FORBIDDEN, _TEXT, b"the Host header must be localhost or 127.0.0.1\n"
        if environ["REQUEST_METHOD"] not in _READ_METHODS:
            return HTTPStatus.METHOD_NOT_ALLOWED, _TEXT, b"the dashboard is read-only\n"
        path = environ["PATH_INFO"]
        if path == "/snapshot":
            query = dict(parse_qsl(environ.get("QUERY_STRING", "")))
            body = self._feed.read_json(query.get("version", ""), query.get("viewer", ""))
            return HTTPStatus.OK, "application/json", body
        if path == "/metrics":
            encode, content_type = choose_encoder(environ.get("HTTP_ACCEPT", ""))
            return HTTPStatus.OK, content_type, encode(self._registry)
        if path in _STATIC_FILES:
            file, content_type = _STATIC_FILES[path]
            return HTTPStatus.OK, content_type, file.read_bytes()
        return HTTPStatus.NOT_FOUND, _TEXT, b"not found\n"
