"""`lakb export`."""

from contextlib import nullcontext
from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import binary_stdout

FORMATS = click.Choice(
    ["turtle", "ntriples", "nquads", "trig", "jsonld", "rdfxml", "gexf"], case_sensitive=False
)


@click.command("export")
@click.option("--format", "form", type=FORMATS, help="[default: by the file's suffix, else turtle]")
@click.option("-o", "--output", type=options.PATH, metavar="FILE", help="[default: stdout]")
@options.run
@click.option("--student", metavar="ID", help="All that is held on this one person, as JSON.")
@options.identified
@options.aggregate
@options.kb
def command(
    form: str | None,
    output: Path | None,
    run: str | None,
    student: str | None,
    identified: bool,
    aggregate: bool,
    kb: Path | None,
) -> None:
    """Write linked data, or a forum network for Gephi.

    People go by pseudonyms, and only what the ontology marks as shareable is written.
    """
    import lakb

    base = lakb.open(kb)
    if student is not None and (form or run or aggregate):
        raise click.UsageError(
            "--student gives everything about them as JSON, so it takes no --format, --run or --aggregate."
        )
    to_file = output not in (None, Path("-"))
    with nullcontext(output) if to_file else binary_stdout() as target:
        assert target is not None
        if student is None:
            base.export(target, form, run=run, identified=identified, aggregate=aggregate)
        else:
            from lakb.privacy.subject_access import export_student

            export_student(base, student, target)
