"""From events to pathways, after Sunar, Novak and Mladenić (2020)."""

from datetime import timedelta

import polars as pl

from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.pathways import suggestions, tables
from lakb.mining.pathways.clusters import cluster
from lakb.mining.pathways.sessions import bots, dated_only, summarise, visits_in_sessions
from lakb.mining.standing import STAYING
from lakb.records import Run
from lakb.records.findings import Findings, Table


def analyse(run: Run, context: Context) -> Findings:
    options, minimum, seed = context.options, context.settings.minimum_group, context.settings.seed
    events = run.by_students(run.events)
    untimed = dated_only(events)
    visits = visits_in_sessions(events.filter(~untimed), timedelta(minutes=options.gap_minutes))
    if visits.is_empty():
        raise UnsupportedError("Only staff have events with a time of day. Add the students' activity log.")
    sessions = summarise(visits)
    automated = bots(visits, sessions)
    found = [tables.students(run, sessions, automated, events.filter(untimed)["person"], options.recent_days)]
    notes = [f"Accounts left out because they look automated: {len(automated)}."] if len(automated) else []
    if untimed.any():
        notes.append(f"Events left out of sessions because they have no time of day: {untimed.sum():,}.")

    visits, sessions = (
        rows.filter(~pl.col("person").is_in(automated.implode())) for rows in (visits, sessions)
    )
    if visits.drop_nulls("resource")["person"].n_unique() < minimum:
        notes.append(f"Fewer than {minimum} students opened a resource, so sessions are only counted.")
        return Findings(found, notes=notes)

    sessions, explained = cluster(sessions, options.clusters, options.elbow, minimum, seed)
    for key, known in (
        ("session", sessions.select("session", "cluster")),
        ("resource", run.resources.select("resource", "site")),
    ):
        visits = visits.join(known, on=key, how="left", maintain_order="left")
    found += [
        *tables.graphs(visits, sessions, seed),
        tables.recent_habits(run, sessions, options.recent_days),
        tables.common_transitions(visits, options.transitions, minimum),
        tables.overlaps(visits),
        tables.site_use(visits, minimum),
        tables.endings(visits, sessions, minimum),
        tables.mixes(sessions),
    ]

    opened, successful = suggestions.openings(visits), suggestions.who_did_well(run)
    if opened.filter(pl.col("person").is_in(successful.implode()))["person"].n_unique() < minimum:
        successful = run.students["person"]
        notes.append("Too few students have good marks, so suggestions follow all students' transitions.")
    measures = suggestions.back_test(opened, successful, seed)
    if run.live:
        current = run.students.filter(STAYING)["person"]
        found.append(_next_resources(suggestions.suggest(opened, successful, current)))

    measures |= {"clusters": sessions["cluster"].n_unique()}
    measures |= {f"variance_explained_k{k}": share for k, share in explained.items() if k > 1}
    found = [table for table in found if len(table.rows)]
    return Findings(found, {name: round(value, 4) for name, value in measures.items()}, notes)


def _next_resources(suggested: pl.DataFrame) -> Table:
    resource = pl.col("resource")
    ranked = suggested.group_by("person", maintain_order=True)
    return Table("Enrolment", ranked.agg(nextResource=resource.first(), furtherResource=resource.slice(1)))
