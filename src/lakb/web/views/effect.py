"""Whether contact helped."""

import math

from lakb.queries.effect import DESIGNS, LIMITS, OUTCOMES, effect_report, how_to_read, interval
from lakb.queries.snapshot import Snapshot
from lakb.web.views.rows import Data, Row, paginate


def effect(snapshot: Snapshot, run: str | None, page: int) -> Data:
    """The estimates for the `run`, or for all runs together with that `page` of each run's uptake."""
    report = effect_report(snapshot, run)
    limits = [
        abs(row[limit]) for row in report.effects if row["estimate"] is not None for limit in ("low", "high")
    ]
    reach = math.ceil(10 * max([0.1, *limits])) / 10
    designs = [
        {
            "title": title,
            "limits": LIMITS[design],
            "effects": [_shown(row, reach) for row in report.effects if row["design"] == design],
        }
        for design, title in DESIGNS.items()
    ]
    return {
        "designs": [design for design in designs if design["effects"]],
        "uptake": report.uptake,
        "runs": paginate([] if run else report.runs, page),
        "notes": report.notes,
        "units": how_to_read(report.effects),
        "reach": round(100 * reach),
    }


def _shown(row: Row, reach: float) -> Row:
    """With its figure as text, and its places from 0 to 100 on an axis that goes from `-reach` to `reach`."""
    figures = {name: row[name] for name in ("estimate", "low", "high") if row[name] is not None}
    return row | {
        "title": OUTCOMES[row["outcome"]],
        "figure": interval(row["estimate"], row["low"], row["high"]),
        "at": {name: round(50 + 50 * value / reach, 1) for name, value in figures.items()},
    }
