"""The first page: a user's own students across their runs, and how their colleagues' lists stand."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from pyoxigraph import NamedNode

from lakb.caching import once_per_object
from lakb.casework.suggestions import NO_TUTOR
from lakb.casework.users import Role
from lakb.casework.worklist import HAND_OVER, WEEK
from lakb.errors import LakbError
from lakb.kb.names import pseudonym_in
from lakb.ontology.terms import LAKB
from lakb.queries.changes import changes_if_any
from lakb.queries.profile import failed_miners
from lakb.queries.scope import UserSnapshot
from lakb.queries.snapshot import Snapshot
from lakb.queries.worklist import WELCOME_BACK, Caseload, WorklistCounts, WorklistReader, live_caseloads
from lakb.recording import may_undo
from lakb.text import user_name
from lakb.web.links import enrolment_anchor
from lakb.web.views.rows import Data, Page, Row, paginate, weekly_counts
from lakb.web.views.runs import run_summary

RUNS_ON_A_PAGE = 20
MAX_RUNS_WITHOUT_TUTOR = 5
"""Students who have no tutor are on their lead's own list, unless they fill more runs than this."""
CHANGES = {"newly flagged": "new", "recovered": "recovered", "no longer current": "gone"}
"""The page's word for each of the changes that it shows."""


def week(snapshot: Snapshot, run: str | None, tutor: str | None, page: int | None) -> Data:
    """A `page` (None for all) of the reader's own week or, if either is given, that of a `run` or a `tutor`."""
    if run is None and tutor is None:
        own, others = _own_and_others(snapshot)
    else:
        tutor = tutor and user_name(tutor)
        own = [
            each
            for each in live_caseloads(snapshot)
            if run in (None, each.run) and tutor in (None, each.tutor)
        ]
        others = {}
        if not own:
            raise LakbError(
                "No current student is in that caseload. It may belong to a run that has finished."
            )
    data = student_lists(snapshot, own, page)
    last = max(data["page"].last, math.ceil(len(others) / RUNS_ON_A_PAGE))
    number = min(page or 1, last)
    # Only the runs on the page are read, since there may be thousands.
    start = RUNS_ON_A_PAGE * (number - 1)
    rows = [
        {"run": id_, "tutor": name, **vars(theirs.counts)}
        for id_ in list(others)[start : start + RUNS_ON_A_PAGE]
        for name, theirs in WorklistReader(snapshot, id_).weeks_by_tutor(id_).items()
        if name in others[id_]
    ]
    return data | {
        "page": Page(data["page"].rows if number == data["page"].number else [], number, last),
        "caseloads": rows,
        "asked": {"run": run, "tutor": tutor},
    }


def student_lists(snapshot: Snapshot, caseloads: Sequence[Caseload], page: int | None) -> Data:
    """The week of some `caseloads`: a `page` of their worklist (None for all), follow-up, and what has changed."""
    listed: list[tuple[tuple[int, int], WorklistReader, str, str, bool]] = []
    also_done: list[Row] = []
    for_adviser: list[Row] = []
    back: list[Row] = []
    counts = Counter[str]()
    for run, tutor in caseloads:
        reader = WorklistReader(snapshot, run, tutor)
        theirs = reader.week(run)
        counts.update(vars(theirs.counts) | {"with_adviser": theirs.with_adviser})
        to_do = set(theirs.to_do)
        # A contact must not move a row, so the runs are merged by what the build said.
        listed += [(order, reader, run, who, who not in to_do) for who, order in theirs.listed.items()]
        also_done += [_row(reader, run, who, done=True) for who in theirs.done if who not in theirs.listed]
        for_adviser += [_row(reader, run, who, kinds=[HAND_OVER]) for who in theirs.for_adviser]
        back += [_row(reader, run, who, kinds=[WELCOME_BACK]) for who in theirs.back]
    if len(caseloads) > 1:
        listed.sort(key=lambda entry: entry[0])
    shown = paginate(listed, page)
    runs = list(dict.fromkeys(caseload.run for caseload in caseloads))
    with_adviser = counts.pop("with_adviser", 0)
    return {
        "runs": runs,
        "warnings": [text for run in runs for text in _warnings(snapshot, run)],
        "counts": WorklistCounts(**counts),
        "page": replace(shown, rows=[_row(*entry[1:]) for entry in shown.rows]),
        "also_done": also_done,
        "for_adviser": for_adviser,
        "with_adviser": with_adviser,
        "back": [row for row in back if row["needs"]],
        "changes": _changes(snapshot, tuple(caseloads)),
        "can_log": snapshot.casework is not None,
    }


def _row(
    reader: WorklistReader, run: str, pseudonym: str, done: bool = False, kinds: list[str] | None = None
) -> Row:
    row, snapshot = reader.row(run, pseudonym, kinds), reader.graph
    return row | {
        "anchor": enrolment_anchor(run, pseudonym),
        "done": done,
        "weekly": weekly_counts(row["weekly"]),
        "medians": run_summary(snapshot, run).weekly_medians,
        # Older contacts are taken back on the profile, where a slip of the hand is less likely.
        "can_undo": row["contacted_this_week"] and may_undo(snapshot, run, row["contact"]["by"]),
    }


@once_per_object
def _own_and_others(snapshot: Snapshot) -> tuple[list[Caseload], dict[str, set[str | None]]]:
    """The reader's own caseloads, and the tutors of the others that they may see, by run."""
    caseloads = live_caseloads(snapshot)
    names, only_own = set(), set()
    if isinstance(snapshot, UserSnapshot):
        names = {user_name(name) for name in (snapshot.user.name, *snapshot.user.aliases)}
        only_own = set(snapshot.scope.caseloads) if snapshot.scope else set()
    without_tutor = sum(caseload.tutor == NO_TUTOR for caseload in caseloads)
    if not snapshot.allows(Role.ANALYST) and without_tutor <= MAX_RUNS_WITHOUT_TUTOR:
        names.add(NO_TUTOR)
    is_tutor = not snapshot.allows(Role.LEAD)
    tutors_in = Counter(caseload.run for caseload in caseloads)
    own: list[Caseload] = []
    others: dict[str, set[str | None]] = {}
    for run, tutor in caseloads:
        if tutor in names or run in only_own or len(caseloads) == 1 or (is_tutor and tutors_in[run] == 1):
            own.append(Caseload(run, tutor))
        else:
            others.setdefault(run, set()).add(tutor)
    return own, others


@once_per_object
def _warnings(snapshot: Snapshot, run: str) -> list[str]:
    """Why the `run`'s list may be out of date or incomplete."""
    failed = failed_miners(snapshot, snapshot.run(run))
    stale = run_summary(snapshot, run).stale
    return [
        *([stale] if stale else []),
        *(
            f"The {name} miner failed in the last build, so {run}'s list may lack some students."
            for name in failed
        ),
    ]


@once_per_object
def _changes(snapshot: Snapshot, caseloads: tuple[Caseload, ...]) -> Data | None:
    """Who is new, recovered or gone since the build of a week before. None if there is no earlier one."""
    if snapshot.casework is None:
        return None
    since = date.fromisoformat(snapshot.manifest["as_of"]) - timedelta(WEEK)
    found = [each for run, tutor in caseloads if (each := changes_if_any(snapshot, run, since, tutor))]
    if not found:
        return None
    groups: dict[str, list[Row]] = {word: [] for word in CHANGES.values()}
    for row in (row for each in found for row in each.rows if row["change"] in CHANGES):
        enrolment = snapshot.iris.enrolment(row["run"], pseudonym_in(snapshot.person(row["student"]).value))
        groups[CHANGES[row["change"]]].append(row | {"name": snapshot.text(NamedNode(enrolment), LAKB.name)})
    return {"since": found[0].since, "groups": groups}
