"""The graph of students and pages, and the links in it that are learnt from or predicted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lakb.mining.learning_graph.activity import rhythm
from lakb.mining.learning_graph.edges import Relation, by_student, numbers, position
from lakb.mining.learning_graph.graph import Graph, ranked
from lakb.mining.learning_graph.materials import forum_use
from lakb.mining.learning_graph.pages import page_links, page_results, pages_of, watching
from lakb.records import Run


@dataclass(frozen=True)
class Links:
    """Pairs of a graph's students and pages. No student feature is made from a submission or a score."""

    graph: Graph
    course: str
    pages: pl.DataFrame
    """With the day `when` each is due, or else is usually done."""
    pairs: pl.DataFrame
    """The place of each `student` and `page`, and their `score` once it is known."""

    @classmethod
    def of(cls, run: Run, students: pl.DataFrame) -> "Links":
        """The links that are in the graph: the pages that these students have attempted."""
        people, pages, results = students["person"], pages_of(run), page_results(run)
        events = by_student(run.events, people)
        features = ranked(
            (rhythm(run, events, len(people))[0] if len(events) else {}) | forum_use(run, people)[0]
        )
        attempts = page_links(run, pages, results, people)
        # What was watched on a page of videos alone is that page's own link.
        assessed = pages.filter(pl.col("kind") != "video")
        watched = _placed(watching(run).join(assessed, on="id", how="semi"), people, pages)
        student, page = watched["student"].to_numpy(), watched["page"].to_numpy()
        videos = Relation.of(attempts.nodes, student, page, numbers(watched["score"]) / 100)
        graph = Graph.of(run, students, features, {}, page=attempts, video=videos)
        usual = pages.join(
            results.group_by("id").agg(pl.median("day")), on="id", how="left", maintain_order="left"
        )
        timed = usual.with_columns(when=pl.coalesce("due_day", "day")).drop("day")
        return cls(graph, run.course, timed, _placed(results, people, pages))

    def coming(self, ahead: int) -> "Links":
        """Each student's next pages, in order: those that they have not attempted and are not past due."""
        pages = self.pages.with_columns(page=pl.int_range(pl.len(), dtype=pl.Int32))
        still_open = pages.filter((pl.col("due_day") > self.graph.day).fill_null(True))
        nearest_first = still_open.sort("due_day", "when", "id", nulls_last=True)["page"]
        attempted = self.pairs.filter(pl.col("page").is_in(nearest_first.implode()))
        # A student's next pages lie among the first few, and as many more as they have attempted.
        span = ahead + np.bincount(attempted["student"].to_numpy(), minlength=len(self.graph.people))
        candidates = pl.DataFrame(
            {"place": pl.int_ranges(0, pl.Series(span.clip(0, len(nearest_first))), eager=True)}
        )
        candidates = (
            candidates.with_columns(student=pl.int_range(pl.len(), dtype=pl.Int32))
            .explode("place")
            .drop_nulls()
        )
        pairs = (
            candidates.select("student", page=nearest_first.gather(candidates["place"]))
            .join(attempted, on=["student", "page"], how="anti", maintain_order="left")
            .filter(pl.int_range(pl.len()).over("student") < ahead)
        )
        return replace(self, pairs=pairs.with_columns(score=pl.lit(None, pl.Float64)))

    def scored(self, results: pl.DataFrame) -> "Links":
        """Those of the pairs that have a score in `results`, with that score."""
        scores = _placed(results, self.graph.people, self.pages).drop_nulls("score")
        return replace(
            self, pairs=scores.join(self.pairs, on=["student", "page"], how="semi", maintain_order="left")
        )

    def showing(self, results: pl.DataFrame) -> "Links":
        """The same graph, with the scored ones of `results` as its pairs."""
        return replace(self, pairs=_placed(results, self.graph.people, self.pages).drop_nulls("score"))

    def where(self, kept: np.ndarray) -> "Links":
        return replace(self, pairs=self.pairs.filter(kept))

    @property
    def people(self) -> pl.Series:
        """The student of each pair."""
        return self.graph.people.gather(self.pairs["student"])

    def mastered(self, above: float) -> np.ndarray:
        return numbers(self.pairs["score"] > above)


def tally(links: Sequence[Links], above: float) -> pl.DataFrame:
    """How many scores each `run` has for each `course` and page `title`, and how many of them `mastered`."""
    frames = (
        one.pairs.drop_nulls("score").select(
            "student",
            "score",
            run=pl.lit(one.graph.run),
            course=pl.lit(one.course),
            title=pl.lit(one.pages["title"]).gather(pl.col("page")),
        )
        for one in links
    )
    return (
        pl.concat(frames)
        .group_by("run", "course", "title")
        .agg(scores=pl.len(), mastered=(pl.col("score") > above).sum())
    )


def tally_of(run: Run, above: float) -> pl.DataFrame:
    """As `tally`, for all the scores of a run that is not otherwise learnt from."""
    scores = run.by_students(page_results(run)).drop_nulls("score").join(pages_of(run), on="id")
    counts = scores.group_by("title").agg(scores=pl.len(), mastered=(pl.col("score") > above).sum())
    return counts.select(pl.lit(run.id).alias("run"), pl.lit(run.course).alias("course"), pl.all())


def with_ease(links: Links, tallies: pl.DataFrame) -> Links:
    """Give each page its `ease`: the log odds of mastering it in the course's other runs, else in this one.

    A page with no scores anywhere gets the log odds of the course's pages together, or else of all pages.
    """
    scores, mastered, other = pl.col("scores"), pl.col("mastered"), pl.col("run") != links.graph.run
    log_odds = ((mastered.sum() + 1) / ((scores - mastered).sum() + 1)).log()
    course = tallies.filter(course=links.course)
    found = course.filter(other | ~other.any().over("title")).group_by("title").agg(ease=log_odds)
    usual = (course if len(course) else tallies).select(log_odds).item()
    ease = numbers(
        links.pages.join(found, on="title", how="left", maintain_order="left")["ease"].fill_null(usual)
    )
    pages = links.graph.relations["page"]
    relations = links.graph.relations | {"page": replace(pages, nodes=pages.nodes | {"ease": ease})}
    return replace(links, graph=replace(links.graph, relations=relations))


def _placed(results: pl.DataFrame, people: pl.Series, pages: pl.DataFrame) -> pl.DataFrame:
    placed = by_student(results, people).select("student", "score", page=position("id", pages["id"]))
    return placed.drop_nulls("page").select("student", "page", "score").sort("student", "page")
