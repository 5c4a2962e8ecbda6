"""Write the rejected rows' places and reasons to a file."""

import csv
from collections.abc import Iterable
from pathlib import Path

from lakb.errors import LakbError
from lakb.sources.reader import Tally
from lakb.text import escape_formula


def write_rejected(tallies: Iterable[Tally], path: Path) -> int:
    """Write a CSV of file, line and reason, and give the number of rows in it."""
    rows = [
        (escape_formula(tally.file), line, escape_formula(reason))
        for tally in tallies
        for line, reason in sorted(tally.rejected)
    ]
    try:
        with path.open("w", encoding="utf-8-sig", newline="") as stream:
            csv.writer(stream).writerows([("file", "line", "reason"), *rows])
    except OSError as error:
        raise LakbError(f"{path}: {error.strerror}.") from None
    return len(rows)
