"""Pages, which group assessments and videos, and what each student scored on them."""

import numpy as np
import polars as pl

from lakb.caching import once_per_object
from lakb.mining.learning_graph.edges import Groups, Relation, by_student, numbers, position, signed_log
from lakb.records import Run

GOOD_SCORE = 70
"""Features count scores from the paper's bar for mastery."""

PAGE = pl.coalesce("page-" + pl.col("page"), "assessment-" + pl.col("assessment")).alias("id")
"""The id of an assessment's page."""


def pages_of(run: Run) -> pl.DataFrame:
    """The run's pages, sorted by `id`. An assessment on no page is a page of its own."""
    assessed = run.assessments.group_by(PAGE).agg(
        pl.max("due", "due_day", "kind"),
        pl.col("weight").sort().sum(),
        title=pl.when(pl.len() == 1)
        .then(pl.coalesce("title", "page", "assessment").first())
        .otherwise(pl.first("page")),
        parts=pl.len(),
    )
    watched = (
        videos_on_pages(run).group_by("id").agg(title=pl.first("page"), kind=pl.lit("video"), parts=pl.len())
    )
    return pl.concat([assessed, watched.join(assessed, on="id", how="anti")], how="diagonal").sort("id")


def page_results(run: Run) -> pl.DataFrame:
    """A row for each `person` and page `id` that they attempted. `score` is null until it is marked."""
    assessed = (
        run.submissions.join(run.assessments.select("assessment", PAGE), on="assessment")
        .group_by("person", "id")
        .agg(pl.mean("score", "first_score", "attempts").round(6), pl.min("day"))
    )
    watched = watching(run).join(run.assessments.select(PAGE), on="id", how="anti")
    return pl.concat([assessed, watched], how="diagonal").sort("person", "id")


@once_per_object
def watching(run: Run) -> pl.DataFrame:
    """For each `person` and page `id`, the first `day` of watching, and as `score` the per cent watched."""
    videos = videos_on_pages(run).select("resource", "id", parts=pl.len().over("id"))
    return (
        run.events.filter(pl.col("progress").is_not_null())
        .group_by("person", "resource")
        .agg(pl.max("progress"), pl.min("day"))
        .join(videos, on="resource")
        .group_by("person", "id")
        .agg(pl.min("day"), score=(100 * pl.col("progress").sort().sum() / pl.first("parts")).round(6))
    )


def page_links(run: Run, pages: pl.DataFrame, results: pl.DataFrame, people: pl.Series) -> Relation:
    """The pages, and an edge for each of these people's `results`."""
    links = by_student(results, people).with_columns(node=position("id", pages["id"]))
    page = Groups(links["node"].to_numpy(), len(pages))
    score, day = numbers(links["score"]), numbers(links["day"])
    mastered = np.where(np.isnan(score), np.nan, score > GOOD_SCORE)
    usual_day, marked = page.median(day), page.total(~np.isnan(score))
    due = numbers(pages["due_day"])
    weight = np.nan_to_num(numbers(pages["weight"])).clip(0)
    nodes = {
        "days away": signed_log(np.where(np.isnan(due), usual_day, due) - run.day),
        "usual day": usual_day / (run.day + 1),
        "weight": weight / (weight.sum() or 1),
        "parts": np.log(numbers(pages["parts"])),
        "attempted": page.count() / len(people),
        "marked": np.log1p(marked),
        "mean": page.mean(score),
        "mastered": np.log((page.total(mastered) + 1) / (marked - page.total(mastered) + 1)),
        **{f"kind={kind}": numbers(pages["kind"] == kind) for kind in ("tutor", "computer", "exam", "video")},
    }
    edges = (
        ~np.isnan(score),
        page.standardised(score),
        (score - GOOD_SCORE) / 20,
        mastered - page.mean(mastered)[page.index],
        (numbers(links["first_score"]) - score) / 20,
        np.log(numbers(links["attempts"])),
        signed_log(day - usual_day[page.index]) / 2,
    )
    return Relation.of(nodes, links["student"].to_numpy(), page.index, *edges)


@once_per_object
def videos_on_pages(run: Run) -> pl.DataFrame:
    """The videos that are on a page, with its `id`."""
    played = run.events.filter(pl.col("progress").is_not_null())["resource"].unique().implode()
    videos = run.resources.filter(pl.col("resource").is_in(played) | pl.col("duration").is_not_null())
    return videos.select("resource", "page", id="page-" + pl.col("page")).drop_nulls("page")
