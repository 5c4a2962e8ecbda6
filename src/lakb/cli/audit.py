"""`lakb audit`."""

from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import note, say_json, table


@click.command("audit")
@click.option("--student", metavar="ID", help="Only what was about this student, or may have included them.")
@click.option("--user", metavar="NAME", help="Only what this user saw.")
@options.formats("table", "json")
@options.kb
def command(student: str | None, user: str | None, form: str, kb: Path | None) -> None:
    """Show who saw a student's page or took students' data away, and when."""
    import lakb
    from lakb.privacy.audit import COLUMNS, audit

    rows = audit(lakb.open(kb), student, user)
    if form == "json":
        say_json(rows)
    elif rows:
        shown = (row | {"run": row["run"] or "(all)", "student": row["student"] or "(many)"} for row in rows)
        table(COLUMNS, ([row[column] for column in COLUMNS] for row in shown))
    else:
        note("Nothing on the access trail matches.")
