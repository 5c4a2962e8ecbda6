"""A dry run: apply other rules to the last build's findings in a scratch store, and see whom they match."""

import shutil
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl
from pyoxigraph import RdfFormat, parse

from lakb.casework.contacts import read_contacts
from lakb.casework.erasure import once_applied
from lakb.casework.lottery import Settled
from lakb.casework.migration import changing
from lakb.kb.folder import Folder
from lakb.ontology import read_knowledge
from lakb.ontology.graph import Graph, Term
from lakb.ontology.terms import LAKB, RDF, short
from lakb.pipeline.assembly import Assembler
from lakb.queries.snapshot import open_snapshot
from lakb.settings import Settings
from lakb.text import counted

COLUMNS = ("rule", "change", "run", "student", "derives")


@dataclass(frozen=True)
class DryRun:
    rows: list[tuple[str, str, str, str, str]]
    """All matches of the user's rules, and those of the shipped rules that would change."""
    notes: list[str]


def try_rules(folder: Folder, settings: Settings) -> DryRun:
    assembler = Assembler(read_knowledge(settings.rules), settings.thresholds)
    own = {rule.name for rule in assembler.rules if assembler.ontology.file_of(rule.shape)}
    once_applied(folder)
    with changing(folder) as casework:
        manifest = folder.built()
        manifest["capacity"] = settings.capacity
        with casework.reading() as database:
            contacts = read_contacts(database)
        current, scratch_build = folder.build(manifest["build"]), folder.scratch / "dry-run"
        scratch_build.mkdir()
        shutil.copyfile(current / "facts.parquet", scratch_build / "facts.parquet")
        assembler.infer(scratch_build, contacts, manifest)
        assembler.derive(scratch_build, contacts, Settled(), manifest, folder.scratch)
        warnings = assembler.validate(scratch_build, folder.scratch)
        graph = open_snapshot(folder, casework)
        before, after = _matches(current, graph, graph), _matches(scratch_build, graph, assembler.ontology)
    rows = [
        (match[0], change, *match[1:], text)
        for match, text in sorted((before | after).items())
        if (change := "new" if match not in before else "gone" if match not in after else "same") != "same"
        or match[0] in own
    ]
    counts = Counter(match[0] for match in after)
    notes = [f"Rule {name!r} matches {counted(counts[name], 'time')}." for name in sorted(own)]
    return DryRun(rows, [*notes, *(line for text in warnings for line in text.split("\n"))])


def _matches(build: Path, graph: Graph, ontology: Graph) -> dict[tuple[str, str, str], str]:
    """What each rule says, by its name, the run and the student."""
    derived = pl.read_parquet(build / "derived.parquet", glob=False).drop_nulls("rule")
    said: dict[tuple[str, str], dict[str, list[str]]] = {}
    for subject, predicate, value, rule in derived.select("s", "p", "o", "rule").sort("p", "o").iter_rows():
        said.setdefault((rule, subject), {}).setdefault(predicate, []).append(value)

    @cache
    def whose(term: str) -> tuple[str, str]:
        node = graph.one(_term(term), LAKB.about) or _term(term)
        run, person = (graph.one(node, link) or node for link in (LAKB.inRun, LAKB.person))
        return graph.text(run, LAKB.runId) or "", graph.text(person, LAKB.personId) or ""

    name = cache(lambda rule: ontology.label(_term(rule)))
    matches: dict[tuple[str, str, str], list[str]] = {}
    for (rule, subject), values in said.items():
        place, *_ = values.get(str(LAKB.about)) or values.get(str(LAKB.inRun)) or [subject]
        reasons = [_term(reason).value for reason in values.get(str(LAKB.reason), ())]
        triples = (
            f"{_brief(predicate)} {_brief(value)}" for predicate in values for value in values[predicate]
        )
        matches.setdefault((name(rule), *whose(place)), []).extend(reasons or triples)
    return {key: " ".join(sorted(texts)) for key, texts in matches.items()}


def _brief(term: str) -> str:
    return "a" if term == str(RDF.type) else short(term[1:-1]) if term[0] == "<" else term.split("^^<")[0]


def _term(text: str) -> Term:
    return next(parse(f"<urn:s> <urn:p> {text} .", RdfFormat.N_TRIPLES)).object
