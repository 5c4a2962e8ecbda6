"""The triples of one miner's results, or of the records, for a batch of runs."""

import io
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from lakb.kb.openings import with_tracked_resources
from lakb.kb.provenance import Implementation
from lakb.kb.triples import O, frame_of
from lakb.kb.writer import GENERATOR, Writer
from lakb.pipeline.cache import Cache
from lakb.records.findings import Findings, Result, Skipped


class Item(NamedTuple):
    run: str | None
    """None for the institution."""
    content: str
    """Changes with the records that were mined."""
    key: str
    """The cache's key for the result."""


@dataclass(frozen=True)
class Batch:
    items: Sequence[Item]
    miner: Implementation | None
    """None for the runs' own records."""
    named_resources: list[str]


class Part(NamedTuple):
    triples: bytes
    """Parquet, with the columns run, s, p and o."""
    minings: dict[str | None, str]
    """The IRI of the miner's run, by course run."""
    failures: dict[str | None, Skipped]
    """The runs whose findings could not be written."""


def write_part(cache: Cache, writer: Writer, batch: Batch) -> Part:
    """Write a batch in one pass. If that fails, leave out the runs that are at fault."""
    try:
        return _written(cache, writer, batch)
    except (ValueError, pl.exceptions.PolarsError):
        if batch.miner is None:
            raise
    failures = {}
    for item in batch.items:
        try:
            _written(cache, writer, replace(batch, items=[item]))
        except (ValueError, pl.exceptions.PolarsError) as error:
            reason = f"Its findings cannot be written as triples: {error}"
            failures[item.run] = Skipped(reason, failed=True, traceback=traceback.format_exc())
    rest = replace(batch, items=[item for item in batch.items if item.run not in failures])
    return _written(cache, writer, rest)._replace(failures=failures)


def _written(cache: Cache, writer: Writer, batch: Batch) -> Part:
    results: dict[Item, Result] = {item: cache[item.key] for item in batch.items}
    found = {item.run: result.tables for item, result in results.items() if isinstance(result, Findings)}
    minings: dict[str | None, str] = {}
    if batch.miner is None:
        found = {run: with_tracked_resources(tables, batch.named_resources) for run, tables in found.items()}
    triples = writer.triples(
        ((run, table) for run, tables in found.items() for table in tables), mined=batch.miner is not None
    )
    if batch.miner:
        triples, minings = _with_provenance(triples, batch.miner, results)
    triples.write_parquet(buffer := io.BytesIO(), statistics=False)
    return Part(buffer.getvalue(), minings, {})


def _with_provenance(
    triples: pl.DataFrame, miner: Implementation, results: dict[Item, Result]
) -> tuple[pl.DataFrame, dict[str | None, str]]:
    # What a miner across runs finds in one run can change although that run's records have not.
    checksums = dict(triples.group_by("run").agg(pl.struct("s", "p", "o").hash().sum()).iter_rows())
    minings: dict[str | None, str] = {}
    runs, statements = [], []
    for (run, content, _), result in results.items():
        minings[run] = miner.mining_node(run, content, result, checksums.get(run, 0))
        own = list(miner.describe_mining(minings[run], run, content, result))
        statements += own
        runs += [run] * len(own)
    nodes = {run or "": f"<{iri}>" for run, iri in minings.items()}
    generator = pl.col("run").fill_null("").replace_strict(nodes, default=None, return_dtype=pl.String)
    named = triples.with_columns(o=pl.when(O == GENERATOR).then(generator).otherwise(O))
    described = frame_of(statements).insert_column(0, pl.Series("run", runs, pl.String))
    return pl.concat([named, described]), minings
