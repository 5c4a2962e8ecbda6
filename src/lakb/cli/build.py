"""`lakb build`."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lakb.cli import options
from lakb.cli.output import note, table
from lakb.text import counted

if TYPE_CHECKING:
    from lakb.kb.folder import Folder
    from lakb.pipeline.request import Request

NAMED_RUNS = 3


@click.command("build")
@click.argument("sources", nargs=-1)
@click.option("--as-of", metavar="DATE", help="The last day that counts, or `today`. [default: today]")
@click.option("--run", "runs", multiple=True, help="Only this run, or `all`. May be repeated.")
@click.option(
    "--only",
    metavar="MINER,...",
    multiple=True,
    help="Only these miners and those that they build on, or `all`.",
)
@click.option(
    "--rules",
    multiple=True,
    type=options.PATH,
    help="A file of your own rules, shapes, axioms or queries, or a folder of them.",
)
@options.timezone
@options.start
@click.option(
    "--capacity", type=float, help="Students on a worklist: a share of a run if below 1, else a number."
)
@click.option("--workers", type=int, help="Processes that mine at once. [default: one a core, up to 8]")
@click.option("--scheduler", metavar="ADDRESS", help="Mine the runs on this Dask cluster.")
@click.option(
    "--dry-run", is_flag=True, help="Show whom the rules would match in the last build, and change nothing."
)
@click.option("--force", is_flag=True, help="Ignore the caches.")
@click.option("--accept-changes", is_flag=True, help="Take sources that have shrunk since the last build.")
@options.config
@options.kb
def command(
    sources: tuple[str, ...],
    as_of: str | None,
    only: tuple[str, ...],
    dry_run: bool,
    force: bool,
    accept_changes: bool,
    config: Path | None,
    kb: Path | None,
    **settings: Any,
) -> None:
    """Build or rebuild the knowledge base.

    SOURCES are exports (files, folders or zips) or URLs. With none, the last build's sources, date and settings
    are repeated, apart from the options that you give.
    """
    from lakb.kb.folder import Folder
    from lakb.pipeline.request import request_for

    folder = Folder.at(kb)
    miners = tuple(name.strip() for names in only for name in names.split(",") if name.strip())
    request = request_for(folder, sources, as_of, config, options.given(only=miners, **settings))
    if not dry_run:
        build_and_report(folder, request, force, accept_changes)
        return
    if sources or as_of:
        raise click.UsageError(
            "A dry run uses the last build's findings, so it takes no sources and no date."
        )
    from lakb.project.dry_run import COLUMNS, try_rules

    matches = try_rules(folder, request.settings)
    table(COLUMNS, matches.rows)
    note(*matches.notes, "Nothing was changed.")


def build_and_report(
    folder: Folder, request: Request, force: bool = False, accept_changes: bool = False
) -> None:
    """Build with progress, and close with what ran, what was skipped and why."""
    from lakb.pipeline.build import build_folder
    from lakb.pipeline.executor import collect_less
    from lakb.queries import KnowledgeBase

    collect_less()
    began = time.perf_counter()
    note(*(f"Settings: {file}" for file in request.settings_files))
    built = build_folder(
        folder,
        request,
        force,
        lambda stage: note(f"{time.perf_counter() - began:5.1f} s  {stage}"),
        accept_changes,
    )
    if not built.changed:
        note(f"Nothing has changed: {folder.path} is up to date as of {request.as_of}.")
        note(*(f"Note: {text}" for text in built.notes))
        return
    snapshot = KnowledgeBase(folder).now()
    runs = snapshot.rows("runs")
    live = {run["run"] for run in runs if run["status"] == "live"}
    enrolments = sum(run["students"] for run in runs)
    note(
        f"Built {folder.path} as of {request.as_of} in {time.perf_counter() - began:.1f} s: "
        f"{counted(len(runs), 'run')} ({len(live)} live), {counted(enrolments, 'enrolment')}, "
        f"{counted(snapshot.manifest['triples'], 'triple')}. The graph conforms.",
        *_miners(snapshot.rows("miners"), live),
        *(line for text in built.notes for line in f"Note: {text}".split("\n")),
    )
    built.raise_if_incomplete()


def _miners(rows: list[dict[str, Any]], live: set[str]) -> Iterator[str]:
    """A line for the runs on which each miner ran, and one each for those that it skipped and failed on.

    Of several reasons it gives the commonest among the `live` runs, which are those that someone can act on.
    """
    outcomes: dict[tuple[str, str], dict[str, str]] = {}
    for row in rows:
        outcomes.setdefault((row["miner"], row["status"]), {})[row["run"]] = row["detail"]
    has_more = False
    for (miner, status), reasons in sorted(outcomes.items()):
        if status == "ran":
            yield f"  {miner:13}ran on {counted(len(reasons), 'run')}"
            continue
        of_live = [reason for run, reason in reasons.items() if run in live]
        (reason, _), *_ = Counter(of_live or reasons.values()).most_common(1)
        differ = len(set(reasons.values())) > 1
        named = ", ".join(sorted(reasons)) if len(reasons) <= NAMED_RUNS else counted(len(reasons), "run")
        has_more |= differ
        yield f"  {miner:13}{status} on {named}{', for example' if differ else ''}: {reason}"
    if has_more:
        yield "`lakb query miners` gives each run's reason."
