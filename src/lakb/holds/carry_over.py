"""Take held runs' facts from the last build into the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.casework.erased_facts import facts_without
from lakb.casework.erasure import Erasures
from lakb.kb.folder import Folder
from lakb.kb.names import Iris
from lakb.kb.triples import O, P, S, frame_of, scan, together
from lakb.ontology.terms import LAKB, PROV, XSD
from lakb.redaction.graph import TEXT, run_of


@dataclass(frozen=True)
class LastFindings:
    folder: Folder
    iris: Iris

    @cached_property
    def facts(self) -> pl.LazyFrame:
        """Less anyone who has been forgotten since. Empty if there is no build, or it is damaged."""
        manifest, erasures = self.folder.manifest(), Erasures.of(self.folder)
        facts = scan(self.folder.build(manifest["build"]) / "facts.parquet")
        try:
            # This reads every value, without holding a university's gigabytes of them.
            facts.select(pl.all().str.len_bytes().max()).collect(engine="streaming")
        except (OSError, pl.exceptions.PolarsError):
            return together([]).lazy()
        if manifest["erased"] == len(erasures.tokens):
            return facts
        return facts_without(facts, erasures, self.iris.base).lazy()

    @cached_property
    def days(self) -> dict[str, str]:
        """By the IRI of each run, the last day that its findings cover."""
        terms = [str(term) for term in (LAKB.runId, LAKB.status, LAKB.judgedOn, LAKB.heldSince)]
        own = self.facts.filter(P.is_in(terms), S == "<" + run_of(S, self.iris.base) + ">").collect()
        live = own.filter(p=str(LAKB.status), o=str(LAKB.Live))["s"].implode()
        days = dict.fromkeys(own["s"], self.folder.manifest().get("as_of"))
        for rows in (own.filter(S.is_in(live), p=str(LAKB.judgedOn)), own.filter(p=str(LAKB.heldSince))):
            days |= dict(rows.select("s", TEXT).iter_rows())
        return {run[1:-1]: str(day) for run, day in days.items()}

    def carried_over(self, causes: Mapping[str, str]) -> pl.DataFrame:
        """The runs' facts, marked with each one's cause and date, and the people, files and measures that they name."""
        base, runs = self.iris.base, {self.iris.run(run): cause for run, cause in causes.items()}
        own = self.facts.filter(run_of(S, base).is_in(list(runs))).collect()
        shared = self.facts.filter(
            S.str.starts_with(f"<{base}"), ~S.str.starts_with(f"<{base}run/")
        ).collect()
        # Findings across runs are mined again without these runs, so a link to one would come to mean something else.
        across = shared.filter(p=str(PROV.wasGeneratedBy))["s"].implode()
        own = own.filter(~O.is_in(across), ~P.is_in([str(LAKB.heldBecause), str(LAKB.heldSince)]))
        named = shared.filter(S.is_in(own["o"].implode()), ~S.str.starts_with(f"<{base}miner/"))
        files = named.filter(p=str(PROV.wasDerivedFrom))["o"]
        marks = []
        for run, cause in runs.items():
            marks.append((NamedNode(run), LAKB.heldBecause, Literal(cause)))
            marks.append((NamedNode(run), LAKB.heldSince, Literal(self.days[run], datatype=XSD.date)))
        return pl.concat([own, named, shared.filter(S.is_in(files.implode())), frame_of(marks)])
