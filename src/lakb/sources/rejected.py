"""Write the rejected rows' places and reasons to a file."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from lakb.files import private_file
from lakb.sources.reader import Tally
from lakb.text import escape_formula


def write_rejected(tallies: Iterable[Tally], path: Path) -> int:
    """Write a CSV of file, line and reason, and give the number of rows in it."""
    rows = [
        (escape_formula(tally.file), line, escape_formula(reason))
        for tally in tallies
        for line, reason in sorted(tally.rejected)
    ]
    csv.writer(text := io.StringIO()).writerows([("file", "line", "reason"), *rows])
    with private_file(path) as stream:
        stream.write(text.getvalue().encode("utf-8-sig"))
    return len(rows)
