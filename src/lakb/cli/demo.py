"""`lakb demo`."""

import shlex
import shutil
import sys
from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.build import build_and_report
from lakb.cli.output import note, say, table

SHOWN = 3
DEFAULT_PORT = 8000
"""That of `lakb serve`."""


@click.command("demo")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="DIR",
    help="Where the tables go. [default: demo-data, beside the knowledge base]",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Another seed gives other students."
)
@click.option("--students", type=int, default=150, show_default=True, help="Students in each run.")
@options.kb
def command(output: Path | None, seed: int, students: int, kb: Path | None) -> None:
    """Build a small synthetic institution, show who needs attention, and print a tutor's sign-in link."""
    import lakb
    from lakb.casework.users import Role, User, add_user, remove_user, user_named
    from lakb.demo.setup import prepare
    from lakb.kb.folder import Folder

    folder = Folder.at(kb)
    request = prepare(folder, output or folder.path.parent / "demo-data", seed, students)
    note(f"The synthetic institution's tables are in {request.sources[0]}.")
    build_and_report(folder, request)
    base = lakb.open(kb)
    rows = [row for row in base.rows("worklist") if row["rank"] <= SHOWN]
    note("", "The top of each worklist:")
    columns = ("run", "rank", "student", "risk", "reason")
    table(columns, ([row[column] for column in columns] for row in rows))
    program, place = _program(), f" --kb {shlex.quote(str(kb))}" if kb else ""
    note("", "On the command line, try:")
    note(
        *(f"  {program} profile {row['student']}{place}" for row in rows[:1]),
        f"  {program} query --list{place}",
    )
    tutor = next(row["tutor"] for row in base.rows("caseloads") if row["tutor"])
    with base.casework.writing() as database:
        # Only a token's hash is kept, so a second demo needs a new one.
        if user_named(database, tutor):
            remove_user(database, tutor)
        token = add_user(database, User(tutor, Role.TUTOR))
    note(
        "",
        "To see it in a browser, first start the server, and leave it running:",
        f"  {program} serve{place}",
    )
    note(f"It prints an analyst's link. This one opens the week of {tutor}:")
    say(f"http://127.0.0.1:{DEFAULT_PORT}/?token={token}")


def _program() -> str:
    """What to type to run lakb. After `make demo` it is in a virtual environment that is not on the PATH."""
    return "lakb" if shutil.which("lakb") else shlex.quote(shutil.which(sys.argv[0]) or "lakb")
