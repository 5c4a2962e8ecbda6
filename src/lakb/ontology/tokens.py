"""Split a query that is known to be valid into tokens.

This is for work on a new text at every request, which is too often for the parser,
such as hiding other tutors' students.
"""

import re
from typing import NamedTuple

# An IRI has a scheme and no brackets, so that `?n<?most&&?n>1` and `(?a<xsd:int(?b))&&?c>1` are comparisons.
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\r\n]*)
    | (?P<string>\"\"\"(?:[^"\\]|\\.|"(?!""))*+\"\"\" | '''(?:[^'\\]|\\.|'(?!''))*+'''
                 | "(?:[^"\\\r\n]|\\.)*+" | '(?:[^'\\\r\n]|\\.)*+')
    | (?P<iri><[a-zA-Z][\w+.-]*+:[^<>"{}|^`()\x00-\x20]*+>)
    | (?P<variable>[?$]\w+)
    | (?P<name>(?:[^\W\d][\w-]*+)?:(?:[\w%:-]|\\.|\.+(?=[\w%:-]))*+)
    | (?P<word>\w+)
    | (?P<mark>\S)""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str | None
    text: str
    start: int
    end: int
    keyword: str
    """A word in capitals, or a mark. Empty for terms."""


def tokens_of(query: str) -> list[Token]:
    """The tokens of the `query`, without its comments."""
    return [
        Token(kind, text := found[0], *found.span(), text.upper() if kind in ("word", "mark") else "")
        for found in _TOKEN.finditer(query)
        if (kind := found.lastgroup) != "comment"
    ]
