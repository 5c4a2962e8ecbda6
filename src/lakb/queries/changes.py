"""What changed between an earlier build and the current one."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from pyoxigraph import NamedNode

from lakb.casework.history import earlier_build, read_build, runs_lacking_miners
from lakb.casework.suggestions import Suggestion, read_suggestions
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


def changes(snapshot: Snapshot, run: str | None, since: date | str | None = None) -> Changes:
    """What changed in a `run`, or in all, since the build before or, if it is given, `since` a date."""
    try:
        day = date.fromisoformat(str(since).strip()) if since is not None else None
    except ValueError:
        raise LakbError(f"The date {since!r} must be written as YYYY-MM-DD.") from None
    if day and day.isoformat() > snapshot.manifest["as_of"]:
        raise LakbError(f"{day} is after the current build, which is as of {snapshot.manifest['as_of']}.")
    if found := changes_if_any(snapshot, None if run is None else snapshot.run_id(run), day):
        return found
    raise LakbError(
        "There is no earlier build to compare with. Build again with newer sources or a later date."
    )


def changes_if_any(
    snapshot: Snapshot, run: str | None, since: date | None, tutor: str | None = None
) -> Changes | None:
    """As `changes`, perhaps for one `tutor`'s students, but None if there is no build to compare with."""
    assert snapshot.casework is not None
    with snapshot.casework.reading() as database:
        after = _by_student(read_suggestions(database, snapshot.manifest["history"], run))
        current = read_build(database, snapshot.manifest["history"])
        if not (earlier := earlier_build(database, current, since)):
            return None
        before = _by_student(read_suggestions(database, earlier.number, run))
    lacking, rows = runs_lacking_miners(earlier, current), []
    # A student who has changed tutors belongs to the later one.
    for (id_, pseudonym), latest in (before | after).items():
        old, new = before.get((id_, pseudonym)), after.get((id_, pseudonym))
        if tutor in (None, latest.tutor) and (
            change := _change(old, new, id_ in lacking, id_ not in snapshot.runs)
        ):
            student = snapshot.text(NamedNode(snapshot.iris.person(pseudonym)), LAKB.personId)
            flags = ", ".join(change[1])
            rows += [(id_, student, change[0], old and old.risk, new and new.risk, flags)] if student else []
    rows.sort(key=lambda row: (row[0], ORDER.index(row[2]), -(row[4] or 0), row[1]))
    return Changes(earlier.as_of, current.as_of, [dict(zip(COLUMNS, row, strict=True)) for row in rows])


def _by_student(suggestions: list[Suggestion]) -> dict[tuple[str, str], Suggestion]:
    return {(each.run, each.pseudonym): each for each in suggestions}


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
