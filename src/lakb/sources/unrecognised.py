"""Say why no reader took a file."""

from lakb.errors import nearest
from lakb.records import REQUIRED, SCHEMA
from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.table import fold, sheets, widest_table

DRAFT = "`lakb inspect` drafts a column map where it can."


def why_unrecognised(file: SourceFile, settings: Settings) -> str:
    if not file.head.strip():
        return "The file is empty."
    if file.head[257:262] == b"ustar":
        return "It is a tar archive. Unpack it first."
    for sheet in file.learned.get("mark sheets", ()):
        return f"{sheet.join} {DRAFT}"
    found = sheets(file, settings)
    if not found and b"\0" in file.head:
        return "It holds NUL bytes. If it is a table or a log, save it as UTF-8 text."
    table = widest_table(file, found[0], settings, set().union(*REQUIRED.values())) if found else None
    if not table or sum(map(bool, table.header)) < 2:
        return "It is neither a table nor a log of Open edX, xAPI or Caliper events."

    def likeness(name: str) -> tuple[float, int]:
        exact = len(set(table.folded).intersection(map(fold, SCHEMA[name])))
        near = sum(bool(nearest(column, table.header)) for column in REQUIRED[name])
        called = name in fold(file.stem)
        return exact + near + called - 0.1 * len(REQUIRED[name]), name == "events"

    best = max((name for name in SCHEMA if name != "runs"), key=likeness)
    missing = [column for column in REQUIRED[best] if fold(column) not in table.folded]
    if not missing:
        return f"If it is the table {best}, call it so, or add a column map to lakb.toml."
    lacks = " or ".join(map(repr, missing))
    hint = next(
        filter(None, (nearest(column, set(table.header) - set(SCHEMA[best])) for column in missing)), ""
    )
    return (
        f"It is no export that lakb knows. The nearest plain table is {best}, but line {table.line} has no "
        f"column {lacks}.{hint} It has {', '.join(filter(None, table.header[:20]))}. "
        f"Rename the columns, or add a column map to lakb.toml. {DRAFT}"
    )
