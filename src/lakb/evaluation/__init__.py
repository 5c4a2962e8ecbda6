"""Back-tests of the predictions on finished runs, beside baselines. See docs/evaluate.md."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from lakb.errors import LakbError
from lakb.evaluation import figures, mastery, risk
from lakb.evaluation.figures import Row
from lakb.evaluation.past import Past
from lakb.kb.erasure import Erasures
from lakb.kb.folder import Folder
from lakb.mining.learning_graph.metrics import NO_EXTRA, has_torch
from lakb.pipeline.request import Request
from lakb.sources import read_sources
from lakb.sources.files import find_files

DAYS = (28, 56, 112)
NOT_FORWARD = (
    "Day {}: no run with outcomes had ended by then, so each third of the students was predicted from the "
    "others. That flatters the models: they never meet a new term."
)


@dataclass
class Evaluation:
    """Tables of figures, each a list of rows. A figure that cannot be measured is None."""

    trials: list[Row] = field(default_factory=list)
    risk: list[Row] = field(default_factory=list)
    calibration: list[Row] = field(default_factory=list)
    runs: list[Row] = field(default_factory=list)
    modalities: list[Row] = field(default_factory=list)
    groups: list[Row] = field(default_factory=list)
    mastery: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@contextmanager
def reading(folder: Folder, request: Request) -> Iterator[Past]:
    """The request's runs, less anyone whom the knowledge base in `folder` has forgotten."""
    erasures = Erasures.if_any(folder)
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        files = find_files(request.sources, Path(scratch))
        catalogue = read_sources(files, request.settings, Path(scratch, "records"), erasures.among)
        yield Past.of(catalogue, request.as_of)


def evaluate(
    past: Past,
    days: Sequence[int] = DAYS,
    since: date | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Evaluation:
    """Predict the finished runs that started from `since` (default: the latest term) on each course day."""
    found = Evaluation(notes=[] if has_torch() else [NO_EXTRA])
    for day in sorted(set(days)):
        progress(f"day {day}")
        _on_day(found, past, day, since)
    progress("links")
    found.mastery += figures.of_links(mastery.link_split(past), protocol="link split", day=None)
    if not (found.risk or found.mastery):
        need = "Add a finished run with outcomes or scores, or give a later --as-of."
        raise LakbError("\n".join([f"There is nothing to evaluate. {need}", *found.notes]))
    return found


def _on_day(found: Evaluation, past: Past, day: int, since: date | None) -> None:
    trials = past.trials(day, since)
    if not trials:
        found.notes.append(
            f"Day {day}: no finished run{' from then' * bool(since)} is that long and has outcomes."
        )
        return
    if not trials[0].trained:
        found.notes.append(NOT_FORWARD.format(day))
    students = risk.predictions(past, trials, day)
    if students.is_empty():
        found.notes.append(f"Day {day}: there are too few students with outcomes to learn risk from.")
    else:
        found.trials += [
            {"day": day, "trained_on": t.trained or t.tested, "tested_on": t.tested} for t in trials
        ]
        students = figures.with_contacts(students, past.settings.capacity)
        smallest = past.settings.minimum_group
        found.risk += figures.of_models(students, day=day)
        found.calibration += figures.calibration(students, day=day)
        found.runs += figures.by(students, "run", smallest, day=day)
        found.modalities += figures.by(students, "modality", smallest, day=day)
        found.groups += figures.by_attributes(students, smallest, day=day)
    found.mastery += figures.of_links(mastery.forward(past, trials, day), protocol="forward", day=day)
