"""Dimensions of learning style, found by PCA and ICA and named after Felder and Silverman."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from lakb.mining import clusters
from lakb.mining.clusters.fuzzy import DISTINCT, find_partition
from lakb.mining.habits import activity_table
from lakb.mining.habits.space import active, points, require, varied
from lakb.mining.habits.strata import Stratum, mine_strata
from lakb.mining.habits.tallies import ACTIVITIES, after_weeks, counts_of
from lakb.mining.miner import EVENTS, Context, Miner, UnsupportedError
from lakb.mining.scaling import standardise
from lakb.mining.styles.coherence import coherent_patterns
from lakb.mining.styles.ica import ALGORITHMS, Source, find_sources
from lakb.mining.styles.independence import FEWEST_STUDENTS, independence
from lakb.mining.styles.matching import Match, match_dimensions, patterns
from lakb.mining.weeks import WHOLE_WEEK, weeks_completed
from lakb.records import Run
from lakb.records.findings import Findings, Table
from lakb.settings.section import Section

FEWEST_ACTIVITIES = 3
FEWEST_CLICKS = 30
"""The mix of fewer clicks than this is mostly chance, so their student leans to no pole."""
GROUP_LEANS = 0.5
"""A group leans to a pole if its centre is this many standard deviations from the mean."""
NONE_FOUND = (
    "Students differ in how much they do, but no mix of activities that resembles a style stands out from chance. "
    "Styles show best in a class of hundreds that has several kinds of activity to choose from."
)
TOO_NEW = (
    "A mix of activities resembles a style, but it did not a week earlier. It is shown if it lasts a week."
)


class Options(Section):
    algorithm: Literal["nonparametric", "fastica", "infomax"] = "nonparametric"
    """ICA from kernel density estimates, FastICA, or extended Infomax."""
    components: int = Field(default=5, ge=2, le=10)
    """The most principal components that go into ICA."""
    stability: float = Field(default=0.8, ge=0, le=1)
    """The correlation that a source needs with its counterparts in resamples, and a week earlier."""
    leaning: float = Field(default=1, gt=0)
    """How many standard deviations from the run's mean a score must be for a student to lean to a pole."""


def mine(run: Run, context: Context) -> Findings:
    everyone = activity_table(context)
    require(everyone, max(FEWEST_STUDENTS, context.settings.minimum_group), FEWEST_ACTIVITIES)
    students, activities = active(everyone), varied(everyone)
    space = points(students, activities)
    independent = independence(space, activities, [students], partial(_ica, context))
    matches, reason = find_dimensions(space, activities, context), NONE_FOUND
    if matches and run.live and run.dated:
        matches = _also_found_a_week_earlier(matches, students, weeks_completed(run.day + 1), context)
        reason = TOO_NEW

    tables = [Table("CourseRun", pl.DataFrame([independent]))] if independent else []
    measures: dict[str, float] = {"dimensions": len(matches)}
    if not matches:
        return Findings(tables, measures, [reason])
    groups, group_of = _groups("style-group", matches, context)
    tables += [*_sources("source", matches, activities, _amounts([students])), *groups]
    tables.append(Table("Enrolment", _scores(students, matches, context).with_columns(inStyleGroup=group_of)))
    for name, match in matches.items():
        measures[f"stability_{_word(name)}"] = round(match.source.stability, 3)
    return Findings(tables, measures)


def mine_stratum(stratum: Stratum, context: Context) -> list[Table]:
    if len(stratum.activities) < FEWEST_ACTIVITIES or len(stratum.points) < FEWEST_STUDENTS:
        return []
    runs = [active(students) for students in stratum.students]
    independent = independence(stratum.points, stratum.activities, runs, partial(_ica, context))
    matches = find_dimensions(stratum.points, stratum.activities, context)
    tables = _sources(stratum.id, matches, stratum.activities, _amounts(runs))
    tables += _groups(stratum.id, matches, context)[0]
    if independent:
        tables.append(Table("Stratum", pl.DataFrame([{"id": stratum.id, **independent}])))
    return tables


def find_dimensions(space: np.ndarray, activities: list[str], context: Context) -> dict[str, Match]:
    """The dimensions of style in the standardised activity `space`, whose columns are `activities`."""
    table = _dimension_table(context)
    if not (coherent := coherent_patterns(space, patterns(activities, table))):
        return {}

    def match(sources: list[Source]) -> dict[str, Match]:
        found = match_dimensions(sources, activities, table)
        return {name: found[name] for name in found if name in coherent}

    return match(_ica(context, space, context.options.components, lambda source: match([source])))


def _ica(context: Context, space: np.ndarray, most: int, useful: Callable[[Source], object]) -> list[Source]:
    algorithm = ALGORITHMS[context.options.algorithm]
    return find_sources(space, most, algorithm, context.options.stability, context.settings.seed, useful)


def _amounts(runs: list[pl.DataFrame]) -> np.ndarray:
    """Each student's total count, standardised run by run."""
    return np.concatenate([standardise(counts_of(run, list(ACTIVITIES)).sum(axis=1)) for run in runs])


def _also_found_a_week_earlier(
    matches: dict[str, Match], students: pl.DataFrame, weeks: int, context: Context
) -> dict[str, Match]:
    """The dimensions that were there a week earlier, with like scores. In a small class, others come and go."""
    everyone = after_weeks(activity_table(context), context.earlier["habits"].handover["weekly"], weeks - 1)
    try:
        require(everyone, FEWEST_STUDENTS, FEWEST_ACTIVITIES)
    except UnsupportedError:
        return {}
    earlier, activities = active(everyone), varied(everyone)
    before = find_dimensions(points(earlier, activities), activities, context)
    _, now_rows, earlier_rows = np.intersect1d(students["person"], earlier["person"], return_indices=True)

    def correlation(name: str) -> float:
        scores = matches[name].source.scores[now_rows], before[name].source.scores[earlier_rows]
        return float(np.corrcoef(*scores)[0, 1])

    return {
        name: match
        for name, match in matches.items()
        if name in before and correlation(name) >= context.options.stability
    }


def _scores(students: pl.DataFrame, matches: dict[str, Match], context: Context) -> pl.DataFrame:
    """Each student's scores, and the poles that both their score and their own mix of activities point to.

    A source can also carry some of the amount of activity, so a score alone does not show the mix.
    """
    properties = dict(context.knowledge["scoreProperty"])
    scores = {name: match.source.scores.round(2) for name, match in matches.items()}
    total = pl.sum_horizontal(*ACTIVITIES)
    supported = {}
    for name, score in scores.items():
        share = pl.sum_horizontal(*(_dimension_table(context)[name] & set(ACTIVITIES))) / total
        agrees = (pl.lit(pl.Series(score)) * (share - share.median()) > 0) & (total >= FEWEST_CLICKS)
        supported[name] = np.where(students.select(agrees).to_series(), score, 0)
    return students.select(
        "person",
        **{properties[name]: values for name, values in scores.items()},
        leansTo=_poles(supported, context.options.leaning, context),
    )


def _dimension_table(context: Context) -> dict[str, set[str]]:
    """The activity classes in which each dimension shows."""
    pairs = context.knowledge["shownBy"]
    return {name: {activity for other, activity in pairs if other == name} for name, _ in pairs}


def _poles(scores: dict[str, np.ndarray], limit: float, context: Context) -> pl.Series:
    """For each row of `scores`, the list of poles toward which it is `limit` or more."""
    high, low = dict(context.knowledge["highPole"]), dict(context.knowledge["lowPole"])
    poles = [
        pl.when(pl.col(name) >= limit)
        .then(pl.lit(high[name]))
        .when(pl.col(name) <= -limit)
        .then(pl.lit(low[name]))
        for name in scores
    ]
    return pl.DataFrame(scores).select(pl.concat_list(poles).list.drop_nulls()).to_series()


def _sources(
    prefix: str, matches: dict[str, Match], activities: list[str], amounts: np.ndarray
) -> list[Table]:
    sources, weights = [], []
    for name, match in matches.items():
        node = f"{prefix}-{_word(name)}"
        sources.append(
            {
                "id": node,
                "styleDimension": name,
                "stability": round(match.source.stability, 3),
                "likeness": round(match.likeness, 3),
                "clicksCorrelation": round(float(np.mean(match.source.scores * amounts)), 3),
                "groupSize": len(match.source.scores),
            }
        )
        weights += [
            {"id": f"{node}-{activity}", "ofSource": node, "activityClass": activity, "mixingWeight": weight}
            for activity, weight in zip(activities, match.source.weights.round(3).tolist(), strict=True)
        ]
    return (
        [Table("StyleSource", pl.DataFrame(sources)), Table("SourceWeight", pl.DataFrame(weights))]
        if matches
        else []
    )


def _groups(prefix: str, matches: dict[str, Match], context: Context) -> tuple[list[Table], pl.Series | None]:
    """Clusters in the space of two or more dimensions, if they are distinct, and each student's."""
    if len(matches) < 2:
        return [], None
    space = np.column_stack([match.source.scores for match in matches.values()])
    fewest, paper = context.settings.minimum_group, clusters.Options()
    most = min(paper.most_clusters, 2 ** len(matches))
    partition = find_partition(space, paper.fuzziness, most, fewest, context.settings.seed)
    if partition.own_validity < DISTINCT:
        return [], None
    nearest = partition.memberships.argmax(axis=1)
    centres = dict(zip(matches, partition.centres.T, strict=True))
    groups = pl.DataFrame(
        {
            "groupSize": np.bincount(nearest, minlength=len(partition.centres)),
            "groupLeansTo": _poles(centres, GROUP_LEANS, context),
        }
    )
    large = pl.col("groupSize") >= fewest
    groups = groups.with_columns(
        id=pl.when(large).then(pl.lit(f"{prefix}-") + large.cum_sum().cast(pl.String))
    )
    return [Table("StyleGroup", groups.drop_nulls("id"))], groups["id"].gather(nearest)


def _word(dimension: str) -> str:
    return dimension.removesuffix("Dimension").lower()


MINER = Miner(
    name="styles",
    summary="PCA and ICA dimensions of learning style",
    mine=mine,
    mine_across=partial(mine_strata, "styles", mine_stratum),
    options=Options,
    needs=[EVENTS, WHOLE_WEEK],
    after=["habits"],
    reads=["shownBy", "scoreProperty", "highPole", "lowPole"],
    weekly=True,
)
