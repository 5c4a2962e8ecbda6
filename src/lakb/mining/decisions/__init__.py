"""C4.5 rules from habits to grade band or outcome: global, by course, by cluster, and for live runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import polars as pl
from pydantic import Field

from lakb.mining.decisions.cases import cases_of, labelled
from lakb.mining.decisions.history import History
from lakb.mining.decisions.learning import RuleSet, fewest_cases, learn
from lakb.mining.decisions.live import LiveRules
from lakb.mining.decisions.tables import changes, covered, group_tables, rule_tables
from lakb.mining.habits import activity_table
from lakb.mining.miner import EVENTS, Context, Institution, Miner, Outline
from lakb.mining.weeks import WHOLE_WEEK, weeks_completed
from lakb.records import Run
from lakb.records.findings import Findings, Result, Skipped, Table
from lakb.settings.section import Section

NO_RESULTS = (
    "Rules are learnt from the final grades or outcomes of finished runs, and there are none. "
    "Add the gradebook of a run that has ended, with its activity log. One that is there counts from its download."
)
TOO_FEW = (
    "It takes {needed} students with a final grade or outcome to learn rules and test them, and finished runs "
    "have {found}. Add the gradebooks and logs of more, of this course or any other."
)
NO_RULES = (
    "No habit{when} went with grades or outcomes that differ, by more than chance, among the students on whom "
    "rules were tested. More finished runs would give the test more students."
)


class Options(Section):
    target: Literal["auto", "grade", "outcome"] = "auto"
    """What rules conclude. `auto` is the grade band where most students have a grade, else the outcome."""
    confidence: float = Field(default=0.25, gt=0, le=0.5)
    """C4.5's confidence level. A lower one prunes more."""
    smallest_share: float = Field(default=0.01, ge=0, le=0.25)
    """The share of the cases that two branches of a test must hold. It is never below `minimum_group`."""
    significance: float = Field(default=0.05, gt=0, le=1)
    """The false discovery rate at which a set's rules must beat chance on the held-out students."""


def mine(run: Run, context: Context) -> Findings:
    """Rules within each cluster of a finished run."""
    cases, tables = cases_of(activity_table(context)), []
    if not run.live and "clusters" in context.earlier and len(cases) > fewest_cases(context):
        members = cases.join(
            context.earlier["clusters"].handover["members"], on="person", maintain_order="left"
        )
        for (cluster,), within in sorted(members.partition_by("inCluster", as_dict=True).items()):
            if rules := _learn([within], context):
                scope = {"ruleScope": "ClusterScope", "appliesInRun": run.id, "ofCluster": cluster}
                tables += [*rule_tables(cluster, rules, scope), covered(cluster, rules, within)]
    return Findings(tables, handover={"cases": cases})


def mine_across(institution: Institution, context: Context) -> dict[str | None, Result]:
    found = {run: own for run in institution.runs if (own := institution.findings("decisions", run.id))}
    finished = {run: own.handover["cases"] for run, own in found.items() if not run.live}
    known = {run: _results_known(cases) for run, cases in finished.items()}
    reason = partial(_why_no_rules, sum(known.values()), fewest_cases(context))

    shared: list[Table] = []
    applying: dict[Outline, list[tuple[str, RuleSet]]] = defaultdict(list)
    for name, scope, runs in _scopes(list(finished)):
        ids = [run.id for run in runs]
        learn_all = partial(_learn, [finished[run] for run in runs], context, with_groups=True)
        if rules := institution.remember(name, ids, learn_all):
            shared += rule_tables(
                name, rules, {"ruleScope": scope, "appliesInRun": ids, "learntFromRun": ids}
            )
            shared += group_tables(name, rules)
            for run in runs:
                applying[run].append((name, rules))

    results: dict[str | None, Result] = {}
    history = History(institution, {run: students for run, students in known.items() if students})
    live = LiveRules(history, partial(_learn, context=context))
    for run, own in found.items():
        if run.live:
            weeks = max(weeks_completed(run.day), 1)
            findings = live.findings(run, weeks, own.handover["cases"])
            results[run.id] = findings or Skipped(reason(f" up to week {weeks} of earlier runs"))
        else:
            results[run.id] = _for_finished(own, applying[run]) or Skipped(reason(""))
    shared += live.shared_tables()
    return results | ({None: Findings(shared)} if shared else {})


def _scopes(finished: list[Outline]) -> list[tuple[str, str, list[Outline]]]:
    """All finished runs, and then each course's if there are several."""
    courses = defaultdict(list)
    for run in finished:
        courses[run.course].append(run)
    by_course = [(f"course-{course}", "CourseScope", runs) for course, runs in sorted(courses.items())]
    return [("global", "GlobalScope", finished), *(by_course if len(courses) > 1 else [])] if finished else []


def _for_finished(own: Findings, applying: list[tuple[str, RuleSet]]) -> Findings | None:
    """Changes and measures come from the narrowest set that applies."""
    if not applying:
        return own if own.tables else None
    cases, (name, narrowest) = own.handover["cases"], applying[-1]
    tables = [covered(*named, cases, across=True) for named in applying]
    tables += [changes(name, narrowest, cases, across=True), *own.tables]
    return replace(own, tables=tables, measures=narrowest.measures)


def _results_known(cases: pl.DataFrame) -> int:
    """How many of the `cases` have a result. A log that shows only who withdrew gives none to learn from."""
    outcomes = cases["outcome"].drop_nulls()
    return max(cases["grade"].count(), len(outcomes) if set(outcomes) != {"withdrawn"} else 0)


def _why_no_rules(found: int, needed: int, when: str) -> str:
    """The reason, where finished runs have results for `found` students."""
    if found >= needed:
        return NO_RULES.format(when=when)
    return TOO_FEW.format(needed=needed, found=found) if found else NO_RESULTS


def _learn(runs: Sequence[pl.DataFrame], context: Context, with_groups: bool = False) -> RuleSet | None:
    if sum(map(len, runs)) < fewest_cases(context):
        return None
    return learn(*labelled(runs, context.options.target), context, with_groups)


MINER = Miner(
    name="decisions",
    summary="C4.5 rules for grade or outcome",
    mine=mine,
    mine_across=mine_across,
    options=Options,
    needs=[EVENTS, WHOLE_WEEK],
    after=["habits", "clusters"],
    weekly=True,
)
