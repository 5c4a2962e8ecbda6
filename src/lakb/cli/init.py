"""`lakb init`."""

from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import note


@click.command("init")
@click.argument("folder", type=options.PATH, default=".")
@options.kb
def command(folder: Path, kb: Path | None) -> None:
    """Write settings, and a commented example of a class, a rule, a shape and a query."""
    from lakb.project import start_project

    written = start_project(folder)
    note(*(f"{'Wrote' if new else 'Kept '} {file}" for file, new in written.items()))
    if not written[folder / "lakb.toml"]:
        note('Make sure that lakb.toml starts with: rules = ["knowledge"]')
    config = "" if folder.resolve() == Path.cwd() else f" --config {folder / 'lakb.toml'}"
    note(f"Next: lakb build --dry-run{config}{f' --kb {kb}' if kb else ''}")
