"""What changed between the last two builds."""

from dataclasses import dataclass
from typing import Any

from pyoxigraph import NamedNode

from lakb.casework.suggestions import Suggestion, last_builds
from lakb.errors import LakbError
from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot

RISK_STEP = 0.1
ACTIVITY_STEP = 2
"""Where there is no risk, recent activity must grow by this factor to count as a recovery."""
COLUMNS = ("run", "student", "change", "risk_before", "risk", "flags")
ORDER = (
    "newly flagged",
    "more flags",
    "risk rose",
    "risk fell",
    "recovered",
    "no longer flagged",
    "not assessed",
    "no longer current",
)


@dataclass(frozen=True)
class Changes:
    since: str
    as_of: str
    rows: list[dict[str, Any]]


def changes(snapshot: Snapshot, run: str | None) -> Changes:
    assert snapshot.casework is not None
    run = None if run is None else snapshot.run_id(run)
    with snapshot.casework.reading() as database:
        builds = last_builds(database, snapshot.manifest["history"])
    if len(builds) < 2:
        raise LakbError(
            "There is no earlier build to compare with. Build again with newer sources or a later date."
        )
    after, before = ({(s.run, s.pseudonym): s for s in build.suggestions} for build in builds)
    lacking = {run for run, _ in builds[1].miners - builds[0].miners}
    rows = []
    for key in before.keys() | after.keys():
        old, new = before.get(key), after.get(key)
        if run in (None, key[0]) and (
            change := _change(old, new, key[0] in lacking, key[0] not in snapshot.runs)
        ):
            student = snapshot.text(NamedNode(snapshot.iris.person(key[1])), LAKB.personId)
            flags = ", ".join(change[1])
            rows += (
                [(key[0], student, change[0], old and old.risk, new and new.risk, flags)] if student else []
            )
    rows.sort(key=lambda row: (row[0], ORDER.index(row[2]), -(row[4] or 0), row[1]))
    return Changes(builds[1].as_of, builds[0].as_of, [dict(zip(COLUMNS, row, strict=True)) for row in rows])


def _change(
    old: Suggestion | None, new: Suggestion | None, lacking: bool, left_out: bool = False
) -> tuple[str, list[str]] | None:
    """What happened, and the flags that it concerns. `lacking`: a miner that ran before did not.

    `left_out`: the build lacks the whole run.
    """
    were = old.rules if old else []
    if new is None and left_out:
        return ("not assessed", were) if were else None
    if new is None:
        # Someone who withdrew has no flags either, and must not pass for recovered.
        return ("no longer current", were) if were else None
    if new.rules and not were:
        return "newly flagged", new.rules
    moved = None if not old or old.risk is None or new.risk is None else round(new.risk - old.risk, 6)
    if old and were and not new.rules:
        if lacking:
            return "not assessed", were
        # A flag also goes when a figure slips just under a threshold, or when classmates fall further behind.
        return "recovered" if _improved(old, new, moved) else "no longer flagged", were
    if added := sorted(set(new.rules) - set(were)):
        return "more flags", added
    if moved is not None and abs(moved) >= RISK_STEP:
        return "risk rose" if moved > 0 else "risk fell", new.rules
    return None


def _improved(old: Suggestion, new: Suggestion, risk_moved: float | None) -> bool:
    if risk_moved is not None:
        return risk_moved <= -RISK_STEP
    return (new.recent_events or 0) >= ACTIVITY_STEP * max(old.recent_events or 0, 1)
