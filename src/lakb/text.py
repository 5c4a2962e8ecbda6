"""Keep users' text as text when it goes to a terminal or a spreadsheet."""

import re

PRIORITIES = {1: "urgent", 2: "this week", 3: "when there is time", 4: "nudge"}

NOT_XML = [chr(code) for code in (*range(32), 0xFFFE, 0xFFFF) if chr(code) not in "\t\n\r"]
_NOT_XML = re.compile(f"[{''.join(NOT_XML)}\ud800-\udfff]")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def printable(text: str) -> str:
    """One line, with the characters that would steer a terminal spelt out."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def xml_safe(text: str) -> str:
    """As the graph holds it: without the characters that XML cannot, so that every export format gives one graph."""
    return _NOT_XML.sub("\ufffd", text)


def escape_formula(text: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
