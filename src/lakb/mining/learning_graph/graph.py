"""Build the graph of a run from its records."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import polars as pl

from lakb.mining.learning_graph import materials
from lakb.mining.learning_graph.activity import rhythm
from lakb.mining.learning_graph.coursework import coursework
from lakb.mining.learning_graph.edges import Columns, Groups, Relation, by_student, ranks
from lakb.mining.learning_graph.pages import page_links, page_results, pages_of
from lakb.mining.learning_graph.peers import peers
from lakb.records import Run

SHARED_WITH_NEIGHBOURS = (
    "regularity/days rank",
    "recent/effort fading over 14 rank",
    "volume/clicks rank",
    "coverage/common rank",
    "missed/against cohort",
    "marks/standard",
    "timing/against cohort",
)


@dataclass(frozen=True)
class Graph:
    """The students who were still enrolled in a run on one day, and what they were linked to."""

    run: str
    modality: str | None
    start: date
    day: int
    enrolments: pl.DataFrame
    students: Columns
    """Features, named `topic/detail`. A name with `=` in it marks membership of a category."""
    figures: Columns
    """For each topic, the one plain figure that a reason quotes."""
    relations: dict[str, Relation]
    standing: np.ndarray = field(default_factory=lambda: np.empty(0))
    """A row of ranks in the class for each student. Only `risk.standing` fills it in."""

    @property
    def people(self) -> pl.Series:
        return self.enrolments["person"]

    @classmethod
    def of(
        cls, run: Run, enrolments: pl.DataFrame, features: Columns, figures: Columns, **relations: Relation
    ) -> "Graph":
        circumstances = {
            "run/day": np.log1p(run.day),
            f"run/course={run.course}": 1,
            f"run/quarter={(run.start.month + 2) // 3}": 1,
        }
        features = features | {name: np.full(len(enrolments), value) for name, value in circumstances.items()}
        features = {name: values.astype(np.float32) for name, values in features.items()}
        relations = {kind: _with_neighbours(relation, features) for kind, relation in relations.items()}
        return cls(run.id, run.modality, run.start, run.day, enrolments, features, figures, relations)


def remaining(run: Run) -> pl.DataFrame:
    """The enrolments of the students who have not withdrawn."""
    return run.students.filter(pl.col("withdrawn").is_null())


def graph_of(run: Run) -> Graph | None:
    """The whole graph of the students who have not withdrawn; None if there are none."""
    if (students := remaining(run)).is_empty():
        return None
    people, size = students["person"], len(students)
    events = by_student(run.events, people)
    opened = materials.visits(run, events)

    timing, timing_figures = rhythm(run, events, size)
    use, use_figures, resources = materials.resource_use(run, opened, size)
    talk, talk_figures, threads = materials.forum_use(run, people)
    work, work_figures, assessments = coursework(run, people)
    mix = materials.activity_mix(run, events, opened, size)
    # A run with no log says nothing of activity, which is not the same as students doing nothing.
    activity = ranked(timing | use | mix | peers(opened, work, size)) | timing | use if len(events) else {}
    return Graph.of(
        run,
        students,
        activity | talk | ranked(talk) | work,
        (timing_figures | use_figures if len(events) else {}) | talk_figures | work_figures,
        resource=resources,
        assessment=assessments,
        page=page_links(run, pages_of(run), page_results(run), people),
        thread=threads,
    )


def ranked(features: Columns) -> Columns:
    """Courses differ in how much clicking they ask for, so a place in the cohort transfers better."""
    return {f"{name} rank": ranks(values) for name, values in features.items()}


def _with_neighbours(relation: Relation, students: Columns) -> Relation:
    """The first layer's mean over each node's students. It has no weights, so it is taken once, here."""
    node = Groups(relation.node, relation.size)
    shared = [name for name in SHARED_WITH_NEIGHBOURS if name in students]
    return replace(
        relation, nodes=relation.nodes | {n: node.mean(students[n][relation.student]) for n in shared}
    )
