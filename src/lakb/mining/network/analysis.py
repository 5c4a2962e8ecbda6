"""From posts to findings, after Tsoni, Panagiotakopoulos and Verykios (2021)."""

import numpy as np
import polars as pl
from scipy import sparse

from lakb.mining.communities import communities
from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.network.adjacency import Adjacency
from lakb.mining.network.influence import eigenvector, pagerank
from lakb.mining.network.paths import Paths, shortest_paths
from lakb.mining.network.views import forum_events
from lakb.mining.standing import STAYING
from lakb.mining.weeks import whole_weeks
from lakb.records import Run
from lakb.records.findings import Findings, Table
from lakb.records.ties import Forum, contributions
from lakb.text import counted

DECIMALS = 10
ROWS_AT_ONCE = 256


def analyse(run: Run, context: Context) -> Findings:
    options = context.options
    posted = contributions(run.posts)
    if posted.is_empty():
        raise UnsupportedError(
            f"The forum has {counted(len(run.posts), 'post')} and no answers: no two people posted in "
            "the same thread. Answer the posts or, if they do have replies, add those to the records."
        )
    forum = Forum.of(posted)
    _refuse_if_too_large(forum, options.most_ties)

    ties = forum.ties()
    centralities, paths = _centralities(forum, ties, context)
    community, [modularity] = communities(ties.sign(), np.zeros(len(forum.people), dtype=int))
    tied = centralities.with_columns(community=community)

    views = forum_events(run, context).group_by("person").agg(forumViews=pl.sum("count").cast(pl.Int64))
    everyone = _everyone(run, tied, views)
    whole = _whole_network(tied, paths) | {"modularity": float(modularity), "viewsLogged": len(views) > 0}
    whole |= _who_takes_part(everyone, options.tutor_centred)
    notes = []
    if paths.estimated.any():
        notes.append(
            f"Path measures and clustering are estimates from {options.samples:,} sampled people. "
            "Eccentricity and diameter are lower bounds."
        )
    if "communityStyle" not in whole:
        notes.append("No one is listed as staff, so the community is not called tutor-centred or not.")
    return Findings(
        tables=[
            Table("Enrolment", everyone.drop("role", "staying")),
            Table("ForumNetwork", pl.DataFrame([{"id": "forum"} | whole]).with_columns(_rounded(6))),
            Table("CourseRun", pl.DataFrame({"forumNetwork": ["forum"]})),
            Table("ThreadPosters", _posters(posted)),
            *_scores_by_posting(run, context.settings.minimum_group),
        ],
        measures={"modularity": round(float(modularity), 4)},
        notes=notes,
        handover=_for_traits(run, centralities, context),
    )


def _refuse_if_too_large(forum: Forum, most: int) -> None:
    """Count the ties in blocks of people, so that a forum is refused before it fills the memory."""
    if (np.bincount(forum.posts.indices) ** 2).sum() <= 2 * most:
        return
    threads, ends = forum.posts.T.tocsr(), 0
    for first in range(0, len(forum.people), ROWS_AT_ONCE):
        shared = forum.posts[first : first + ROWS_AT_ONCE] @ threads
        ends += shared.nnz - shared.shape[0]
        if ends > 2 * most:
            raise UnsupportedError(
                f"The forum has more than {most:,} ties. Leave out its largest threads, such as "
                "introductions, or raise miners.network.most_ties."
            )


def _for_traits(run: Run, centralities: pl.DataFrame, context: Context) -> dict[str, pl.DataFrame]:
    """Everyone's posts and centralities at the end of the last whole week, unless there was no tie by then."""
    view = whole_weeks(run, context.settings)
    if len(view.posts) < len(run.posts):
        if (posted := contributions(view.posts)).is_empty():
            return {}
        forum = Forum.of(posted)
        centralities, _ = _centralities(forum, forum.ties(), context)
    people = view.enrolments.lazy().select("person").join(_post_counts(view), on="person", how="left")
    return {
        "people": people.join(centralities.lazy(), on="person", how="left")
        .fill_null(0)
        .sort("person")
        .collect()
    }


def _centralities(forum: Forum, ties: sparse.csr_array, context: Context) -> tuple[pl.DataFrame, Paths]:
    """A row for each person with a tie, and the shortest paths on which some of the measures rest."""
    adjacency, options = Adjacency.of(forum.posts), context.options
    paths = shortest_paths(adjacency, options.exact_up_to, options.samples, context.settings.seed)
    leading = eigenvector(adjacency)
    measures = pl.DataFrame(
        {
            "person": forum.people,
            "degree": adjacency.degree.astype(np.int64),
            "closeness": paths.closeness,
            "harmonicCloseness": paths.harmonic,
            "eccentricity": paths.eccentricity,
            "betweenness": paths.betweenness,
            "eigenvector": leading,
            # Where ties have no direction, HITS converges to the leading eigenvector for both of its scores.
            "authority": leading / leading.sum(),
            "hub": leading / leading.sum(),
            "pagerank": pagerank(adjacency),
            "weightedDegree": ties.sum(axis=1).astype(np.int64),
        }
    )
    return measures.with_columns(_rounded(DECIMALS)), paths


def _post_counts(run: Run) -> pl.LazyFrame:
    return run.posts.lazy().group_by("person").agg(forumPosts=pl.len().cast(pl.Int64))


def _everyone(run: Run, tied: pl.DataFrame, views: pl.DataFrame) -> pl.DataFrame:
    """A row for each enrolment. Someone with no tie has degree 0, which stands for all their measures."""
    is_student = pl.col("role") == "student"
    degree = pl.when(is_student).then("degree")
    below = (degree.rank("min") - 1) / is_student.sum()
    return (
        run.enrolments.lazy()
        .select("person", "role", staying=STAYING)
        .join(_post_counts(run), on="person", how="left")
        .join(views.lazy(), on="person", how="left")
        .join(tied.lazy(), on="person", how="left")
        .with_columns(pl.col("degree").fill_null(0))
        .with_columns(degreeRank=pl.when(pl.col("degree") > 0).then(below.round(3)))
        .sort("person")
        .collect()
    )


def _whole_network(tied: pl.DataFrame, paths: Paths) -> dict[str, object]:
    n, ends = len(tied), int(tied["degree"].sum())
    return {
        "groupSize": n,
        "nodeCount": n,
        "edgeCount": ends // 2,
        "density": ends / (n * (n - 1)),
        "meanDegree": ends / n,
        "diameter": int(paths.eccentricity.max()),
        "meanPathLength": float(np.average(paths.distance, weights=paths.reached)),
        "clusteringCoefficient": min(float(paths.clustering.mean()), 1.0),
        "connectedParts": paths.components,
        "communityCount": tied["community"].max(),
        "pathsEstimated": bool(paths.estimated.any()),
    }


def _who_takes_part(everyone: pl.DataFrame, tutor_centred: float) -> dict[str, object]:
    """How many of the students have a tie, and the share of the betweenness that staff hold."""
    staff = everyone["role"] != "student"
    tied = (everyone["degree"] > 0).filter(~staff & everyone["staying"])
    found: dict[str, object] = {"participationRate": tied.mean() or 0.0}
    if staff.any():
        # Where everyone is tied to everyone, no one lies between, and only the weights tell people apart.
        measure = "betweenness" if everyone["betweenness"].sum() else "weightedDegree"
        share = float(everyone[measure].filter(staff).sum()) / float(everyone[measure].sum())
        style = "TutorCentred" if share >= tutor_centred else "Collaborative"
        found |= {"staffShare": share, "communityStyle": style}
    return found


def _scores_by_posting(run: Run, minimum: int) -> list[Table]:
    """On each assessment, the mean score of the students who have posted and of the rest, if both are enough."""
    posters = run.posts["person"].implode()
    if not minimum <= run.students["person"].is_in(posters).sum() <= len(run.students) - minimum:
        return []
    score, posted = pl.col("score"), pl.col("person").is_in(posters)
    means = (
        run.by_students(run.submissions)
        .lazy()
        .select("assessment", posters=pl.when(posted).then(score), others=pl.when(~posted).then(score))
        .group_by(id="assessment")
        .agg(
            posterMean=pl.mean("posters").round(1),
            nonPosterMean=pl.mean("others").round(1),
            smaller=pl.min_horizontal(pl.count("posters"), pl.count("others")),
        )
        .filter(pl.col("smaller") >= minimum)
        .drop("smaller")
        .sort("id")
    )
    return [Table("Assessment", means.collect())]


def _posters(posted: pl.DataFrame) -> pl.DataFrame:
    """Those who posted equally often in a thread share a node, so a contribution costs about one triple."""
    return (
        posted.group_by("thread", "posts", maintain_order=True)
        .agg(poster="person", groupSize=pl.len())
        .select(
            "poster",
            "groupSize",
            id=pl.format("{}-{}", "thread", "posts"),
            threadNumber="thread",
            postsEach="posts",
        )
    )


def _rounded(decimals: int) -> pl.Expr:
    return pl.col(pl.Float64).round(decimals)
