"""Fuzzy c-means groups of students who use a course alike, each with a short description."""

from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
import polars as pl
from pydantic import Field

from lakb.mining.clusters.describing import describe
from lakb.mining.clusters.fuzzy import (
    DISTINCT,
    Partition,
    find_partition,
    partition_coefficient,
    partition_entropy,
)
from lakb.mining.habits import activity_table
from lakb.mining.habits.conditions import condition_table
from lakb.mining.habits.levels import levels
from lakb.mining.habits.space import active, is_active, points, require, varied
from lakb.mining.habits.strata import Stratum, mine_strata
from lakb.mining.habits.tallies import counts_of, normalised
from lakb.mining.miner import EVENTS, Context, Miner
from lakb.mining.weeks import WHOLE_WEEK
from lakb.records import Run
from lakb.records.findings import Findings, Table
from lakb.settings.section import Section

SECOND_MEMBERSHIP = 0.25
"""The least membership in a second cluster that is recorded."""


class Options(Section):
    fuzziness: float = Field(default=1.3, ge=1.05, le=4)
    """The exponent of fuzzy c-means. Near 1, each student is wholly in one cluster."""
    most_clusters: int = Field(default=16, ge=2, le=64)
    """The largest number of clusters to try."""


@dataclass(frozen=True)
class Clustering:
    partition: Partition
    ids: dict[int, str]
    """The clusters that are large enough to report, by their column of the memberships."""
    tables: list[Table]


def mine(run: Run, context: Context) -> Findings:
    everyone = activity_table(context)
    require(everyone, 2 * max(context.settings.minimum_group, 2), 2)
    students, activities = active(everyone), varied(everyone)
    clustering = _cluster("cluster", points(students, activities), [everyone], activities, context)

    shares, validity = clustering.partition.memberships, clustering.partition.validity
    members = _members(students, clustering)
    measures = {
        "validity": clustering.partition.own_validity,
        "clusters": shares.shape[1],
        "partition_coefficient": partition_coefficient(shares),
        "partition_entropy": partition_entropy(shares),
    } | {f"validity_c{number}": value for number, value in validity.items()}
    weak = "These clusters shade into one another: they divide a continuum, and are hardly more distinct than chance."
    return Findings(
        tables=[*clustering.tables, Table("Enrolment", members)],
        measures={name: round(value, 4) for name, value in measures.items()},
        notes=[weak] if measures["validity"] < DISTINCT else [],
        handover={"members": members[["person", "inCluster"]]},
    )


def mine_stratum(stratum: Stratum, context: Context) -> list[Table]:
    return _cluster(
        f"{stratum.id}-cluster", stratum.points, stratum.students, stratum.activities, context
    ).tables


def _members(students: pl.DataFrame, clustering: Clustering) -> pl.DataFrame:
    """Each student's cluster, and any second one."""
    shares = clustering.partition.memberships
    ranked = np.argsort(-shares, axis=1, kind="stable")[:, :2]
    first, second = np.take_along_axis(shares, ranked, axis=1).T.round(2)
    ids = pl.Series([clustering.ids.get(column) for column in range(shares.shape[1])], dtype=pl.String)
    reported = np.isin(ranked, list(clustering.ids))
    wholly = np.flatnonzero(~reported[:, 1] | (second < SECOND_MEMBERSHIP))
    columns = {
        "person": students["person"],
        "inCluster": ids.gather(ranked[:, 0]),
        "membership": first,
        "partlyInCluster": ids.gather(ranked[:, 1]).scatter(wholly, None),
        "partMembership": pl.Series(second).scatter(wholly, None),
    }
    return pl.DataFrame(columns)[np.flatnonzero(reported[:, 0])]


def _cluster(
    name: str, space: np.ndarray, runs: list[pl.DataFrame], activities: list[str], context: Context
) -> Clustering:
    """Clusters of the active students in the activity tables `runs`, numbered from the least active."""
    fewest, options = context.settings.minimum_group, context.options
    partition = find_partition(
        space, options.fuzziness, options.most_clusters, max(fewest, 2), context.settings.seed
    )
    nearest = partition.memberships.argmax(axis=1)
    large = np.flatnonzero(np.bincount(nearest) >= fewest).tolist()
    ids = {column: f"{name}-{number}" for number, column in enumerate(large, 1)}
    if not ids:
        return Clustering(partition, ids, [])

    kept = np.flatnonzero(np.concatenate([is_active(students) for students in runs]))
    table = pl.concat(levels(students)[activities] for students in runs)[kept]
    results = pl.concat(students[["grade", "outcome"]] for students in runs)[kept]
    amounts = np.vstack([normalised(counts_of(students, activities)) for students in runs])[kept]
    descriptions = describe(table, [nearest == column for column in ids], fewest)
    clusters, centres, conditions = [], [], {}
    for number, (column, description) in enumerate(zip(ids, descriptions, strict=True), 1):
        members, node = np.flatnonzero(nearest == column), ids[column]
        row = {"id": node, "clusterNumber": number, "groupSize": len(members)}
        row |= _results(results[members], fewest)
        if description:
            conditions[node] = description.conditions
            row |= description.properties(node)
            row["describesMembers"] = bool(
                partition.own_validity >= DISTINCT and round(description.coverage, 3) > 0.5
            )
        clusters.append(row)
        centres += [
            (f"{node}-{activity}", node, activity, mean, len(members))
            for activity, mean in zip(
                activities, amounts[members].mean(axis=0).round(2).tolist(), strict=True
            )
        ]
    schema = ["id", "ofCluster", "activityClass", "normalisedActivity", "groupSize"]
    tables = [
        Table("BehaviourCluster", pl.DataFrame(clusters)),
        Table("ClusterActivity", pl.DataFrame(centres, schema=schema, orient="row")),
        condition_table(conditions),
    ]
    return Clustering(partition, ids, tables)


def _results(members: pl.DataFrame, fewest: int) -> dict[str, object]:
    grades, outcomes = (members[name].drop_nulls().to_list() for name in ("grade", "outcome"))
    passed = [outcome in ("pass", "distinction") for outcome in outcomes]
    # Where a log shows only who withdrew, those few outcomes say nothing of how many passed.
    return {
        "clusterMeanGrade": round(fmean(grades), 1) if len(grades) >= fewest else None,
        "clusterPassRate": round(fmean(passed), 3) if len(passed) >= max(fewest, len(members) / 2) else None,
    }


MINER = Miner(
    name="clusters",
    summary="Fuzzy c-means behaviour groups, with descriptions",
    mine=mine,
    mine_across=partial(mine_strata, "clusters", mine_stratum),
    options=Options,
    needs=[EVENTS, WHOLE_WEEK],
    after=["habits"],
    weekly=True,
)
