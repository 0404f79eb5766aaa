"""Names the characters that web pages and word processors put in place of plain ones."""

from __future__ import annotations

import re
import unicodedata

_NOT_PLAIN = re.compile(r"[^\t-\r -~]")
_LOOKALIKES = {
    **dict.fromkeys("\u2018\u2019\u201a\u2032\u00b4", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u2033", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **{"\u00d7": "*", "\u2217": "*", "\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u00ab": "<<", "\u00bb": ">>"},
}


def odd_characters(text: str) -> list[str]:
    """Those that are neither printable ASCII nor letters, each once."""
    return [character for character in dict.fromkeys(_NOT_PLAIN.findall(text)) if not character.isalpha()]


def complaint(character: str, what_it_is_not: str) -> str:
    name = unicodedata.name(character, "(a control character)")
    return f"U+{ord(character):04X} {name} is not {what_it_is_not}. {_remedy(character)}"


def _remedy(character: str) -> str:
    plain = _LOOKALIKES.get(character) or unicodedata.normalize("NFKC", character)
    if character == "\ufffd":
        return "Save the file as UTF-8, and retype it."
    if unicodedata.category(character) in ("Cc", "Cf"):
        return "It is invisible: retype the line."
    if plain.isspace():
        return "Type a plain space in its place."
    return f"Type {plain} in its place." if plain.isascii() else "Delete it."
