"""Say so when a live run's figures are older than the build's date."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from pyoxigraph import NamedNode

from lakb.ontology.terms import LAKB
from lakb.queries.results import value_of
from lakb.queries.snapshot import Snapshot
from lakb.text import counted

NAMED_RUNS = 5
FRESH_DAYS = 1
"""A nightly build's records end on the day before."""


def stale_since(snapshot: Snapshot, run: NamedNode) -> date | None:
    """The day on which a live run's records end, if that is well before the build's date, or a held run's do."""
    if held := snapshot.one(run, LAKB.heldSince):
        return value_of(held)
    judged_on = value_of(snapshot.one(run, LAKB.judgedOn))
    if snapshot.one(run, LAKB.status) != LAKB.Live or judged_on is None:
        return None
    return (
        judged_on if (date.fromisoformat(snapshot.manifest["as_of"]) - judged_on).days > FRESH_DAYS else None
    )


def stale_warning(snapshot: Snapshot, run: NamedNode) -> str | None:
    if not (day := stale_since(snapshot, run)):
        work = snapshot.text(run, LAKB.workRecordedUntil)
        return (
            work
            and f"No work has been recorded since {work}, though some fell due later. Marks may be out of date."
        )
    if cause := snapshot.text(run, LAKB.heldBecause):
        return f"This run is shown as it stood on {day}. {cause}"
    days = (date.fromisoformat(snapshot.manifest["as_of"]) - day).days
    return f"Students' records end on {day}, {days} days before this build's date. Nothing later is shown."


def stale_notes(snapshot: Snapshot, runs: Iterable[str]) -> list[str]:
    """A sentence for each day on which the records of some of these runs end too early."""
    by_day = defaultdict(list)
    notes = []
    for run in runs:
        if snapshot.one(snapshot.run(run), LAKB.heldSince):
            notes.append(f"{run} is held. {stale_warning(snapshot, snapshot.run(run))}")
        elif day := stale_since(snapshot, snapshot.run(run)):
            by_day[day].append(run)
    for day, stale in sorted(by_day.items()):
        named = ", ".join(stale) if len(stale) <= NAMED_RUNS else counted(len(stale), "run")
        notes.append(f"The records of {named} end on {day}, so that is the day on which students are judged.")
    return notes
