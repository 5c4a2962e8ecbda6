"""`lakb report`."""

from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import binary_stdout, note


@click.command("report")
@click.option("-o", "--output", type=options.PATH, required=True, metavar="FILE", help="Or - for stdout.")
@click.option("--run", help="All of this run's pages, and the profiles of those on its worklist.")
@click.option("--student", help="This student's profile.")
@click.option("--tutor", metavar="NAME", help="Only this tutor's week, in all their runs or in --run.")
@click.option("--pseudonymous", is_flag=True, help="Show only what a default export holds.")
@options.kb
def command(
    output: Path, run: str | None, student: str | None, tutor: str | None, pseudonymous: bool, kb: Path | None
) -> None:
    """Write one self-contained HTML file. By default it has the overview and each live run's worklist."""
    import lakb
    from lakb.files import private_file
    from lakb.privacy.audit import note_command
    from lakb.queries.access import seen_of_many, seen_of_student
    from lakb.web.report import report

    base = lakb.open(kb)
    html = report(base.folder, run, student, pseudonymous, tutor).encode()
    build = base.now()
    note_command(
        base,
        seen_of_student(build, "report", student, run) if student else seen_of_many(build, "report", run),
    )
    if output == Path("-"):
        with binary_stdout() as stream:
            stream.write(html)
        return
    with private_file(output) as stream:
        stream.write(html)
    note(f"Wrote {output}. " + ("Students go by pseudonyms in it." if pseudonymous else "It names students."))
