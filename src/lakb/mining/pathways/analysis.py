"""From events to pathways, after Sunar, Novak and Mladenić (2020)."""

from datetime import timedelta

import numpy as np
import polars as pl

from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.pathways import suggestions, tables
from lakb.mining.pathways.clusters import cluster
from lakb.mining.pathways.numbering import Numbering
from lakb.mining.pathways.sessions import bots, dated_only, summarise, visits_in_sessions
from lakb.mining.standing import STAYING
from lakb.records import Run
from lakb.records.findings import Findings, Table


def analyse(run: Run, context: Context) -> Findings:
    options, minimum = context.options, context.settings.minimum_group
    ids = Numbering.of(run)
    events = ids.numbered(run.by_students(run.events.select("person", "time", "resource", "day")))
    untimed = dated_only(events)
    visits = visits_in_sessions(events.filter(~untimed), timedelta(minutes=options.gap_minutes))
    if visits.is_empty():
        raise UnsupportedError("Only staff have events with a time of day. Add the students' activity log.")
    sessions = summarise(visits)
    automated = bots(visits, sessions)
    found = [
        tables.students(run, ids, sessions, automated, events["person"].filter(untimed), options.recent_days)
    ]
    notes = []
    if len(automated):
        notes.append(f"Accounts left out because they look automated: {len(automated)}.")
        human = ~pl.col("person").is_in(automated.implode())
        visits, sessions = visits.filter(human), sessions.filter(human)
    if untimed.any():
        notes.append(f"Events left out of sessions because they have no time of day: {untimed.sum():,}.")

    opened = suggestions.Openings.of(visits)
    if (openers := np.count_nonzero(np.bincount(opened.person))) < minimum:
        notes.append(
            f"The log names a resource for {openers} of the students, and pathways take {minimum} "
            "(the setting minimum_group), so sessions are only counted."
        )
        return Findings(found, notes=notes)

    labels, explained = cluster(sessions, options.clusters, options.elbow, minimum)
    sessions = sessions.with_columns(cluster=labels)
    visits = visits.with_columns(cluster=labels[visits["session"].rle_id().to_numpy()])
    found += [
        tables.recent_habits(run, sessions, options.recent_days),
        *tables.pathways(ids, visits, sessions, options.transitions, minimum, context.settings.seed),
    ]

    successful = ids.person_numbers(suggestions.who_did_well(run)).to_numpy()
    if len(np.intersect1d(successful, opened.person)) < minimum:
        successful = np.arange(len(ids.people))
        notes.append(
            "Too few good marks are on record, so suggestions of what to open next follow all students."
        )
    recommender = suggestions.Recommender(opened, successful)
    measures = suggestions.back_test(recommender, context.settings.seed)
    if run.live:
        found.append(_next_resources(run, ids, recommender))

    measures |= {"clusters": int(labels.max())}
    measures |= {f"variance_explained_k{k}": share for k, share in explained.items() if k > 1}
    found = [table for table in found if len(table.rows)]
    return Findings(found, {name: round(value, 4) for name, value in measures.items()}, notes)


def _next_resources(run: Run, ids: Numbering, recommender: suggestions.Recommender) -> Table:
    """The suggestions for each student who has not withdrawn and has opened something."""
    staying = np.flatnonzero(run.students.select(STAYING).to_series().to_numpy())
    suggested = recommender.suggest(np.intersect1d(staying, recommender.opened.person))
    person, resource = np.divmod(suggested, recommender.width)
    rows = pl.DataFrame({"person": ids.people[person], "resource": ids.resources["resource"][resource]})
    ranked = rows.group_by("person", maintain_order=True).agg(
        nextResource=pl.first("resource"), furtherResource=pl.col("resource").slice(1)
    )
    return Table("Enrolment", ranked)
