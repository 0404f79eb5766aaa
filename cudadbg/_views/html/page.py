"""The inspector as one HTML file. It loads nothing, and with scripts off it shows the static report."""

from __future__ import annotations

import base64
import hashlib

from cudadbg._report.model import Record
from cudadbg._views.html.markup import Html, tag
from cudadbg._views.html.payload import payload_json
from cudadbg._views.html.static import asset, report_html
from cudadbg._views.text import report as text

_PAGE_STYLE = (
    ":root{color-scheme:light dark}"
    "body{max-width:1280px;margin:0 auto;padding:16px;color:#1c2127;background:var(--cudadbg-paper);"
    "--cudadbg-paper:#fff}"
    "@media(prefers-color-scheme:dark){body{color:#e4e8ec;--cudadbg-paper:#15181c}}"
)


def report_page(record: Record) -> str:
    script = asset("inspector.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy"}, content=policy),
        tag("meta", name="viewport", content="width=device-width,initial-scale=1"),
        Html('<link rel="icon" href="data:,">'),
        tag("title", text.headline(record)),
        tag("style", Html(_PAGE_STYLE + asset("inspector.css"))),
    )
    body = tag(
        "body",
        tag("main", report_html(record, complete=True), id="cudadbg-page"),
        tag("script", Html(payload_json(record)), type="application/json", id="cudadbg-payload"),
        tag("script", Html(script), type="module"),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"
