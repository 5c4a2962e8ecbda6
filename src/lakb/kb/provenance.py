"""Where findings came from, in PROV-O and ML Schema: builds, source files, miners' runs, settings and quality.

Each thing is named from its content. So what has not changed keeps its triples from one night to the next, and
no IRI comes to mean something else. Links that change when a course run has not, such as those to the files that
hold its records, have subjects outside the run.
"""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from pyoxigraph import Literal, NamedNode

from lakb.kb.names import RECORDS, Names, segment
from lakb.kb.writer import BACKBONE, KEYS
from lakb.ontology.terms import LAKB, MLS, PROV, RDF, RDFS, SKOS, XSD
from lakb.records.findings import Findings, Result, Skipped

Statements = Iterator[tuple[NamedNode, NamedNode, NamedNode | Literal]]


def software_node(names: Names, version: str) -> NamedNode:
    return NamedNode(f"{names.base}software/{segment(version)}")


def describe_build(names: Names, build: NamedNode, as_of: date, version: str) -> Statements:
    software = software_node(names, version)
    yield build, RDF.type, LAKB.Build
    yield build, LAKB.asOf, Literal(as_of.isoformat(), datatype=XSD.date)
    yield build, LAKB.softwareVersion, Literal(version)
    yield build, PROV.wasAssociatedWith, software
    yield software, RDF.type, PROV.SoftwareAgent
    yield software, RDFS.label, Literal(f"lakb {version}")


def source_node(names: Names, digest: str) -> NamedNode:
    return NamedNode(f"{names.base}source/{digest[:16]}")


def describe_source(names: Names, file: str, digest: str, form: str, rows: int) -> Statements:
    source = source_node(names, digest)
    yield source, RDF.type, LAKB.SourceFile
    yield source, LAKB.fileName, Literal(file)
    yield source, LAKB.sha256, Literal(digest)
    yield source, LAKB.sourceFormat, Literal(form)
    yield source, LAKB.rowsRead, Literal(rows)


def records_node(names: Names, run: str | None, content: str) -> NamedNode:
    """A run's records as they were cut or, with no run, the collection of all runs' records."""
    return NamedNode(names.base + ("collection/" if run is None else RECORDS) + names.tag(run, content))


def describe_records(names: Names, records: NamedNode, digests: Iterable[str]) -> Statements:
    yield records, RDF.type, LAKB.Records
    yield from ((records, PROV.wasDerivedFrom, source_node(names, digest)) for digest in digests)


@dataclass(frozen=True)
class Implementation:
    """A miner, with its settings and the software that it is part of."""

    names: Names
    miner: str
    summary: str
    options: Mapping[str, Any]
    version: str
    code: str
    """Changes with the code, also within one version."""

    @property
    def iri(self) -> str:
        return f"{self.names.base}miner/{segment(self.miner)}"

    @cached_property
    def settings(self) -> dict[str, str]:
        """The IRI of each setting, which changes with its value."""
        return {
            name: f"{self.iri}/setting/{name}/{self.names.tag(value)}" for name, value in self.options.items()
        }

    def describe(self) -> Statements:
        implementation = NamedNode(self.iri)
        yield implementation, RDF.type, MLS.Implementation
        yield implementation, RDFS.label, Literal(self.miner)
        yield implementation, SKOS.definition, Literal(self.summary)
        for name, value in self.options.items():
            parameter, setting = NamedNode(f"{self.iri}/parameter/{name}"), NamedNode(self.settings[name])
            plain = value if isinstance(value, str | int | float) else json.dumps(value)
            yield implementation, MLS.hasHyperParameter, parameter
            yield parameter, RDF.type, MLS.HyperParameter
            yield parameter, RDFS.label, Literal(name)
            yield setting, RDF.type, MLS.HyperParameterSetting
            yield setting, MLS.specifiedBy, parameter
            yield setting, MLS.hasValue, Literal(plain)

    def mining_node(self, run: str | None, content: str, result: Result, checksum: int = 0) -> str:
        """The IRI of this miner's work on a run's `content`. `checksum` is of the triples that it gave."""
        said = result.reason if isinstance(result, Skipped) else (dict(result.measures), list(result.notes))
        tag = self.names.tag(self.code, self.version, self.options, content, said, checksum)
        return f"{self.names.within(run)}mining/{segment(self.miner)}/{tag}"

    def describe_mining(self, iri: str, run: str | None, content: str, result: Result) -> Statements:
        """This miner's work on one run, or on the institution."""
        mining, names = NamedNode(iri), self.names
        yield mining, RDF.type, LAKB.MinerRun
        yield mining, LAKB.miner, Literal(self.miner)
        yield mining, MLS.executes, NamedNode(self.iri)
        yield mining, PROV.wasAssociatedWith, software_node(names, self.version)
        if run is not None:
            yield mining, LAKB.inRun, NamedNode(names.run(run))
        status = "ran" if isinstance(result, Findings) else "failed" if result.failed else "skipped"
        yield mining, LAKB.minerStatus, Literal(status)
        if isinstance(result, Skipped):
            yield mining, LAKB.failedBecause if result.failed else LAKB.skippedBecause, Literal(result.reason)
            return
        yield mining, PROV.used, records_node(names, run, content)
        yield from ((mining, MLS.hasInput, NamedNode(setting)) for setting in self.settings.values())
        yield from ((mining, LAKB.miningNote, Literal(note)) for note in result.notes)
        for table in result.tables:
            if table.of in BACKBONE:
                yield from (
                    (mining, LAKB.asserts, LAKB[name]) for name in table.rows.columns if name not in KEYS
                )
        yield from _describe_measures(names, mining, result.measures)


def _describe_measures(names: Names, mining: NamedNode, measures: Mapping[str, float]) -> Statements:
    measured = [(name, value) for name, value in measures.items() if math.isfinite(value)]
    for place, (name, value) in enumerate(measured):
        evaluation = NamedNode(f"{mining.value}/{segment(name)}")
        measure = NamedNode(f"{names.base}measure/{segment(name)}")
        yield mining, MLS.hasOutput, evaluation
        if place == 0:
            yield mining, LAKB.headline, evaluation
        yield evaluation, RDF.type, MLS.ModelEvaluation
        yield evaluation, MLS.specifiedBy, measure
        yield evaluation, MLS.hasValue, Literal(float(value))
        yield measure, RDF.type, MLS.EvaluationMeasure
        yield measure, RDFS.label, Literal(name)
