"""The paper's "views": events in a forum, which show who reads it whether or not they post."""

import polars as pl

from lakb.mining.miner import Context
from lakb.records import Run


def forum_events(run: Run, context: Context) -> pl.DataFrame:
    """The `person`, `day` and `count` of the `run`'s events in forums. The miner must read `activityWord`."""
    known = {word.lower() for name, word in context.knowledge["activityWord"] if name == "Forum"}
    words = [word for word in run.events["activity"].unique().drop_nulls() if word.lower() in known]
    return run.events["person", "day", "count"].filter(
        run.events["activity"].is_in(words) & (run.events["count"] > 0)
    )
