"""Wording that the command line and the pages share, and escaping for terminals, XML and spreadsheets."""

import math
import re
import unicodedata
from collections.abc import Mapping

PRIORITIES = {1: "urgent", 2: "this week", 3: "when there is time", 4: "nudge"}

NOT_XML = [chr(code) for code in (*range(32), 0xFFFE, 0xFFFF) if chr(code) not in "\t\n\r"]
_NOT_XML = re.compile(f"[{''.join(NOT_XML)}\ud800-\udfff]")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def printable(text: str) -> str:
    """One line, with the characters that a terminal would act on written as escapes."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def xml_safe(text: str) -> str:
    """Replace the characters that XML cannot hold, so that every export format gives the same graph."""
    return _NOT_XML.sub("\ufffd", text)


def user_name(text: str) -> str:
    """The form in which the names of tutors and users are compared: lower case, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", xml_safe(text)).lower().split())


def escape_formula(text: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None) -> str:
    """A share from 0 to 1 as a whole percentage. It is never rounded to 0% or 100%, which read as certain."""
    if share is None:
        return ""
    # Halves go up, as they do in the reasons that rules write with SPARQL's ROUND.
    whole = math.floor(round(100 * share, 6) + 0.5)
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{whole}%"


def contact_text(entry: Mapping[str, str | None], note: bool = True) -> str:
    """An entry of a profile's log, without its date: `check in (by Tutor 1, no answer): Left a message.`"""
    details = ", ".join(
        filter(None, [entry["by"] and f"by {entry['by']}", (entry["result"] or "").replace("-", " ")])
    )
    return f"{entry['action']}{details and f' ({details})'}" + (
        f": {entry['note']}" if note and entry["note"] else ""
    )
