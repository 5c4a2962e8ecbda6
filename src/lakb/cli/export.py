"""`lakb export`."""

from contextlib import nullcontext
from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import binary_stdout

FORMATS = click.Choice(
    ["turtle", "ntriples", "nquads", "trig", "jsonld", "rdfxml", "csv", "parquet", "gexf"],
    case_sensitive=False,
)


@click.command("export")
@click.option("--format", "form", type=FORMATS, help="[default: by the file's suffix, else turtle]")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="PATH",
    help="A file or, for tables, a folder. [default: stdout]",
)
@options.run
@click.option("--student", metavar="ID", help="All that is held on this one person, as JSON.")
@options.identified
@options.aggregate
@click.option(
    "--named-graph",
    is_flag=True,
    help="Put the triples in a graph of their own, to keep several nights in one store.",
)
@options.kb
def command(
    form: str | None,
    output: Path | None,
    run: str | None,
    student: str | None,
    identified: bool,
    aggregate: bool,
    named_graph: bool,
    kb: Path | None,
) -> None:
    """Write linked data, tables for a BI tool, or a forum network for Gephi.

    People go by pseudonyms, and only what the ontology marks as shareable is written.
    """
    import lakb
    from lakb.privacy.audit import note_command
    from lakb.queries.access import seen_of_many

    base = lakb.open(kb)
    if student is not None and (form or run or aggregate or named_graph):
        raise click.UsageError(
            "--student gives all about them as JSON, so it takes no --format, --run, --aggregate or --named-graph."
        )
    to_file = output not in (None, Path("-"))
    with nullcontext(output) if to_file else binary_stdout() as target:
        assert target is not None
        if student is None:
            if not aggregate:
                note_command(base, seen_of_many(base.now(), "export", run))
            base.export(
                target, form, run=run, identified=identified, aggregate=aggregate, named_graph=named_graph
            )
        else:
            from lakb.privacy.subject_access import export_student

            export_student(base, student, target)
