"""`lakb inspect`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lakb.cli import options
from lakb.cli.output import note, say, say_json, titled_table, wrapped
from lakb.errors import LakbError
from lakb.text import counted

if TYPE_CHECKING:
    from lakb.project.inspection import Inspection

NAMED_RUNS = 3


@click.command("inspect")
@click.argument("sources", nargs=-1, required=True, type=options.PATH)
@options.formats("text", "json")
@click.option(
    "--rejected", type=options.PATH, metavar="FILE", help="List every rejected row in this CSV file."
)
@options.as_of
@options.timezone
@options.start
@options.config
@options.kb
def command(
    sources: tuple[Path, ...],
    form: str,
    rejected: Path | None,
    as_of: str | None,
    config: Path | None,
    kb: Path | None,
    **settings: Any,
) -> None:
    """Show what lakb makes of some exports, without building.

    For each file: its format, and the rows read, left out and rejected. For each run: its dates, the people
    matched between files, and which miners have their input. Ends with status 2 if a build would stop.
    """
    from lakb.kb.folder import Folder
    from lakb.pipeline.request import request_for
    from lakb.project.inspection import inspect_sources
    from lakb.sources.rejected import write_rejected

    folder = Folder.at(kb)
    inspection = inspect_sources(
        folder, request_for(folder, sources, as_of, config, options.given(**settings))
    )
    if form == "json":
        say_json(inspection.as_json())
    else:
        _describe(inspection)
    if rejected:
        note(f"Listed {counted(write_rejected(inspection.tallies, rejected), 'rejected row')} in {rejected}.")
    if inspection.error:
        raise LakbError(inspection.error)


def _describe(inspection: Inspection) -> None:
    files = [
        file | {"left_out": ", ".join(f"{rows} {reason}" for reason, rows in file["left_out"].items()) or 0}
        for file in inspection.as_json()["files"]
    ]
    files += [{"file": name, "format": "not recognised"} for name in inspection.unrecognised]
    titled_table("Files", "file format rows read rejected left_out", files)
    columns = "run status start end first_record last_record students staff events submissions scores posts"
    titled_table(f"\nRuns as of {inspection.as_of}", columns, inspection.runs)
    matches = [match | {"set_aside": len(match["collisions"])} for match in inspection.matches]
    titled_table(
        "\nPeople matched with a run's other files",
        "run file people by_id by_name unmatched set_aside",
        matches,
    )
    titled_table("\nMiners", "miner runs input", _miners(inspection.runs))
    if inspection.notes:
        click.echo("\nNotes")
        say(*(line for text in inspection.notes for line in wrapped("- ", text)))
    for draft in inspection.drafts.values():
        click.echo(f"\n# A draft column map. Check it, and add it to lakb.toml.\n{draft}", nl=False)


def _miners(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    verdicts: dict[str, dict[str | None, list[str]]] = {}
    for run in runs:
        for miner, lack in run["miners"].items():
            verdicts.setdefault(miner, {}).setdefault(lack, []).append(run["run"])
    return [
        {
            "miner": miner,
            "runs": "all"
            if len(names) == len(runs)
            else ", ".join(names)
            if len(names) <= NAMED_RUNS
            else len(names),
            "input": lack or "present",
        }
        for miner, lacks in verdicts.items()
        for lack, names in lacks.items()
    ]
