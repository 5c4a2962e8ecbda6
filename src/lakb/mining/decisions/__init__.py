"""C4.5 rules from habits to grade band or outcome: global, by course, by cluster, and for live runs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Literal

import polars as pl
from pydantic import Field

from lakb.mining.decisions.cases import cases_of, labelled
from lakb.mining.decisions.history import cases_after, comparable, shares_unused, training_runs
from lakb.mining.decisions.learning import FEWEST_CASES, RuleSet, learn
from lakb.mining.decisions.tables import changes, covered, rule_tables
from lakb.mining.habits import activity_table
from lakb.mining.miner import EVENTS, Context, Institution, Miner, Outline
from lakb.mining.weeks import WHOLE_WEEK, weeks_completed
from lakb.records import Run
from lakb.records.findings import Findings, Result, Skipped, Table
from lakb.settings.section import Section

NO_RULES = (
    f"No rule was found that holds on students whom it was not learnt from. It takes {FEWEST_CASES} or more "
    "students, with grades or outcomes that differ, in finished runs"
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
    if not run.live and "clusters" in context.earlier:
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

    shared: list[Table] = []
    applying: dict[Outline, list[tuple[str, RuleSet]]] = defaultdict(list)
    for name, scope, runs in _scopes(list(finished)):
        ids = [run.id for run in runs]
        if rules := institution.remember(
            name, ids, partial(_learn, [finished[run] for run in runs], context)
        ):
            shared += rule_tables(
                name, rules, {"ruleScope": scope, "appliesInRun": ids, "learntFromRun": ids}
            )
            for run in runs:
                applying[run].append((name, rules))

    results: dict[str | None, Result] = {None: Findings(shared)} if shared else {}
    past = cache(partial(cases_after, institution))
    for run, own in found.items():
        if run.live:
            results[run.id] = _for_live(run, own.handover["cases"], finished, past, institution, context)
        else:
            results[run.id] = _for_finished(own, applying[run])
    return results


def _scopes(finished: list[Outline]) -> list[tuple[str, str, list[Outline]]]:
    """All finished runs, and then each course's if there are several."""
    courses = defaultdict(list)
    for run in finished:
        courses[run.course].append(run)
    by_course = [(f"course-{course}", "CourseScope", runs) for course, runs in sorted(courses.items())]
    return [("global", "GlobalScope", finished), *(by_course if len(courses) > 1 else [])] if finished else []


def _for_finished(own: Findings, applying: list[tuple[str, RuleSet]]) -> Result:
    """Changes and measures come from the narrowest set that applies."""
    if not applying:
        return own if own.tables else Skipped(f"{NO_RULES}.")
    cases, (name, narrowest) = own.handover["cases"], applying[-1]
    tables = [covered(*named, cases, across=True) for named in applying]
    tables += [changes(name, narrowest, cases, across=True), *own.tables]
    return replace(own, tables=tables, measures=narrowest.measures)


def _for_live(
    run: Outline,
    cases: pl.DataFrame,
    finished: Mapping[Outline, pl.DataFrame],
    past: Callable[[str, int], pl.DataFrame],
    institution: Institution,
    context: Context,
) -> Result:
    """Rules about whole runs would overstate what early habits show, so a live run gets its own."""
    weeks, unused = max(weeks_completed(run.day), 1), shares_unused(cases)

    def learn_from(runs: list[str]) -> RuleSet | None:
        return _learn([comparable(past(other, weeks), unused) for other in runs], context)

    for runs in training_runs(run, weeks, finished):
        ids = [other.id for other in runs]
        # The label stays the same all week, so the rules are learnt once a week.
        if rules := institution.remember(f"live {weeks} {unused}", ids, partial(learn_from, ids)):
            scope = {"ruleScope": "LiveScope", "appliesInRun": run.id, "afterWeeks": weeks}
            tables = rule_tables("live", rules, scope | {"learntFromRun": ids})
            return Findings(
                [*tables, covered("live", rules, cases), changes("live", rules, cases)], rules.measures
            )
    return Skipped(f"{NO_RULES} with activity like this one's by week {weeks}.")


def _learn(runs: Sequence[pl.DataFrame], context: Context) -> RuleSet | None:
    return learn(*labelled(runs, context.options.target), context)


MINER = Miner(
    name="decisions",
    summary="C4.5 rules for grade or outcome",
    mine=mine,
    mine_across=mine_across,
    options=Options,
    needs=[EVENTS, WHOLE_WEEK],
    after=["habits", "clusters"],
)
