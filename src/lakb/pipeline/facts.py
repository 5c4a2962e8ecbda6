"""Turn a build's records and findings into one file of triples, with their provenance."""

import io
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import polars as pl

from lakb.kb import provenance
from lakb.kb.openings import named_resources, with_tracked_resources
from lakb.kb.triples import frame_of, together
from lakb.kb.writer import Writer
from lakb.keys import key_of
from lakb.mining.miner import Context, Miner
from lakb.pipeline.mining import Outcomes, SurveyedInstitution
from lakb.records.findings import Findings, Result, Skipped, Table
from lakb.version import code_version


@dataclass
class FactsFile:
    institution: SurveyedInstitution
    writer: Writer
    miners: Sequence[Miner]
    contexts: Mapping[str, Context]
    keys: set[str] = field(default_factory=set)
    """Everything in the cache that was used."""
    failed_keys: set[str] = field(default_factory=set)
    """Cached findings that could not be written, and so must be mined again."""
    skipped: dict[tuple[str | None, str], Skipped] = field(default_factory=dict)
    """By run and miner: the failures, and the miners whose needs were not met."""
    parts: dict[tuple[str, str], bytes] = field(default_factory=dict)
    """The triples of each run and miner, as Parquet."""

    @cached_property
    def named(self) -> list[str]:
        return named_resources(self.writer.ontology)

    def add(self, outcomes: Outcomes) -> None:
        for (run, miner), outcome in outcomes.items():
            if isinstance(outcome, Skipped):
                self.skipped[run, miner] = outcome
                continue
            try:
                self.parts[run or "", miner] = self._part(run, miner, outcome)
            except (ValueError, pl.exceptions.PolarsError) as error:
                if not miner:
                    raise
                reason = f"Its findings cannot be written as triples: {error}"
                self.skipped[run, miner] = Skipped(reason, failed=True, traceback=traceback.format_exc())
                self.failed_keys.add(outcome)

    def write(self, target: Path, held: Collection[str], carried_over: Sequence[pl.LazyFrame]) -> None:
        """Write the triples of all but the `held` runs, and those that are `carried_over` for them."""
        parts = [part for (run, _), part in sorted(self.parts.items()) if run not in held]
        described = frame_of(self._descriptions(held)).unique(maintain_order=True)
        pl.concat(
            [described.lazy(), *carried_over, *([pl.scan_parquet(parts)] if parts else [])]
        ).sink_parquet(target)

    def _descriptions(self, held: Collection[str]) -> Iterator[tuple]:
        names, catalogue = self.writer.names, self.institution.catalogue
        yield from provenance.describe_build(names, self.institution.as_of, version("lakb"))
        for tally in {t.file: t for run in self.institution.surveyed for t in catalogue.files(run)}.values():
            yield from provenance.describe_source(names, tally.file, tally.digest, tally.format, tally.read)
        for miner in self.miners:
            options = self.contexts[miner.name].options.model_dump(mode="json")
            yield from provenance.describe_miner(names, miner.name, miner.summary, options)
        for (run, name), skipped in self.skipped.items():
            if run not in held:
                yield from provenance.describe_mining(names, run, name, (), (), skipped)

    def _part(self, run: str | None, miner: str, result_key: str) -> bytes:
        """The triples of one miner's result for a run or, with no miner, of the run's records."""
        cache, sources = self.institution.cache, self._sources(run, miner) if miner else []
        self.keys.add(
            key := key_of(
                code_version(), self.writer.fingerprint, run, miner, result_key, sources or self.named
            )
        )

        def compute() -> bytes:
            triples = self._triples(run, miner, sources, cache[result_key])
            triples.write_parquet(buffer := io.BytesIO(), statistics=False)
            return buffer.getvalue()

        return cache.remember(key, compute)

    def _sources(self, run: str | None, miner: str) -> list[str]:
        """The digests of the files behind a result. A miner across runs may have learnt from any run's."""
        across = next(known.mine_across for known in self.miners if known.name == miner)
        runs = self.institution.surveyed if across or run is None else [run]
        return sorted({tally.digest for run in runs for tally in self.institution.catalogue.files(run)})

    def _triples(self, run: str | None, miner: str, sources: list[str], result: Result) -> pl.DataFrame:
        names = self.writer.names
        generator = provenance.mining_node(names, run, miner) if miner else None
        tables: Sequence[Table] = result.tables if isinstance(result, Findings) else ()
        if not miner:
            tables = with_tracked_resources(tables, self.named)
        frames = [self.writer.triples(table, run, generator) for table in tables]
        if miner:
            options = list(type(self.contexts[miner].options).model_fields)
            frames.append(frame_of(provenance.describe_mining(names, run, miner, options, sources, result)))
        return together(frames)
