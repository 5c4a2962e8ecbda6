"""Where a run's findings came from: its models and how they were tested, its miners and its source files."""

import math

from pyoxigraph import NamedNode

from lakb.casework.users import Role
from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, Row, first_of_each, grouped, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses

SMALLEST_LEAD = 0.02
SMALLEST_GAP = 0.03
STANDARD_ERRORS = 3
"""A group's predictions count as off only beyond this, since many groups are looked at."""
NOT_ATTRIBUTES = ("everyone", "band", "run", "modality")


def models(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s model cards with their tests, its miners with their quality in words, and its sources."""
    miners = miner_statuses(snapshot, run.id, "risk")
    ran = {name for name, miner in miners.items() if miner.status == "ran"}
    # The query puts a run's own card before the institution's, which has no run.
    applicable = [
        card
        for card in query_rows(snapshot, "page-cards")
        if card["run"] in (run.id, None) and card["miner"] in ran
    ]
    tests = query_rows(snapshot, "model-tests")
    names = {row["measure"]: row for row in query_rows(snapshot, "page-measure-names")}
    measures = grouped(query_rows(snapshot, "measures", run=run.id), "miner")
    cards = sorted(first_of_each(applicable, "miner"), key=lambda card: card["miner"] != "risk")
    return {
        "cards": [card | _details(snapshot, card, tests) for card in cards],
        "risk_miner": miners["risk"],
        "miners": [
            (miner, _in_words(measures.get(name, []), names))
            for name, miner in miners.items()
            if miner.status
        ],
        "sources": query_rows(snapshot, "sources", run=run.id),
    }


def _details(snapshot: Snapshot, card: Row, all_tests: list[Row]) -> Data:
    node = NamedNode(card["card"])
    rows = (row for row in all_tests if (row["miner"], row["run"]) == (card["miner"], card["run"]))
    tests = grouped(rows, "by")
    overall = tests.get("everyone", [None])[0]
    groups = [row for by in tests if by not in NOT_ATTRIBUTES for row in tests[by]]
    return {
        # Anyone else would count only the runs that they may see.
        "runs": len(snapshot.objects(node, LAKB.trainedOn)) if snapshot.allows(Role.ANALYST) else None,
        "attributes": sorted(name.value for name in snapshot.objects(node, LAKB.usesAttribute)),
        "overall": overall,
        "beside_clicks": overall and _beside_clicks(overall),
        "bands": tests.get("band", []),
        "by_modality": tests.get("modality", []),
        "by_run": tests.get("run", []),
        "by_attribute": groups,
        "off": sorted(
            (row for row in groups if overall and _is_off(row, overall)), key=lambda row: -abs(_gap(row))
        ),
    }


def _beside_clicks(test: Row) -> Row | None:
    """Which of the model and a sort by clicks was `ahead`, if either, and whether the lead is `sure`."""
    if test["clicks_auc"] is None:
        return None
    lead = test["class_auc"] - test["clicks_auc"]
    # An AUC's standard error is at most that of a share among the rarer kind of case.
    rarer = max(test["students"] * min(test["observed"], 1 - test["observed"]), 1)
    middle = (test["class_auc"] + test["clicks_auc"]) / 2
    return {
        "ahead": None if abs(lead) < SMALLEST_LEAD else "model" if lead > 0 else "sort by clicks",
        "sure": abs(lead) > 2 * math.sqrt(middle * (1 - middle) / rarer),
    }


def _gap(test: Row) -> float:
    return test["observed"] - test["predicted"]


def _is_off(group: Row, overall: Row) -> bool:
    """Whether the model is wrong about a group, by more than chance and by more than it is about everyone."""
    error = math.sqrt(group["predicted"] * (1 - group["predicted"]) / group["students"])
    return min(abs(_gap(group)), abs(_gap(group) - _gap(overall))) > max(
        SMALLEST_GAP, STANDARD_ERRORS * error
    )


def _in_words(measures: list[Row], names: dict[str, Row]) -> list[Row]:
    """The measures that the ontology explains. If it explains none, as of a third party's miner, all by their codes."""
    explained = [row | names[row["measure"]] for row in measures if row["measure"] in names]
    return explained or [row | {"label": row["measure"], "definition": ""} for row in measures]
