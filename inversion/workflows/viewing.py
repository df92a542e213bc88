"""What `inversion view` does: serve a folder of results to this computer alone, or write it as one page.

No request names a file. A path is a recording's number and a kind of resource, which is made from parsed content.
"""

import re
import secrets
import socketserver
import sys
import threading
from functools import lru_cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from inversion.core.errors import InversionError
from inversion.core.files import refuse_existing
from inversion.reporting.outputs import text_writer, write_together
from inversion.reporting.report import estimates_page
from inversion.reporting.viewer.offline import PAGE_MINUTES, Cargo, pack_recordings
from inversion.reporting.viewer.page import ESTIMATES_TITLE, notice_html, page_html, viewer_html
from inversion.reporting.viewer.recordings import json_bytes, searched_tiers, spoken_intervals
from inversion.workflows.viewed_folder import ViewedFolder

_LOOPBACK = "127.0.0.1"
# With any port, for SSH's forwarding. Another name could be a web site's, made to point here.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.ASCII | re.IGNORECASE)
_RECORDING_PATH = re.compile(r"(\d{1,9})/(\w+)(?:/(\d{1,9}))?", re.ASCII)
_WORDS_PATH = re.compile(r"words/(\d{1,9})", re.ASCII)
_RECORDINGS_PER_WORD_LIST = 200
_OPEN_RECORDINGS = 4
_HEADERS = {
    "Cache-Control": "no-store",  # so that no one's voice is left in the browser's cache
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def write_page(results: ViewedFolder, out: Path, minutes: float = PAGE_MINUTES, overwrite: bool = False) -> Cargo:
    """Write the viewer as one offline file, with as many recordings as fit in `minutes`. Returns what it holds."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InversionError(f"{out}: the name must end in .html")
    if not minutes > 0:
        raise InversionError("--minutes must be a number above 0")
    refuse_existing(out, overwrite)
    table = results.table()
    cargo = pack_recordings(table, range(len(results.names)), results.open, results.audio, minutes)
    write_together({out: text_writer(estimates_page(cargo, table))}, overwrite)
    return cargo


class ViewerServer(socketserver.ThreadingTCPServer):
    """Listens on the loopback interface. Its `address` holds a secret, which keeps out the computer's other users."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would let two servers share a port
    request_queue_size = 32

    def __init__(self, results: ViewedFolder, port: int = 0) -> None:
        try:
            super().__init__((_LOOPBACK, port), _ViewerHandler)
        except OSError as error:
            raise InversionError(f"port {port}: {error.strerror}; choose another --port") from None
        self.secret = secrets.token_urlsafe(16)
        self.address = f"http://{_LOOPBACK}:{self.server_address[1]}/{self.secret}/"
        self._results = results
        self._open = lru_cache(_OPEN_RECORDINGS)(results.open)
        self._opening = threading.Lock()

    def page(self) -> bytes:
        """Loading it again shows any results that have been replaced."""
        self._open.cache_clear()
        self._results.forget()
        shown = "plays audio in which people's voices may be heard" if self._results.audio else "holds no audio"
        notice = notice_html(f"This page {shown}. It is served to this computer only.")
        return page_html(ESTIMATES_TITLE, [notice, viewer_html()]).encode()

    def resource(self, path: str) -> bytes:
        """Raises a LookupError for one that does not exist."""
        names = self._results.names
        if path == "catalogue":
            lists = len(range(0, len(names), _RECORDINGS_PER_WORD_LIST))
            return json_bytes({"title": "Recordings", "names": names, "held": None, "wordLists": lists})
        if path == "details":
            table = self._results.table()
            return json_bytes({"header": table.header, "rows": table.rows})
        if match := _WORDS_PATH.fullmatch(path):
            return json_bytes(self._word_list(int(match[1])))
        if match := _RECORDING_PATH.fullmatch(path):
            with self._opening:
                recording = self._open(int(match[1]))
            return recording.resource(match[2], int(match[3] or 0))
        raise LookupError(path)

    def _word_list(self, number: int) -> list[tuple[int, list]]:
        first = number * _RECORDINGS_PER_WORD_LIST
        words = []
        for row in range(first, min(first + _RECORDINGS_PER_WORD_LIST, len(self._results.names))):
            tiers, _ = self._results.labels(row)
            words += [(row, spoken_intervals(tiers[name])) for name in searched_tiers(tiers)]
        return words

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that leaves in the middle of an answer is no error."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _ViewerHandler(BaseHTTPRequestHandler):
    server: ViewerServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        secret, slash, path = self.path.removeprefix("/").partition("/")
        knows_secret = secrets.compare_digest(secret.encode(), self.server.secret.encode())
        if not (_OWN_HOST.fullmatch(self.headers.get("Host", "")) and knows_secret and slash):
            return self._refuse(HTTPStatus.FORBIDDEN, "Open the whole address that `inversion view` printed.")
        if not path:
            return self._answer(HTTPStatus.OK, "text/html; charset=utf-8", self.server.page())
        try:
            content = self.server.resource(path)
        except LookupError:
            return self._refuse(HTTPStatus.NOT_FOUND, "There is nothing of that name.")
        except InversionError as error:
            return self._refuse(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except OSError as error:
            return self._refuse(HTTPStatus.UNPROCESSABLE_ENTITY, f"{error.filename}: {error.strerror}")
        return self._answer(HTTPStatus.OK, "application/octet-stream", content)

    def _refuse(self, status: HTTPStatus, cause: str) -> None:
        self._answer(status, "text/plain; charset=utf-8", cause.encode(errors="replace"))

    def _answer(self, status: HTTPStatus, content_type: str, content: bytes) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Content-Length": str(len(content)), **_HEADERS}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests are not printed."""
