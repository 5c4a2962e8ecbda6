"""`lakb evaluate`."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from lakb.cli import options
from lakb.cli.output import note, say_json, titled_table

ERRORS = "students base_rate mean_prediction auc false_positive_rate false_negative_rate"
SECTIONS = {
    "lists": (
        "The list that a build on that day would have made, beside simple sorts",
        "day order basis students auc contacted found precision recall",
    ),
    "risk": (
        "Risk of failing or withdrawing",
        "day protocol model students auc pr_auc calibration_error contacted precision recall",
    ),
    "calibration": ("Calibration of the blend", "day from to students mean_risk observed"),
    "runs": ("The blend by run", f"day run {ERRORS}"),
    "modalities": ("The blend by modality", f"day modality {ERRORS}"),
    "groups": ("The blend by group", f"day attribute value {ERRORS}"),
    "mastery": ("Mastery", "protocol day model links auc pr_auc calibration_error"),
    "mastery_runs": ("Mastery by run", "protocol day run links base_rate auc"),
    "mastery_modalities": ("Mastery by modality", "protocol day modality links base_rate auc"),
    "trials": ("Trials", "day tested_on trained_on"),
}


@click.command("evaluate")
@click.argument("sources", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--day",
    "days",
    multiple=True,
    type=click.IntRange(0, 3650),
    metavar="N",
    help="A course day on which to predict. May be repeated. [default: 28, 56 and 112]",
)
@click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="Test the runs that started from this day. [default: the latest term]",
)
@options.formats("text", "json")
@options.as_of
@click.option("--run", "runs", multiple=True, help="Only this run. May be repeated.")
@click.option(
    "--capacity",
    type=float,
    help="Students whom staff can contact: a share of a run if below 1, else a number.",
)
@options.timezone
@options.start
@options.config
@options.kb
def command(
    sources: tuple[Path, ...],
    days: tuple[int, ...],
    since: datetime | None,
    form: str,
    as_of: str | None,
    config: Path | None,
    kb: Path | None,
    **settings: Any,
) -> None:
    """Back-test the worklist and the predictions on finished runs, beside baselines.

    For each day, the sources are built as of that day in a temporary folder, and that list is compared with
    sorts by clicks and by inactivity. Brackets hold 95% intervals. The knowledge base is not changed.
    """
    from lakb.evaluation import DAYS, evaluate, reading
    from lakb.kb.folder import Folder
    from lakb.pipeline.request import request_for

    folder = Folder.at(kb)
    with reading(folder, request_for(folder, sources, as_of, config, options.given(**settings))) as past:
        found = asdict(evaluate(past, days or DAYS, since and since.date(), note))
    if form == "json":
        say_json(found)
        return
    for name, (title, columns) in SECTIONS.items():
        if found[name]:
            titled_table(title, columns, found[name], _cell)
            click.echo()
    note(*(f"Note: {text}" for text in found["notes"]))


def _cell(row: dict[str, Any], name: str) -> Any:
    if row.get(f"{name}_low") is not None:
        return f"{row[name]:.3f} ({row[f'{name}_low']:.3f}-{row[f'{name}_high']:.3f})"
    return ", ".join(row[name]) if isinstance(row[name], list) else row[name]
