"""`lakb validate`."""

from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import binary_stdout, say
from lakb.errors import NonConformingError


@click.command("validate")
@click.argument("files", nargs=-1, type=options.PATH)
@click.option(
    "--shapes", multiple=True, type=options.PATH, metavar="FILE", help="More shapes. May be repeated."
)
@click.option("--ontology", is_flag=True, help="Check the ontology and your extensions with HermiT instead.")
@options.formats("text", "turtle")
@options.config
@options.kb
def command(
    files: tuple[Path, ...],
    shapes: tuple[Path, ...],
    ontology: bool,
    form: str,
    config: Path | None,
    kb: Path | None,
) -> None:
    """Check the graph against its SHACL shapes.

    FILES are more Turtle to check with. For --ontology they default to the rules of the settings and of the last
    build.
    """
    import lakb

    if ontology:
        from lakb.kb.folder import Folder
        from lakb.project import check_extension

        say(check_extension(Folder.at(kb), config, [*files, *shapes]))
        return
    report = lakb.open(kb).validate([*files, *shapes])
    if form == "turtle":
        with binary_stdout() as stream:
            stream.write(f"{report.turtle}\n".encode())
    else:
        say(*str(report).split("\n"))
    click.get_current_context().exit(0 if report.conforms else NonConformingError.exit_status)
