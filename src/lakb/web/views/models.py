"""Where a run's findings came from: its models, miners and source files."""

from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, first_of_each, grouped, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses


def models(snapshot: Snapshot, run: RunSummary) -> Data:
    """The `run`'s model cards, miners and sources. A miner's measures go on its card, if it has one."""
    miners = miner_statuses(snapshot, run.id, "risk")
    ran = {name for name, miner in miners.items() if miner.status == "ran"}
    measures = grouped(query_rows(snapshot, "measures", run=run.id), "miner")
    # The query puts a run's own card before the institution's, which has no run.
    applicable = [
        card
        for card in query_rows(snapshot, "page-cards")
        if card["run"] in (run.id, None) and card["miner"] in ran
    ]
    cards = [
        card
        | {
            "trained_on": sorted(card["trained_on"].splitlines(), key=str.lower),
            "attributes": sorted(card["attributes"].splitlines(), key=str.lower),
            "measures": measures.get(card["miner"], []),
        }
        for card in first_of_each(applicable, "miner")
    ]
    with_card = {card["miner"] for card in cards}
    return {
        "cards": cards,
        "risk_miner": miners["risk"],
        "miners": [
            (miner, [] if name in with_card else measures.get(name, []))
            for name, miner in miners.items()
            if miner.status
        ],
        "sources": query_rows(snapshot, "sources", run=run.id),
    }
