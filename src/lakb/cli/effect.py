"""`lakb effect`."""

from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import note, say, say_json, wrapped


@click.command("effect")
@options.run
@options.formats("table", "json")
@options.kb
def command(run: str | None, form: str, kb: Path | None) -> None:
    """Show whether contact helped."""
    import lakb
    from lakb.queries.effect import (
        DESIGNS,
        LIMITS,
        OUTCOMES,
        effect_report,
        how_to_read,
        interval,
        uptake_text,
    )

    report = effect_report(lakb.open(kb).now(), run)
    note(*report.notes)
    uptake = wrapped("", uptake_text(report.uptake)) if report.uptake else []
    if form == "json":
        note(*uptake)
        say_json(report.effects)
        return
    lines = uptake
    for design, title in DESIGNS.items():
        if effects := [effect for effect in report.effects if effect["design"] == design]:
            lines += ["", *wrapped("", f"{title}. {LIMITS[design]}")]
        for effect in effects:
            figure = interval(effect["estimate"], effect["low"], effect["high"])
            sides = f"{effect['contacted']:,} compared with {effect['compared']:,}"
            found = f": {figure}, from {sides}" if figure else f": {sides}" if effect["contacted"] else ""
            if effect["action"]:
                lines += wrapped("    ", f"For '{effect['action']}'{found}.")
            else:
                lines += ["", f"  {OUTCOMES[effect['outcome']]}{found}."]
                lines += wrapped("    ", effect["verdict"])
    if units := how_to_read(report.effects):
        lines += ["", *wrapped("", units)]
    if lines:
        say(*lines)
