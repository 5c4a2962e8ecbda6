"""What is kept of a finished run for learning: its graphs and its outcomes, and none of its events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from lakb.mining.learning_graph.graph import Graph, graph_of
from lakb.mining.risk.background import History, with_background
from lakb.mining.risk.examples import Example
from lakb.mining.risk.outcome_targets import enrolment_history, outcome_targets
from lakb.mining.risk.standing import graph_with_standing
from lakb.records import Run, rewind
from lakb.settings import Settings

COMPANION_DAYS = 14


@dataclass(frozen=True)
class Archived:
    graphs: Sequence[Graph]
    companion: Graph | None
    """Where there is one graph, another from two weeks on. It is data augmentation for the network."""
    later: Graph | None
    """The students' features halfway from the last day of `graphs` to the run's end."""
    enrolment_history: pl.DataFrame
    outcome_targets: pl.DataFrame


def archived(run: Run, days: Sequence[int], settings: Settings) -> Archived:
    targets = outcome_targets(run)
    # A run that records withdrawals and no passes would teach that everybody leaves.
    if not (days and run.dated) or targets["lost"].all():
        return Archived([], None, None, enrolment_history(run), targets)
    graphs = [graph for day in days if (graph := graph_with_standing(rewind(run, day, settings)))]
    halfway = (max(days) + run.day) // 2
    soon = max(days) + COMPANION_DAYS
    companion = graph_of(rewind(run, soon, settings)) if len(days) == 1 and soon < halfway else None
    later = graph_of(rewind(run, halfway, settings))
    return Archived(
        graphs, companion, later and replace(later, relations={}), enrolment_history(run), targets
    )


def examples_of(
    past: Sequence[Archived], attributes: Sequence[str], others: Sequence[pl.DataFrame] = ()
) -> list[Example]:
    """The graphs of finished runs, each with the background that was known on its own date.

    `others` are the enrolment histories of finished runs that are not learnt from.
    """
    if not past:
        return []
    examples, history = [], History([*(run.enrolment_history for run in past), *others])
    for run in past:
        later = run.later and with_background(run.later, attributes, history)
        for graph in filter(None, [*run.graphs, run.companion]):
            example = Example.of(with_background(graph, attributes, history), run.outcome_targets)
            examples.append(replace(example, later=later, companion=graph is run.companion))
    return examples
