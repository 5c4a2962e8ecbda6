"""`lakb diff`."""

from collections import Counter
from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import note, say_json, table


@click.command("diff")
@options.run
@click.option("--since", metavar="DATE", help="Compare with the last build for this date or an earlier one.")
@options.formats("table", "json")
@options.kb
def command(run: str | None, since: str | None, form: str, kb: Path | None) -> None:
    """Show what changed since the previous build, or since a date."""
    import lakb
    from lakb.queries.changes import COLUMNS, changes

    base = lakb.open(kb)
    found = changes(base.now(), run, since)
    counts = ", ".join(
        f"{n:,} {change}" for change, n in Counter(row["change"] for row in found.rows).items()
    )
    note(f"From the build as of {found.since} to the one as of {found.as_of}: {counts or 'no changes'}.")
    if form == "json":
        say_json(found.rows)
    elif found.rows:
        table(COLUMNS, (list(row.values()) for row in found.rows))
