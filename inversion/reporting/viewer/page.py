"""The page's HTML. Every name, label and message in it is escaped, or reaches it as data."""

import base64
import hashlib
import zlib
from collections.abc import Iterable, Mapping
from html import escape
from importlib import resources

from inversion.reporting.tables import Table

ESTIMATES_TITLE = "Estimated articulation"
_SCRIPTS = ("basics", "tables", "recording", "spectrogram", "lanes", "mouth", "player", "search", "viewer", "controls")


def page_html(title: str, sections: Iterable[str], carried: Mapping[str, bytes] | None = None) -> str:
    """A whole page. It reads its resources from those `carried` or, without any, from the server that sent it."""
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; media-src blob:; "
        f"style-src 'unsafe-inline'; script-src 'sha256-{digest}'" + ("" if carried else "; connect-src 'self'")
    )
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">',
        f"<title>{title}</title><style>{_asset('page.css')}</style></head><body><main><h1>{title}</h1>",
        *sections,
        "</main>",
        *(_carried_html(path, content) for path, content in (carried or {}).items()),
        f"<script>{script}</script></body></html>\n",
    ]
    return "\n".join(lines)


def viewer_html() -> str:
    """The section with the curves, the mouth, their controls, and the table of recordings."""
    return _asset("viewer.html")


def notice_html(text: str) -> str:
    """A paragraph that stands out."""
    return f'<p class="notice">{escape(text)}</p>'


def list_html(items: Iterable[str]) -> str:
    """A bulleted list."""
    return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>"


def terms_html(terms: Mapping[str, str]) -> str:
    """Abbreviations, and what they stand for."""
    entries = (f"<div><dt>{escape(term)}</dt><dd>{escape(meaning)}</dd></div>" for term, meaning in terms.items())
    return f'<dl class="terms">{"".join(entries)}</dl>'


def table_html(table: Table, footer_rows: int = 0) -> str:
    """A table that sorts by any column. Its last `footer_rows`, such as a mean, stay where they are."""
    header = "".join(f'<th scope="col">{escape(name)}</th>' for name in table.header)
    rows = [
        f'<tr><th scope="row">{escape(name)}</th>{"".join(f"<td>{escape(cell)}</td>" for cell in cells)}</tr>'
        for name, *cells in table.rows
    ]
    body, footer = "".join(rows[: len(rows) - footer_rows]), "".join(rows[len(rows) - footer_rows :])
    return (
        f'<h2>{escape(table.title)}</h2><div class="scroll"><table class="scores"><thead><tr>{header}</tr></thead>'
        f"<tbody>{body}</tbody><tfoot>{footer}</tfoot></table></div>"
    )


def _carried_html(path: str, content: bytes) -> str:
    packed = base64.b64encode(zlib.compress(content, 4)).decode()
    return f'<script type="application/octet-stream" id="data/{path}">{packed}</script>'


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
