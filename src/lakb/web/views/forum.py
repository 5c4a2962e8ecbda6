"""A run's forum network."""

from lakb.queries.snapshot import Snapshot
from lakb.web import charts
from lakb.web.views.rows import Data, Row, query_rows
from lakb.web.views.runs import RunSummary, miner_statuses


def forum(snapshot: Snapshot, run: RunSummary) -> Data:
    """The measures, drawing, central people and communities of the `run`'s forum, if it has one."""
    miner = miner_statuses(snapshot, run.id, "network")["network"]
    if not (forums := query_rows(snapshot, "forums", run=run.id)):
        return {"miner": miner, "forum": None}
    # The layout's libraries are slow to import, and no other page needs them.
    from lakb.web.forum_layout import drawing

    names = {row["student"]: row["name"] for row in query_rows(snapshot, "page-names", run=run.id)}
    people = [
        row | {"name": names.get(row["person"])}
        for row in query_rows(snapshot, "network", run=run.id)
        if row["degree"]
    ]
    communities = query_rows(snapshot, "forum-communities", run=run.id)
    return {
        "miner": miner,
        "forum": forums[0],
        "drawing": drawing(people, query_rows(snapshot, "forum-threads", run=run.id)),
        "legend": _legend(communities),
        "central": sorted(people, key=lambda row: -row["pagerank"]),
        "communities": communities,
    }


def _legend(communities: list[Row]) -> list[tuple[str, str]]:
    """Pairs of a CSS class and a label. Communities beyond the last colour share one entry."""
    entries = [("ink square", "staff")]
    for number in (row["community"] for row in communities):
        if number and number <= charts.COLOURS + 1:
            label = f"community {number}" if number <= charts.COLOURS else "smaller ones"
            entries.append((charts.colour(number), label))
    return entries
