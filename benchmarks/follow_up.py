"""Back-test the follow-up rules on OULAD: whom they pick a week after a worklist, and how those students ended.

OULAD records no contacts, so one is logged for everyone on the list, though none was made. This shows whether the
rules tell students apart. It cannot show what contact does.
"""

import argparse
import tempfile
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from actions import outcomes

import lakb
from lakb.recording.resolver import ContactRequest
from lakb.recording.table import record_table

TERM, START = "2014J", date(2014, 10, 1)


def followed_up(oulad: Path, home: Path, runs: list[str], day: int) -> pl.DataFrame:
    """Each student who was listed on that `day`, with the `rule` that fired for them a week later."""
    settings = {"runs": runs, "only": ["standing"], "workers": 1}
    listed_on = START + timedelta(day)
    kb = lakb.build(oulad, home / "kb", as_of=listed_on, **settings)
    listed = pl.DataFrame(kb.rows("worklist")).select("run", "student")
    listed.write_csv(home / "contacts.csv")
    logged, _ = record_table(kb, home / "contacts.csv", ContactRequest("", on=listed_on, result="reached"))
    kb = lakb.build(oulad, home / "kb", as_of=listed_on + timedelta(7), **settings)
    current = pl.DataFrame(kb.rows("ranking")).select("run", "student", current=True)
    fired = pl.DataFrame(kb.rows("follow-up")).select("run", "student", "rule")
    for entry in logged:
        lakb.undo(entry.id, home / "kb")
    both = listed.join(fired, on=["run", "student"], how="left").join(
        current, on=["run", "student"], how="left"
    )
    otherwise = pl.when("current").then(pl.lit("neither")).otherwise(pl.lit("withdrew in that week"))
    return both.with_columns(pl.col("rule").fill_null(otherwise))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("oulad", type=Path, help="the data set's zip file")
    parser.add_argument("--days", type=int, nargs="+", default=[28, 56])
    given = parser.parse_args()
    ended = outcomes(given.oulad, TERM)
    with tempfile.TemporaryDirectory() as scratch:
        for day in given.days:
            students = followed_up(given.oulad, Path(scratch), sorted(ended["run"].unique()), day)
            groups = (
                students.join(ended, on=["run", "student"]).group_by("rule").agg(pl.len(), pl.mean("lost"))
            )
            print(f"\nListed on day {day}{'students':>25}{'failed or withdrew':>20}")
            for rule, count, lost in groups.sort("rule").iter_rows():
                print(f"{rule:32}{count:9,}{lost:20.3f}", flush=True)
