"""`lakb users`."""

from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import note, say, say_json, table


@click.group("users")
def command() -> None:
    """Add, list and remove the people who may sign in to `lakb serve`."""


@command.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["tutor", "lead", "analyst"], case_sensitive=False), required=True)
@click.option(
    "--run", "runs", multiple=True, metavar="RUN", help="A lead's run, or a course for all its runs."
)
@options.kb
def add(name: str, role: str, runs: tuple[str, ...], kb: Path | None) -> None:
    """Add a user, and print their token.

    NAME may be a teacher's id, user name or e-mail address. A tutor sees the enrolments whose `tutor` is NAME,
    or all of a class that they teach if it has no tutors. A lead sees the runs that --run names or, without it, those
    in which NAME is enrolled as staff. An analyst sees everything.
    """
    import lakb
    from lakb.casework.users import Role, User, add_user
    from lakb.queries.scope import runs_called, summary_of

    base = lakb.open(kb)
    build = base.now()
    known = tuple(run if runs_called(build, run) else build.run_id(run) for run in runs)
    user = User(name.strip(), Role[role.upper()], known)
    with base.casework.writing() as database:
        token = add_user(database, user)
    say(token)
    note(f"{user.name} sees {(summary := summary_of(build, user))}.")
    if summary.startswith("nobody"):
        note(
            "A teacher goes by their id, user name or e-mail address. `lakb query caseloads` lists the tutors."
        )
    note(
        "The token is shown only now. Their sign-in link is the server's address, then ?token= and the token."
    )


@command.command("list")
@options.formats("table", "json")
@options.kb
def list_(form: str, kb: Path | None) -> None:
    """List the users, with what each sees in the current build."""
    import lakb
    from lakb.casework.users import read_users
    from lakb.queries.scope import summary_of

    base = lakb.open(kb)
    with base.casework.reading() as database:
        users = read_users(database)
    build = base.now()
    rows = [{"name": user.name, "role": str(user.role), "sees": summary_of(build, user)} for user in users]
    if form == "json":
        say_json(rows)
    elif rows:
        table(list(rows[0]), (list(row.values()) for row in rows))
    else:
        note("There are no users. `lakb users add` makes one.")


@command.command()
@click.argument("name")
@options.kb
def remove(name: str, kb: Path | None) -> None:
    """Remove a user. Their token and their sessions end at once, and their LTI launches are refused."""
    import lakb
    from lakb.casework.users import remove_user

    with lakb.open(kb).casework.writing() as database:
        remove_user(database, name)
    note(f"Removed {name}.")
