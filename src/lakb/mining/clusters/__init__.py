"""Fuzzy c-means groups of students who use a course alike, each with a short description."""

from dataclasses import dataclass
from functools import partial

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
from lakb.mining.habits.conditions import all_hold, condition_table, conjunction
from lakb.mining.habits.levels import levels
from lakb.mining.habits.space import active, points, require, varied
from lakb.mining.habits.strata import Stratum, mine_strata
from lakb.mining.habits.tallies import normalised
from lakb.mining.miner import EVENTS, Context, Miner
from lakb.mining.weeks import WHOLE_WEEK
from lakb.records import Run
from lakb.records.findings import Findings, Table
from lakb.settings.section import Section

SECOND_MEMBERSHIP = 0.25
"""The least membership in a second cluster that is recorded."""
CLEAR_MEMBERSHIP = 0.8
"""The least membership of a student who is typical of their cluster."""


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
    described: np.ndarray
    """Whether each student fits the description of their own cluster, and that fits most of its members."""


def mine(run: Run, context: Context) -> Findings:
    everyone = activity_table(context)
    require(everyone, 2 * max(context.settings.minimum_group, 2), 2)
    students, activities = active(everyone), varied(everyone)
    clustering = _cluster(
        "cluster", points(students, activities), [_levels_and_results(everyone, activities)], context
    )

    shares, validity = clustering.partition.memberships, clustering.partition.validity
    members = _members(students, clustering)
    measures = {
        "validity": clustering.partition.own_validity,
        "clusters": shares.shape[1],
        "partition_coefficient": partition_coefficient(shares),
        "partition_entropy": partition_entropy(shares),
    } | {f"validity_c{number}": value for number, value in validity.items()}
    weak = "The clusters divide a continuum: they are hardly more distinct than chance would make them."
    return Findings(
        tables=[*clustering.tables, Table("Enrolment", members)],
        measures={name: round(value, 4) for name, value in measures.items()},
        notes=[weak] if measures["validity"] < DISTINCT else [],
        handover={"members": members.select("person", "inCluster")},
    )


def mine_stratum(stratum: Stratum, context: Context) -> list[Table]:
    runs = [_levels_and_results(students, stratum.activities) for students in stratum.students]
    return _cluster(f"{stratum.id}-cluster", stratum.points(), runs, context).tables


def _members(students: pl.DataFrame, clustering: Clustering) -> pl.DataFrame:
    """Each student's cluster, any second one, and whether the cluster's description can be said of them."""
    shares = clustering.partition.memberships
    ranked = np.argsort(-shares, axis=1, kind="stable")[:, :2]
    first, second = np.take_along_axis(shares, ranked, axis=1).T.round(2)
    ids = pl.Series([clustering.ids.get(column) for column in range(shares.shape[1])], dtype=pl.String)
    partly = pl.lit(ids.gather(ranked[:, 1]).is_not_null() & pl.Series(second >= SECOND_MEMBERSHIP))
    distinct = clustering.partition.own_validity >= DISTINCT
    typical = pl.Series(clustering.described & (first >= CLEAR_MEMBERSHIP) & distinct)
    return students.select(
        "person",
        inCluster=ids.gather(ranked[:, 0]),
        membership=first,
        partlyInCluster=pl.when(partly).then(ids.gather(ranked[:, 1])),
        partMembership=pl.when(partly).then(pl.Series(second)),
        typicalOfCluster=pl.when(typical).then(True),
    ).drop_nulls("inCluster")


def _levels_and_results(everyone: pl.DataFrame, activities: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The active students' levels, and their normalised activity and results."""
    kept = everyone["person"].is_in(active(everyone)["person"].implode())
    return (
        levels(everyone).select(activities).filter(kept),
        everyone.select(*map(normalised, activities), "grade", "outcome").filter(kept),
    )


def _cluster(
    name: str, space: np.ndarray, runs: list[tuple[pl.DataFrame, pl.DataFrame]], context: Context
) -> Clustering:
    """Clusters are numbered from the least active to the most."""
    fewest, options = context.settings.minimum_group, context.options
    partition = find_partition(
        space, options.fuzziness, options.most_clusters, max(fewest, 2), context.settings.seed
    )
    nearest = partition.memberships.argmax(axis=1)
    large = np.flatnonzero(np.bincount(nearest) >= fewest).tolist()
    ids = {column: f"{name}-{number}" for number, column in enumerate(large, 1)}
    described = np.zeros(len(space), dtype=bool)
    if not ids:
        return Clustering(partition, ids, [], described)

    table, facts = (pl.concat(frames) for frames in zip(*runs, strict=True))
    descriptions = describe(table, [nearest == column for column in ids], fewest)
    clusters, centres, conditions = [], [], {}
    for number, (column, description) in enumerate(zip(ids, descriptions, strict=True), 1):
        members, node = facts.filter(nearest == column), ids[column]
        row = {"id": node, "clusterNumber": number, "groupSize": len(members)} | _results(members, fewest)
        if description:
            conditions[node] = description.conditions
            row |= conjunction(node, description.conditions)
            row["descriptionPrecision"] = round(description.precision, 3)
            row["descriptionCoverage"] = round(description.coverage, 3)
            if round(description.coverage, 3) > 0.5:
                described |= (nearest == column) & all_hold(description.conditions, table)
        clusters.append(row)
        centres += [
            (
                f"{node}-{activity}",
                node,
                activity,
                round(float(np.mean(members[activity].to_numpy())), 2),
                len(members),
            )
            for activity in table.columns
        ]
    schema = ["id", "ofCluster", "activityClass", "normalisedActivity", "groupSize"]
    tables = [
        Table("BehaviourCluster", pl.DataFrame(clusters)),
        Table("ClusterActivity", pl.DataFrame(centres, schema=schema, orient="row")),
        condition_table(conditions),
    ]
    return Clustering(partition, ids, tables, described)


def _results(members: pl.DataFrame, fewest: int) -> dict[str, object]:
    passed = pl.col("outcome").is_in(["pass", "distinction"])
    return members.select(
        clusterMeanGrade=pl.when(pl.count("grade") >= fewest).then(pl.mean("grade").round(1)),
        clusterPassRate=pl.when(pl.count("outcome") >= fewest).then(passed.mean().round(3)),
    ).row(0, named=True)


MINER = Miner(
    name="clusters",
    summary="Fuzzy c-means behaviour groups, with descriptions",
    mine=mine,
    mine_across=partial(mine_strata, "clusters", mine_stratum),
    options=Options,
    needs=[EVENTS, WHOLE_WEEK],
    after=["habits"],
)
