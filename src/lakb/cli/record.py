"""`lakb record`."""

from pathlib import Path
from typing import Any

import click

from lakb.cli import options, output
from lakb.text import counted


@click.command("record")
@click.argument("student", required=False)
@click.argument("action", required=False)
@click.option("--run", help="The run, if the student is in several.")
@click.option("--note", metavar="TEXT", help="What was said or agreed. It stays out of default exports.")
@click.option("--by", metavar="NAME", help="Who made the contact.")
@click.option("--on", metavar="DATE", help="The day of the contact. [default: today]")
@click.option(
    "--result", metavar="reached|no-answer", help="With no answer, the actions come back in a few days."
)
@click.option(
    "--from",
    "table",
    type=options.PATH,
    metavar="FILE",
    help="Log a table with the columns run, student and perhaps action, by, on, result and note.",
)
@click.option("--undo", "entry", metavar="ID", help="Take back an entry. `lakb query log` shows the ids.")
@options.kb
def command(
    student: str | None,
    action: str | None,
    table: Path | None,
    entry: str | None,
    kb: Path | None,
    **details: Any,
) -> None:
    """Log a contact, so that its actions are not suggested again for a while. Prints the entry's id.

    ACTION is an action or a rule as the profile names it, such as "check in" or check-in. Without one, the contact
    covers all of the student's open actions.
    """
    import lakb

    if [student, table, entry].count(None) != 2:
        raise click.UsageError("Give one of a student, --from FILE and --undo ID.")
    if entry is not None:
        if given := options.given(**details):
            raise click.UsageError(f"--undo takes no --{min(given)}.")
        lakb.undo(entry, kb)
        output.note(
            f"Took back the entry {entry}. If a build has copied it into the graph, the next one removes it."
        )
    elif table is not None:
        from lakb.recording.resolver import ContactRequest
        from lakb.recording.table import record_table

        added, known = record_table(lakb.open(kb), table, ContactRequest("", **details))
        passed_over = f" Passed over {counted(known, 'row')} that the log already had." if known else ""
        output.note(f"Logged {counted(len(added), 'contact')}.{passed_over}")
        if added:
            output.say(*(recorded.id for recorded in added))
    elif student is not None:
        label, run = recorded = lakb.record(student, action, kb, **details)
        output.note(f"Logged {label!r} for {recorded.student} in {run}.")
        output.say(recorded.id)
