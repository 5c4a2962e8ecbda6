"""The cleaned records of all runs, and their study sessions, as one frame for each table."""

from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from lakb.errors import LakbError, nearest
from lakb.kb.folder import Folder
from lakb.mining.pathways import Options
from lakb.mining.pathways.sessions import bots, dated_only, summarise, visits_in_sessions
from lakb.pipeline.reading import read_without_building
from lakb.pipeline.request import Request
from lakb.records import SCHEMA, Run


def record_frames(folder: Folder, request: Request) -> dict[str, pl.DataFrame]:
    """The request's runs as of its date, less anyone whom the knowledge base in `folder` has forgotten."""
    settings = request.settings
    options = Options.checked(settings.miners.get("pathways", {}), "settings: miners.pathways")
    parts = defaultdict(list)
    with TemporaryDirectory() as scratch:
        catalogue = read_without_building(folder, request, Path(scratch))
        for name in set(settings.runs) - set(catalogue.runs):
            raise LakbError(f"The sources have no run called {name!r}.{nearest(name, catalogue.runs)}")
        begun = (catalogue.load(name, request.as_of) for name in sorted(set(settings.runs or catalogue.runs)))
        for run in filter(None, begun):
            tables = {name: _facts(run) if name == "runs" else getattr(run, name) for name in SCHEMA}
            tables["events"] = run.events.sort("time", "person", "resource")
            tables["sessions"] = _sessions(run, timedelta(minutes=options.gap_minutes), settings.timezone)
            for name, rows in tables.items():
                parts[name].append(rows.select(pl.lit(run.id).alias("run"), pl.all()))
    if not parts:
        raise LakbError(f"No run had begun by {request.as_of}. Give a later date.")
    return {name: pl.concat(frames, how="diagonal_relaxed") for name, frames in parts.items()}


def _facts(run: Run) -> pl.DataFrame:
    facts = {name: getattr(run, name) for name in SCHEMA["runs"] if name != "run"}
    if not run.dated:
        facts |= {"start": None, "end": None}
    return pl.DataFrame([facts], schema={name: SCHEMA["runs"][name] for name in facts}).with_columns(
        live=run.live
    )


def _sessions(run: Run, gap: timedelta, zone: str) -> pl.DataFrame:
    """Students' sessions, as `pathways` finds them. It leaves out those of accounts that look `automated`."""
    events = run.by_students(run.events)
    visits = visits_in_sessions(events.filter(~dated_only(events)), gap)
    sessions = summarise(visits)
    spans = visits.group_by("session").agg(start=pl.min("time"), end=pl.max("time"))
    return sessions.join(spans, on="session", maintain_order="left").select(
        "person",
        pl.col("start", "end").dt.convert_time_zone(zone),
        "day",
        "resources",
        "transitions",
        "refreshes",
        last_resource="last",
        automated=pl.col("person").is_in(bots(visits, sessions).implode()),
    )
