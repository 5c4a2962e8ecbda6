"""For a course's designer: what was hard, where students left, what changed, and what goes with passing."""

import re
from collections import Counter
from datetime import date
from statistics import NormalDist, median

from lakb.casework.users import Role
from lakb.queries.pathways import resources_of
from lakb.queries.snapshot import Snapshot
from lakb.web.views.leavers import DEFINITION, NEVER_STARTED, Leavers, leavers_of, week_of
from lakb.web.views.rows import Data, Row, query_rows
from lakb.web.views.runs import RunSummary, run_summary

SIGNIFICANCE = 0.05
"""The chance that any of a table's differences is called real when none is."""
FEWEST_USERS = 3
"""A resource that fewer students opened may be personal, so it is not called new or gone."""
MOST_WEEKS = 104
TERM = re.compile(r"[(\[][^)\]]*\b20\d\d\b[^)\]]*[)\]]|\b20\d\d[/-](20)?\d\d\b")
"""What names the term in a course's name: brackets that hold a year, or an academic year such as 2026/27."""


def design(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s assessments, leavers and resources, beside those of the course's previous run."""
    previous = _previous_run(snapshot, run)
    assessments, leavers = _assessments(snapshot, run), leavers_of(snapshot, run)
    judged = [row for row in assessments if row["judged"]]
    handed_in = [row for row in assessments if row["submitted"] and not row["coming"]]
    return {
        "assessments": assessments,
        "hardest": min(judged, key=lambda row: row["mean"]) if len(judged) > 1 else None,
        "usual_mean": median(row["mean"] for row in judged) if judged else None,
        "least_done": min(handed_in, key=lambda row: row["submitted"]) if len(handed_in) > 1 else None,
        "leavers": _leaving(run, leavers, assessments),
        "previous": previous,
        "changes": previous and _changes(snapshot, run, previous, assessments, leavers),
        "resources": _resources(snapshot, previous if run.live and previous and not previous.live else run),
    }


def _previous_run(snapshot: Snapshot, run: RunSummary) -> RunSummary | None:
    """The latest earlier run of the same course or, failing that, of one whose name differs only in its term."""
    earlier = query_rows(snapshot, "page-earlier-runs", run=run.id)
    name = _without_term(run.course)
    same = [row for row in earlier if row["course"] == run.course]
    alike = [row for row in earlier if name and _without_term(row["course"]) == name]
    visible = (row["earlier"] for row in same or alike if snapshot.allows(Role.LEAD, row["earlier"]))
    return next((run_summary(snapshot, id_) for id_ in visible), None)


def _without_term(course: str) -> str:
    return " ".join(TERM.sub(" ", course).casefold().split())


def _assessments(snapshot: Snapshot, run: RunSummary) -> list[Row]:
    """Each with whether it is `coming` or mostly `unmarked`, and whether it has enough scores to be `judged`."""
    rows = query_rows(snapshot, "page-assessments", run=run.id)
    for row in rows:
        row["coming"] = bool(run.live and row["due"] and run.judged_on and row["due"] >= run.judged_on)
        scored, handed_in = row["scored"] or 0, (row["submitted"] or 0) * (row["owed_by"] or 0)
        row["unmarked"] = run.live and scored < handed_in / 2
        enough = scored >= min(run.minimum_group, run.students / 2)
        row["judged"] = enough and not (row["coming"] or row["unmarked"])
        if not enough:
            row["mean"] = row["passed"] = None
        # Work that nobody has done may never have been recorded, as with an exam on paper.
        row["submitted"] = row["submitted"] or None
    return rows


def _leaving(run: RunSummary, leavers: Leavers, assessments: list[Row]) -> Row:
    counts = Counter(leaver.week for leaver in leavers.students)
    weeks = [
        {
            "week": week,
            "students": counts[week],
            "share": counts[week] / (run.students - sum(counts[earlier] for earlier in range(week))),
            "due": _due_soon(week, assessments, run.start),
        }
        for week in counts
        if week
    ]
    last = min(max([week_of(run.judged_on or run.start, run.start), *filter(None, counts)]), MOST_WEEKS)
    return {
        "total": len(leavers.students),
        "withdrew": sum(leaver.withdrew for leaver in leavers.students),
        "never_started": counts[NEVER_STARTED],
        "undated": counts[None],
        "logged": leavers.logged,
        "by_week": [counts[week] for week in range(1, last + 1)],
        "weeks": sorted(weeks, key=lambda row: (-row["students"], row["week"])),
        "definition": DEFINITION,
    }


def _due_soon(week: int, assessments: list[Row], start: date) -> list[str] | None:
    """The titles of the `assessments` that were due in that `week` of the course or the next."""
    due = (row for row in assessments if row["due"] and week_of(row["due"], start) in (week, week + 1))
    return [row["title"] for row in due] or None


def _changes(
    snapshot: Snapshot, run: RunSummary, previous: RunSummary, assessments: list[Row], leavers: Leavers
) -> Row:
    """The `run` beside the `previous` one. Assessments and resources are matched by their titles."""
    earlier = _assessments(snapshot, previous)
    before, now = _by_title(earlier), _by_title(assessments)
    pairs = [(row, before[title]) for title, row in now.items() if title in before]
    compared = [
        row
        | {"mean_before": old["mean"], "passed_before": old["passed"], "change": row["mean"] - old["mean"]}
        | {"z": _z(row["passed"], row["scored"], old["passed"], old["scored"])}
        for row, old in pairs
        if row["judged"] and old["judged"]
    ]
    return {
        "shares": _shares(run, previous, leavers, leavers_of(snapshot, previous)),
        "assessments": [row | {"real": abs(row["z"]) > _critical_z(len(compared))} for row in compared],
        "largest": max(compared, key=lambda row: abs(row["change"]), default=None),
        "titles": {
            "assessments": _new_and_gone(assessments, earlier, run),
            "resources": _new_and_gone(
                query_rows(snapshot, "page-resources", run=run.id),
                query_rows(snapshot, "page-resources", run=previous.id),
                run,
            ),
        },
    }


def _shares(run: RunSummary, previous: RunSummary, leavers: Leavers, earlier: Leavers) -> list[Row]:
    """The shares of the class that can fairly be compared, each with whether the change is more than chance."""
    pairs = {"passed": (run.passed_share, previous.passed_share)}
    both = ((leavers, run.students), (earlier, previous.students))
    if run.live or previous.live:
        # Whoever is silent in a live run may yet return, so only withdrawals can be compared.
        week = min(week_of(each.judged_on or each.start, each.start) for each in (run, previous)) - 1
        if week > 0 and all(left.withdrawn_by(week) is not None for left, _ in both):
            now, before = ((left.withdrawn_by(week) or 0) / size for left, size in both)
            pairs[f"had withdrawn by the end of week {week}"] = (now, before)
    elif leavers.logged == earlier.logged:
        now, before = (len(left.students) / size for left, size in both)
        pairs["left"] = (now, before)
    return [
        {"what": what, "now": now, "before": before}
        | {"real": abs(_z(now, run.students, before, previous.students)) > _critical_z(len(pairs))}
        for what, (now, before) in pairs.items()
        if now is not None and before is not None and (now or before)
    ]


def _by_title(rows: list[Row]) -> dict[str, Row]:
    """The `rows` whose title no other has."""
    titles = Counter(row["title"] for row in rows)
    return {row["title"]: row for row in rows if titles[row["title"]] == 1}


def _new_and_gone(now: list[Row], before: list[Row], run: RunSummary) -> Row:
    """The titles that only one of two runs has. What a live `run` lacks may be still to come, so it is not gone."""

    def only_in(these: list[Row], those: list[Row]) -> list[str]:
        theirs = {row["title"] for row in those}
        used = (row["title"] for row in these if row.get("users", FEWEST_USERS) >= FEWEST_USERS)
        return [title for title in dict.fromkeys(used) if title not in theirs]

    return {
        "known": bool(now and before),
        "matched": bool({row["title"] for row in now} & {row["title"] for row in before}),
        "new": only_in(now, before),
        "gone": [] if run.live else only_in(before, now),
    }


def _resources(snapshot: Snapshot, run: RunSummary) -> Row:
    """How many of the `run`'s resources were compared, and those whose users did better or worse beyond chance."""
    rows = query_rows(snapshot, "page-resources", run=run.id)
    compared = [row for row in rows if row["z"] is not None]
    names = resources_of(snapshot, run.id) if compared else {}
    notable = [
        row | {"resource": names[row["resource"]]}
        for row in compared
        if abs(row["z"]) > _critical_z(len(compared))
    ]
    return {
        "run": run,
        "opened": any(row["users"] for row in rows),
        "compared": len(compared),
        "notable": sorted(notable, key=lambda row: -abs(row["z"])),
    }


def _z(share: float, size: int, other: float, other_size: int) -> float:
    """The difference between two shares in standard errors: the two-proportion z-test."""
    pooled = (share * size + other * other_size) / (size + other_size)
    variance = pooled * (1 - pooled) * (1 / size + 1 / other_size)
    return (share - other) / variance**0.5 if variance > 0 else 0.0


def _critical_z(comparisons: int) -> float:
    """The z beyond which one of so many `comparisons` is more than chance, by Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - SIGNIFICANCE / comparisons / 2)
