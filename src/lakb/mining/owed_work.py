"""What each student owes, and whether they have handed it in. `standing` and `risk` both go by this."""

import polars as pl

from lakb.records import Run
from lakb.records.owed_work import EXPECTED_SHARE as EXPECTED_SHARE


def owed_work(run: Run) -> pl.DataFrame:
    return run.owed_work
