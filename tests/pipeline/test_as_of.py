"""Nothing dated after the as-of date reaches the graph, through any miner."""

import shutil
from dataclasses import replace
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from classroom import graph_of, rebuild

from lakb.demo import generate
from lakb.records import Records

DEMO = generate(students=40, courses=1, future=True)
MIDNIGHT = datetime.combine(DEMO.as_of + timedelta(days=1), time(), ZoneInfo(DEMO.timezone)).astimezone(
    ZoneInfo("UTC")
)
LIVE = DEMO.records.runs.filter(pl.col("end") >= DEMO.as_of)["run"].to_list()


def with_another_future(records, seed):
    """Later rows are dropped or given to other people, and later values are redrawn."""
    rng = np.random.default_rng(seed)
    kept = [0, 0.5, 1][seed % 3]

    def shuffled(rows, when):
        later = rows.filter(pl.col(when) >= MIDNIGHT).sample(fraction=kept, seed=seed)
        rows = pl.concat(
            [rows.filter(pl.col(when) < MIDNIGHT), later.with_columns(pl.col("person").shuffle(seed))]
        )
        return rows.sample(fraction=1, shuffle=True, seed=seed)

    def redrawn(rows, column, condition, values):
        return rows.with_columns(
            pl.when(condition).then(pl.Series(rng.choice(values, len(rows)))).otherwise(column).alias(column)
        )

    people = redrawn(records.enrolments, "outcome", pl.col("run").is_in(LIVE), ["pass", "fail", "withdrawn"])
    people = redrawn(people, "grade", pl.col("run").is_in(LIVE), np.arange(100.0))
    later = pl.lit(DEMO.as_of + timedelta(days=1 + seed)) if seed % 2 else pl.lit(None)
    staying = pl.col("run").is_in(LIVE) & (pl.col("withdrawn") > DEMO.as_of).fill_null(True)
    submissions = shuffled(records.submissions, "submitted")
    return Records(
        runs=records.runs,
        resources=records.resources,
        assessments=records.assessments,
        enrolments=people.with_columns(withdrawn=pl.when(staying).then(later).otherwise("withdrawn")),
        events=shuffled(records.events, "time"),
        posts=shuffled(records.posts, "time"),
        submissions=redrawn(submissions, "score", pl.col("marked") >= MIDNIGHT, np.arange(100.0)),
    )


def findings(home, records):
    replace(DEMO, records=records).write(home / "data")
    return [
        line
        for line in graph_of(rebuild(home / "kb", home / "data", as_of=DEMO.as_of, force=True))
        if "/id/source/" not in line and "/id/build/" not in line
    ]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("original")
    return home, findings(home, DEMO.records)


@pytest.mark.parametrize("seed", range(3))
def test_changing_the_future_and_the_order_of_rows_changes_no_finding(original, seed, tmp_path):
    home, expected = original
    shutil.copytree(home / "kb", tmp_path / "kb")
    assert findings(tmp_path, with_another_future(DEMO.records, seed)) == expected
    assert any("#risk>" in line for line in expected)
