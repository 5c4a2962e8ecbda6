"""Turn a build's records and findings into one file of triples, with their provenance."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.kb import provenance
from lakb.kb.openings import named_resources
from lakb.kb.triples import P, frame_of, scan
from lakb.kb.writer import Writer
from lakb.keys import key_of
from lakb.mining.miner import Context, Miner
from lakb.ontology import Ontology
from lakb.ontology.terms import PROV, RDF, XSD
from lakb.pipeline.institution import Outcomes, SurveyedInstitution
from lakb.pipeline.parts import Batch, Item, Part, write_part
from lakb.records.findings import Skipped
from lakb.version import code_version

RUNS_IN_BATCH = 64
"""At most about this many runs are written, and cached, together."""


def _now() -> str:
    return str(Literal(datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), datatype=XSD.dateTime))


@dataclass
class FactsFile:
    institution: SurveyedInstitution
    ontology: Ontology
    writer: Writer
    miners: Sequence[Miner]
    contexts: Mapping[str, Context]
    inputs: str
    """Changes with all that the build depends on but the contacts, and so names it."""
    last_facts: Path
    """The facts of the build before, if there was one. Work that it already describes keeps its time."""
    keys: set[str] = field(default_factory=set)
    """Everything in the cache that was used."""
    failed_keys: set[str] = field(default_factory=set)
    """Cached findings that could not be written, and so must be mined again."""
    skipped: dict[tuple[str | None, str], Skipped] = field(default_factory=dict)
    """By run and miner: the failures, and the miners whose needs were not met."""
    parts: dict[tuple[str, bool, int], Part] = field(default_factory=dict)
    """By miner and batch."""
    times: dict[str, str] = field(default_factory=dict)
    """When each miner's results came in."""

    def add(self, outcomes: Outcomes) -> None:
        """Take all of one miner's outcomes, or all runs' records."""
        batches: dict[tuple[str, bool, int], list[Item]] = defaultdict(list)
        for (run, miner), outcome in sorted(outcomes.items(), key=lambda pair: pair[0][0] or ""):
            self.times[miner] = self.times.get(miner) or _now()
            if isinstance(outcome, Skipped):
                self.skipped[run, miner] = outcome
            else:
                batches[miner, *self._batch_of(run)].append(Item(run, self._content(run, miner), outcome))
        for place, items in batches.items():
            miner = place[0]
            batch = Batch(items, self._miners.get(miner), [] if miner else self._named_resources)
            part = self.parts[place] = self._part(batch)
            self.skipped |= {(run, miner): failure for run, failure in part.failures.items()}
            self.failed_keys |= {item.key for item in items if item.run in part.failures}

    def write(self, target: Path, held: Collection[str], carried_over: Sequence[pl.LazyFrame]) -> None:
        """Write the triples of all but the `held` runs, and those that are `carried_over` for them."""
        minings = {
            (run, miner): iri
            for (miner, *_), part in self.parts.items()
            for run, iri in part.minings.items()
            if run not in held
        }
        described = [*self._descriptions(held), *self._across_runs(minings)]
        for (run, name), skipped in self.skipped.items():
            if run not in held:
                miner, content = self._miners[name], self._content(run, name)
                minings[run, name] = iri = miner.mining_node(run, content, skipped)
                described += miner.describe_mining(iri, run, content, skipped)
        frames = [frame_of(described).unique(maintain_order=True).lazy(), self._times(minings), *carried_over]
        if self.parts:
            parts = pl.scan_parquet([self.parts[place].triples for place in sorted(self.parts)])
            frames.append(parts.filter(~pl.col("run").is_in(list(held)).fill_null(False)).drop("run"))
        pl.concat(frames).sink_parquet(target)

    @cached_property
    def _contents(self) -> dict[str | None, str]:
        contents: dict[str | None, str] = {
            run: seen.content for run, seen in self.institution.surveyed.items()
        }
        return contents | {None: key_of(contents)}

    @cached_property
    def _miners(self) -> dict[str, provenance.Implementation]:
        software = version("lakb"), code_version()
        options = {name: context.options.model_dump(mode="json") for name, context in self.contexts.items()}
        return {
            miner.name: provenance.Implementation(
                self.writer.names, miner.name, miner.summary, options[miner.name], *software
            )
            for miner in self.miners
        }

    @cached_property
    def _named_resources(self) -> list[str]:
        return named_resources(self.ontology)

    @cached_property
    def _build(self) -> NamedNode:
        return NamedNode(f"{self.writer.names.base}build/{self.writer.names.tag(self.inputs)}")

    @cached_property
    def _weekly(self) -> set[str]:
        return {miner.name for miner in self.miners if miner.weekly}

    def _content(self, run: str | None, miner: str) -> str:
        """The key of the records that a miner saw."""
        if run is not None and miner in self._weekly:
            return self.institution.surveyed[run].weekly_content
        return self._contents[run]

    def _batch_of(self, run: str | None) -> tuple[bool, int]:
        """Finished runs are kept apart from live ones, and stay together until the number of runs doubles."""
        surveyed = self.institution.surveyed
        if run is None:
            return True, -1
        count = 2 ** (len(surveyed) // RUNS_IN_BATCH).bit_length()
        return surveyed[run].outline.live, zlib.crc32(run.encode(errors="replace")) % count

    def _part(self, batch: Batch) -> Part:
        cache = self.institution.cache
        self.keys.add(key := key_of(code_version(), self.writer.fingerprint, batch))
        if cached := cache.get(key):
            return Part(cached[0], cached[1], {})
        part = write_part(cache, self.writer, batch)
        if not part.failures:
            cache.put(key, (part.triples, part.minings))
        return part

    def _descriptions(self, held: Collection[str]) -> Iterator[tuple]:
        names, catalogue = self.writer.names, self.institution.catalogue
        yield from provenance.describe_build(names, self._build, self.institution.as_of, version("lakb"))
        files = {run: catalogue.files(run) for run in self.institution.surveyed}
        for tally in {tally.file: tally for tallies in files.values() for tally in tallies}.values():
            yield from provenance.describe_source(names, tally.file, tally.digest, tally.format, tally.read)
            yield self._build, PROV.used, provenance.source_node(names, tally.digest)
        collection = provenance.records_node(names, None, self._contents[None])
        yield collection, RDF.type, PROV.Collection
        for run, tallies in files.items():
            for content in () if run in held else sorted({self._content(run, m) for m in self._miners}):
                records = provenance.records_node(names, run, content)
                yield from provenance.describe_records(names, records, (tally.digest for tally in tallies))
                yield collection, PROV.hadMember, records
        for miner in self._miners.values():
            yield from miner.describe()

    def _across_runs(self, minings: Mapping[tuple[str | None, str], str]) -> Iterator[tuple]:
        """A miner across runs may have learnt from any run's records."""
        collection = provenance.records_node(self.writer.names, None, self._contents[None])
        across = {miner.name for miner in self.miners if miner.mine_across}
        for (run, miner), iri in minings.items():
            if run is not None and miner in across:
                yield collection, PROV.influenced, NamedNode(iri)

    def _times(self, minings: Mapping[tuple[str | None, str], str]) -> pl.LazyFrame:
        """When the build's findings were complete, and when each miner's run first gave its own."""
        term = str(PROV.endedAtTime)
        times = {f"<{iri}>": self.times[miner] for (_, miner), iri in minings.items()} | {
            str(self._build): _now()
        }
        try:
            earlier = dict(scan(self.last_facts).filter(P == term).select("s", "o").collect().iter_rows())
        except (OSError, pl.exceptions.PolarsError):
            earlier = {}
        return frame_of((node, term, earlier.get(node, time)) for node, time in sorted(times.items())).lazy()
