"""What to open next: what students who did well opened after the resources that this student opened last."""

import numpy as np
import polars as pl

from lakb.mining.standing import PASSED, STAYING
from lakb.records import Run

SUGGESTIONS = 3
WINDOW = 5
"""How many of a student's newest resources are used, and how many openings after a resource count as following it."""
DECAY = 0.7
"""The weight of a resource, relative to one that is a step nearer."""
HALF_LIFE_DAYS = 7
TREND_WEIGHT = 1.0
PRIOR = 1.0
"""Additive smoothing of the transition shares, so that one step by one student decides little."""
MOST_SUCCESSORS = 20
"""The most successors that are kept for a resource."""
LEAST_PEOPLE = 3
TEST_QUANTILES = np.linspace(0.5, 0.95, 10)
TEST_SAMPLE = 1000


def who_did_well(run: Run) -> pl.Series:
    """Students who stayed, and whose grade or mean score passes and is at least the median; or who passed."""
    scores = run.submissions.group_by("person").agg(pl.mean("score").round(6))
    mark = pl.coalesce("grade", "score")
    good_marks = (mark >= mark.median()) & (mark >= run.pass_mark)
    did_well = pl.coalesce(good_marks, PASSED) & PASSED.fill_null(True) & STAYING
    return (
        run.students.select("person", "grade", "outcome", "withdrawn")
        .join(scores, on="person", how="left")
        .filter(did_well)["person"]
    )


def openings(visits: pl.DataFrame) -> pl.DataFrame:
    """Each person's first visit to each resource, in order, with `time` in days."""
    firsts = visits.drop_nulls("resource").unique(["person", "resource"], keep="first", maintain_order=True)
    return firsts.select("person", "resource", "session", time=pl.col("time").dt.epoch("s") / 86_400)


def suggest(opened: pl.DataFrame, successful: pl.Series, people: pl.Series) -> pl.DataFrame:
    """Up to three unopened resources for each student, the best first.

    Args:
        opened: The result of `openings`.
        successful: The students whose paths are followed.
        people: The students to suggest resources to.
    """
    recency = 0.5 ** ((pl.col("time").max() - pl.col("time")) / HALF_LIFE_DAYS)
    examples = opened.with_columns(weight=recency).filter(pl.col("person").is_in(successful.implode()))
    trend = (
        examples.group_by("resource")
        .agg(trend=pl.sum("weight"))
        .join(_widely_opened(opened), on="resource", how="semi")
        .with_columns((pl.col("trend") / pl.sum("trend")).round(9))
    )
    theirs = opened.filter(pl.col("person").is_in(people.implode()))
    steps_back = pl.int_range(pl.len()).reverse().over("person")
    newest = theirs.select("person", after="resource", nearness=DECAY**steps_back).filter(steps_back < WINDOW)
    followed = newest.join(_successors(examples), on="after").select(
        "person", "resource", score=pl.col("nearness") * pl.col("share")
    )
    trending = _top_for_each(trend, "trend", theirs).select("person", "resource", score=0.0)
    scored = (
        pl.concat([followed, trending])
        .group_by("person", "resource")
        .agg(pl.sum("score"))
        .join(trend, on="resource")
        .with_columns((pl.col("score") + TREND_WEIGHT * pl.col("trend")).round(9))
    )
    return _best_unopened(scored, theirs)


def most_popular(opened: pl.DataFrame, people: pl.Series) -> pl.DataFrame:
    """The baseline: the resources that most students have opened, and this one has not."""
    theirs = opened.filter(pl.col("person").is_in(people.implode()))
    return _best_unopened(_top_for_each(_widely_opened(opened), "score", theirs), theirs)


def back_test(opened: pl.DataFrame, successful: pl.Series, seed: int) -> dict[str, float]:
    """Hit rates of `suggest` and `most_popular`: the log is cut at ten times, and the next sessions predicted."""
    cuts = np.unique(np.quantile(opened["time"].to_numpy(), TEST_QUANTILES, method="lower"))
    sessions = opened.group_by("session", maintain_order=True).agg(pl.first("person", "time"))
    trials = hits = popular_hits = 0
    for cut, following in zip(cuts, [*cuts[1:], np.inf], strict=True):
        before = opened.filter(pl.col("time") < cut)
        tested = (
            sessions.filter(pl.col("time").is_between(cut, following, closed="left"))
            .unique("person", keep="first", maintain_order=True)
            .filter(pl.col("person").is_in(before["person"].implode()))
        )
        if tested.is_empty():
            continue
        tested = tested.sample(min(len(tested), TEST_SAMPLE), seed=seed)
        wanted = opened.join(tested, on="session", how="semi")
        trials += len(tested)
        hits += _hits(suggest(before, successful, tested["person"]), wanted)
        popular_hits += _hits(most_popular(before, tested["person"]), wanted)
    if not trials:
        return {}
    return {
        "hit_rate": hits / trials,
        "hit_rate_most_popular": popular_hits / trials,
        "tested_sessions": trials,
    }


def _successors(examples: pl.DataFrame) -> pl.DataFrame:
    """For each resource, the share that each other has of what was opened soon `after` it."""
    pairs = pl.concat(
        examples.lazy()
        .select(
            "resource",
            pl.col("weight") * DECAY**step,
            after=pl.col("resource").shift(step),
            same=pl.col("person") == pl.col("person").shift(step),
        )
        .filter("same")
        for step in range(1, WINDOW + 1)
    )
    return (
        pairs.group_by("after", "resource")
        .agg(pl.sum("weight"))
        .with_columns(share=(pl.col("weight") / (pl.sum("weight").over("after") + PRIOR)).round(9))
        .sort("share", "resource", descending=[True, False])
        .group_by("after")
        .head(MOST_SUCCESSORS)
        .collect()
    )


def _widely_opened(opened: pl.DataFrame) -> pl.DataFrame:
    """Resources that several people opened. Others may be personal, such as a profile or a submitted file."""
    return opened.group_by("resource").agg(score=pl.len()).filter(pl.col("score") >= LEAST_PEOPLE)


def _top_for_each(resources: pl.DataFrame, by: str, theirs: pl.DataFrame) -> pl.DataFrame:
    """For each person, enough of the top resources to leave three that they have not opened."""
    ranked = resources.sort(by, "resource", descending=[True, False]).with_row_index("rank")
    ranks = (
        theirs.group_by("person")
        .len()
        .select("person", rank=pl.int_ranges(pl.col("len") + SUGGESTIONS, dtype=pl.UInt32))
    )
    return ranks.explode("rank").join(ranked, on="rank")


def _best_unopened(scored: pl.DataFrame, theirs: pl.DataFrame) -> pl.DataFrame:
    return (
        scored.join(theirs, on=["person", "resource"], how="anti")
        .sort("person", "score", "resource", descending=[False, True, False])
        .group_by("person", maintain_order=True)
        .head(SUGGESTIONS)
        .select("person", "resource")
    )


def _hits(suggested: pl.DataFrame, wanted: pl.DataFrame) -> int:
    return suggested.join(wanted, on=["person", "resource"], how="semi")["person"].n_unique()
