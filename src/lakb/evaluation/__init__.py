"""Back-tests of the predictions on finished runs, beside baselines. See docs/evaluate.md."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from lakb.casework.erasure import Erasures
from lakb.errors import LakbError
from lakb.evaluation import figures, lists, mastery, risk
from lakb.evaluation.figures import Row
from lakb.evaluation.past import Past
from lakb.kb.folder import Folder
from lakb.mining.learning_graph.metrics import NO_EXTRA, has_torch
from lakb.pipeline.build import build_folder
from lakb.pipeline.reading import read_without_building
from lakb.pipeline.request import Request
from lakb.queries import KnowledgeBase
from lakb.sources.files import find_files as find_files

DAYS = (28, 56, 112)
LAST_DAY = 3650
NOT_FORWARD = (
    "Day {}: no run with outcomes had ended by then, so no build had a model of outcomes. The cross-validated "
    "figures only suggest what a later term may get, and that flatters the models: they never meet a new term."
)


@dataclass
class Evaluation:
    """Tables of figures, each a list of rows. A figure that cannot be measured is None."""

    lists: list[Row] = field(default_factory=list)
    trials: list[Row] = field(default_factory=list)
    risk: list[Row] = field(default_factory=list)
    calibration: list[Row] = field(default_factory=list)
    runs: list[Row] = field(default_factory=list)
    modalities: list[Row] = field(default_factory=list)
    groups: list[Row] = field(default_factory=list)
    mastery: list[Row] = field(default_factory=list)
    mastery_runs: list[Row] = field(default_factory=list)
    mastery_modalities: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def checked_days(days: Iterable[int]) -> list[int]:
    listed = list(days) if isinstance(days, Iterable) else []
    if not listed or not all(isinstance(day, Integral) and 0 <= day <= LAST_DAY for day in listed):
        raise LakbError(f"days must be a list of course days from 0 to {LAST_DAY}, and {days!r} is not.")
    return list(map(int, listed))


def checked_date(since: date | str | None) -> date | None:
    try:
        return None if since is None else date.fromisoformat(str(since)[:10])
    except ValueError:
        raise LakbError(f"since must be a date, written as YYYY-MM-DD, and {since!r} is not.") from None


@contextmanager
def reading(folder: Folder, request: Request) -> Iterator[Past]:
    """The request's runs, less anyone whom the knowledge base in `folder` has forgotten."""
    erasures = Erasures.if_any(folder)
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        catalogue = read_without_building(folder, request, Path(scratch))
        yield Past.of(
            catalogue,
            request.as_of,
            partial(_build, replace(request, names_from=folder), erasures, Path(scratch)),
        )


def _build(request: Request, erasures: Erasures, scratch: Path, as_of: date) -> KnowledgeBase:
    """An ordinary build in `scratch`, which has no contacts. It keeps its caches from one date to the next."""
    folder = Folder.at(scratch / "kb")
    if erasures.tokens and not folder.path.exists():
        with folder.writing(create=True):
            folder.write("key", erasures.key.hex())
            Erasures(folder, erasures.tokens).add([])
    # A URL is not fetched again: it has a mirror, or `files_without_building` has fetched it into `scratch`.
    sources = [path if path.exists() else scratch / path.name for path in request.sources]
    earlier = replace(request, sources=sources, urls={}, as_of=as_of, date_asked=as_of.isoformat())
    build_folder(folder, earlier, False, lambda stage: None, accept_changes=True).raise_if_incomplete()
    return KnowledgeBase(folder)


def evaluate(
    past: Past,
    days: Sequence[int] = DAYS,
    since: date | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Evaluation:
    """Back-test the worklist, `risk` and `mastery` on finished runs.

    Args:
        past: The runs, from `reading`.
        days: The course days on which to predict.
        since: Test the runs that started from this date. The default is the latest term.
        progress: Told each stage as it starts.
    """
    found = Evaluation(notes=[] if has_torch() else [NO_EXTRA])
    for day in sorted(set(days)):
        progress(f"day {day}")
        _on_day(found, past, day, since)
    progress("links")
    _add_links(found, past, mastery.link_split(past), protocol="link split", day=None)
    if not (found.lists or found.risk or found.mastery):
        need = "Add a finished run with outcomes or scores, or give a later --as-of."
        raise LakbError("\n".join([f"There is nothing to evaluate. {need}", *found.notes]))
    return found


def _lists(past: Past, day: int, since: date | None) -> list[Row]:
    students = lists.as_built(past, past.tested(day, since), day)
    if students.is_empty():
        return []
    return [
        figures.of_order(students, lists.BUILD, day=day, basis=students["basis"].unique().sort().to_list()),
        *(figures.of_order(students, order, day=day, basis=[]) for order in lists.SORTS),
    ]


def _on_day(found: Evaluation, past: Past, day: int, since: date | None) -> None:
    trials = past.trials(day, since)
    if not trials:
        found.notes.append(
            f"Day {day}: no finished run{' from then' * bool(since)} is that long and has outcomes."
        )
        return
    found.lists += _lists(past, day, since)
    forward = bool(trials[0].trained)
    students = risk.predictions(past, trials, day)
    if students.is_empty():
        found.notes.append(f"Day {day}: there are too few students with outcomes to test a model of risk.")
    else:
        if not forward:
            found.notes.append(NOT_FORWARD.format(day))
        found.trials += [
            {"day": day, "trained_on": t.trained or t.tested, "tested_on": t.tested} for t in trials
        ]
        students = figures.with_contacts(students, past.settings.capacity)
        smallest = past.settings.minimum_group
        found.risk += figures.of_models(
            students, day=day, protocol="forward" if forward else "cross-validated"
        )
        found.calibration += figures.calibration(students, day=day)
        found.runs += figures.by(students, "run", smallest, day=day)
        found.modalities += figures.by(students, "modality", smallest, day=day)
        found.groups += figures.by_attributes(students, smallest, day=day)
    _add_links(found, past, mastery.forward(past, trials, day), protocol="forward", day=day)


def _add_links(found: Evaluation, past: Past, links: pl.DataFrame, **keys: Any) -> None:
    smallest = past.settings.minimum_group
    found.mastery += figures.of_links(links, **keys)
    found.mastery_runs += figures.of_links_by(links, "run", smallest, **keys)
    found.mastery_modalities += figures.of_links_by(links, "modality", smallest, **keys)
