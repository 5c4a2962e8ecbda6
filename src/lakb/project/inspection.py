"""What a build would make of some sources, found out without building."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

from lakb.casework.erasure import Erasures
from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.mining import load_miners
from lakb.mining.miner import Miner
from lakb.pipeline.last_build import last_build
from lakb.pipeline.request import Request
from lakb.records.derive import active_days
from lakb.sources import refuse_if_unusable, survey_sources
from lakb.sources.catalogue import Catalogue
from lakb.sources.drafts import draft_maps
from lakb.sources.reader import Tally

EXAMPLES = 5
COUNTS = ("students", "staff", "events", "submissions", "scores", "posts")

Row = dict[str, Any]


@dataclass(frozen=True)
class Inspection:
    as_of: date
    tallies: list[Tally]
    unrecognised: dict[str, str]
    """The reason, by the file's name."""
    runs: list[Row]
    matches: list[Row]
    notes: list[str]
    error: str | None
    """Why a build would stop, if it would."""
    drafts: dict[str, str]
    """Column maps to paste into lakb.toml, by the name of each file that needs one."""

    def as_json(self) -> Row:
        rest = {name: value for name, value in vars(self).items() if name != "tallies"}
        return {"files": [_file(tally) for tally in self.tallies], **rest}


def inspect_sources(folder: Folder, request: Request) -> Inspection:
    """Read the sources as a build into `folder` would, and so without the people whom it has forgotten."""
    settings, miners = request.settings, load_miners(request.settings.only)
    erasures = Erasures.if_any(folder)
    with tempfile.TemporaryDirectory() as scratch:
        files = request.files_without_building(Path(scratch), erasures.among)
        catalogue = survey_sources(
            files, settings, Path(scratch, "records"), erasures.among, last=last_build(folder)
        )
        runs = [_run(catalogue, run, request.as_of, miners) for run in catalogue.runs]
        drafts = draft_maps(files, catalogue)
    try:
        refuse_if_unusable(catalogue)
        error = None
    except LakbError as refusal:
        error = str(refusal)
    matches = [asdict(match) | {"unmatched": match.unmatched} for match in catalogue.matches]
    reasons = dict(catalogue.reasons)
    return Inspection(
        request.as_of, catalogue.tallies, reasons, runs, matches, catalogue.notes, error, drafts
    )


def _file(tally: Tally) -> Row:
    return {
        **{name: getattr(tally, name) for name in ("file", "format", "rows", "read", "left_out")},
        "rejected": len(tally.rejected),
        "first_rejected": [{"line": line, "reason": reason} for line, reason in tally.rejected[:EXAMPLES]],
    }


def _run(catalogue: Catalogue, name: str, as_of: date, miners: Sequence[Miner]) -> Row:
    """`miners` has null for each one that has its input, and else what would give it that."""
    run = catalogue.load(name, as_of)
    if run is None:
        unknown = dict.fromkeys(("start", "end", "first_record", "last_record", *COUNTS))
        return {"run": name, "status": "not begun", **unknown, "miners": {}}
    days = active_days(run.known, catalogue.settings.timezone)["date"]
    return {
        "run": name,
        "status": "live" if run.live else "finished",
        "start": run.start if run.dated else None,
        "end": run.end if run.dated else None,
        "first_record": days.min(),
        "last_record": days.max(),
        "students": len(run.students),
        "staff": len(run.enrolments) - len(run.students),
        "events": run.events["count"].sum(),
        "submissions": len(run.submissions),
        "scores": run.submissions["score"].count(),
        "posts": len(run.posts),
        "miners": {miner.name: miner.unmet(run) for miner in miners},
    }
