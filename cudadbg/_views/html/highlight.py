"""The user's source, split into tokens, and cut down to the parts that matter if it is long."""

from __future__ import annotations

from collections.abc import Sequence

from pygments.lexers import get_lexer_by_name
from pygments.token import Token, is_token_subtype

from cudadbg._report import ranges
from cudadbg._report.model import Ranges, Record
from cudadbg._views import sources, wording

Tokens = list[tuple[str, str]]  # a CSS class, or none, and text
Listing = dict[int, Tokens]  # by line number

_LINE_WIDTH = 400
_CLASSES = (
    (Token.Comment.Preproc, "pre"),
    (Token.Comment.PreprocFile, "str"),
    (Token.Comment, "com"),
    (Token.Keyword, "key"),
    (Token.Operator.Word, "key"),
    (Token.Name.Builtin, "pre"),
    (Token.Name.Decorator, "pre"),
    (Token.Name.Function, "fun"),
    (Token.Literal.String, "str"),
    (Token.Literal.Number, "num"),
)


def listings(
    record: Record, *, whole_below: int, context: int, marks: int, also: Sequence[sources.Place] = ()
) -> dict[str, Listing]:
    """Each source that has lines to show. Sources are shown whole until `whole_below` lines are used up.

    After that, only `context` lines either side of the `marks` most important ones are, and of the places in `also`.
    """
    marked = [*((mark.file, mark.line) for mark in sources.marked_lines(record)[:marks]), *also]
    texts = sources.source_lines(record)
    result = {}
    for source in sorted(record.sources, key=lambda source: all(file != source.name for file, _ in marked)):
        lines = texts[source.name]
        windows: Ranges = [(1, len(lines))]
        if len(lines) <= whole_below:
            whole_below -= len(lines)
        else:
            near = ranges.union((line - context, line + context) for file, line in marked if file == source.name)
            windows = ranges.intersection(windows, near)
        listing: Listing = {}
        for first, last in windows:
            listing.update(enumerate(tokens(lines[first - 1 : last], source.language), first))
        if listing:
            result[source.name] = listing
    return result


def tokens(lines: list[str], language: str) -> list[Tokens]:
    lexer = get_lexer_by_name("cuda" if language == "cuda" else "python")
    text = "".join(wording.one_line(line[: 2 * _LINE_WIDTH].expandtabs(4), _LINE_WIDTH) + "\n" for line in lines)
    result: list[Tokens] = [[]]
    for _, kind, value in lexer.get_tokens_unprocessed(text):
        name = next((name for family, name in _CLASSES if is_token_subtype(kind, family)), "")
        for index, piece in enumerate(value.split("\n")):
            if index:
                result.append([])
            line = result[-1]
            if line and line[-1][0] == name:
                line[-1] = (name, line[-1][1] + piece)
            elif piece:
                line.append((name, piece))
    return result[: len(lines)]
