"""Builds HTML in which every string is text unless it is `Html` already."""

from __future__ import annotations

from html import escape

from cudadbg._views.wording import printable

# Notebooks typeset whatever stands between dollar signs, except under these classes.
NO_MATH = "tex2jax_ignore mathjax_ignore"


class Html(str):
    """Markup that is safe to put into a page as it is."""


def tag(name: str, /, *children: str | None, **attributes: str) -> Html:
    """An element. Write the attribute `class` as `class_`. Empty attributes and children are left out."""
    listed = "".join(f' {key.rstrip("_")}="{escape(printable(value))}"' for key, value in attributes.items() if value)
    if name in ("img", "meta"):
        return Html(f"<{name}{listed}>")
    inner = "".join(child if isinstance(child, Html) else escape(printable(child)) for child in children if child)
    return Html(f"<{name}{listed}>{inner}</{name}>")
