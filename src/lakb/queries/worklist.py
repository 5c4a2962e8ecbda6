"""Each run's worklist as plain data, for pages and reports."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pyoxigraph import NamedNode

from lakb.casework.triples import actions_of
from lakb.casework.worklist import DONE, NUDGE
from lakb.ontology.terms import LAKB
from lakb.queries.casework import casework_graph
from lakb.queries.profile import log_of
from lakb.queries.results import value_of
from lakb.queries.snapshot import Snapshot


@dataclass(frozen=True)
class WorklistCounts:
    to_do: int
    done: int
    waiting: int


class WorklistReader:
    """The worklists of one run or of all, as they stood when this was made."""

    def __init__(self, snapshot: Snapshot, run: str | None = None) -> None:
        self.graph, self.casework = snapshot, casework_graph(snapshot, [run])
        self._places: dict[NamedNode, list[tuple[int, NamedNode]]] = defaultdict(list)
        for enrolment, place in self.casework.links(LAKB.worklistRank):
            self._places[snapshot.one(enrolment, LAKB.inRun)].append((int(place.value), enrolment))

    def listed(self, run: str) -> list[NamedNode]:
        """The enrolments on a run's list, in its order."""
        return [
            enrolment for _, enrolment in sorted(self._places[self.graph.run(run)], key=lambda pair: pair[0])
        ]

    def counts(self, run: str) -> WorklistCounts:
        done = [self.casework.text(enrolment, LAKB.worklistStatus) == DONE for enrolment in self.listed(run)]
        waiting = value_of(self.casework.one(self.graph.run(run), LAKB.waiting))
        return WorklistCounts(done.count(False), done.count(True), waiting or 0)

    def row(self, enrolment: NamedNode) -> dict[str, Any]:
        """A listed student, with their open `actions`, the most urgent first, and their latest `contact`."""
        graph, casework = self.graph, self.casework
        actions = [
            {
                "priority": action.priority,
                "action": graph.label(NamedNode(action.kind)),
                "reason": " ".join(reason.value for reason in graph.objects(action.node, LAKB.reason)),
                "rule": graph.label(graph.one(action.node, LAKB.rule)),
            }
            for action in actions_of(graph, enrolment)
            if action.priority < NUDGE and not casework.one(action.node, LAKB.snoozed)
        ]
        log = log_of(graph, casework, enrolment)
        return {
            "rank": value_of(casework.one(enrolment, LAKB.worklistRank)),
            "student": graph.text(graph.one(enrolment, LAKB.person), LAKB.personId),
            "name": graph.text(enrolment, LAKB.name),
            "risk": value_of(graph.one(enrolment, LAKB.risk)),
            "done": casework.text(enrolment, LAKB.worklistStatus) == DONE,
            "actions": sorted(actions, key=lambda action: tuple(action.values())),
            "contact": log[-1] if log else None,
        }
