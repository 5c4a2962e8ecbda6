"""Change a knowledge base without its sources: log an action, or erase a student."""

import re
import shutil
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
from pyoxigraph import Literal, NamedNode

from lakb.errors import LakbError, nearest
from lakb.kb.assembly import Assembler
from lakb.kb.erasure import Erasures
from lakb.kb.folder import Folder
from lakb.kb.log import Entry, read_log, write_log
from lakb.kb.names import PSEUDONYM_LENGTH
from lakb.kb.triples import scan
from lakb.ontology import stored_knowledge
from lakb.ontology.terms import ATTR, LAKB, OWL, RDF, local_name
from lakb.pipeline.finish import finish
from lakb.queries import KnowledgeBase
from lakb.queries.snapshot import Snapshot
from lakb.sources.roster import OTHER_ID, with_hashed_mailboxes
from lakb.sources.table import fold
from lakb.text import xml_safe

MAX_NOTE = 10_000
_KINDS = """SELECT DISTINCT ?kind ?label { ?kind a lakb:ActionKind OPTIONAL { ?kind rdfs:label ?label } }"""
_ENROLMENTS = """SELECT ?run ?current ?kind ?priority ?rule ?rule_label {
    ?person lakb:personId ?student . ?enrolment lakb:person ?person ; lakb:inRun/lakb:runId ?run .
    BIND (EXISTS { ?enrolment a lakb:CurrentEnrolment } AS ?current)
    LATERAL { OPTIONAL {
        ?action lakb:about ?enrolment ; lakb:action ?kind ; lakb:priority ?priority ; lakb:rule ?rule
        OPTIONAL { ?rule rdfs:label ?rule_label }
    } }
}"""


def record_action(
    folder: Folder, student: str, action: str, run: str | None, note: str | None
) -> tuple[str, str]:
    """Log an action, named by its kind or by a rule that suggests it. Gives its label and the run."""
    if note and len(note) > MAX_NOTE:
        raise LakbError(f"The note is longer than the limit of {MAX_NOTE:,} characters.")
    with folder.writing():
        kb, manifest = KnowledgeBase(folder), folder.built()
        rows = kb.rows(_ENROLMENTS, student=student)
        kinds = {row["kind"]: row["label"] or local_name(row["kind"]) for row in kb.rows(_KINDS)}
        kind = _kind(action, kinds, rows)
        run = _run(student, run, kind, rows)
        today = datetime.now(ZoneInfo(manifest["timezone"])).date().isoformat()
        priority = min(
            (row["priority"] for row in rows if (row["run"], row["kind"]) == (run, kind)), default=2
        )
        entry = Entry(
            kb.names.pseudonym(student), run, kind, today, manifest["as_of"], note or None, priority
        )
        write_log(folder, [*read_log(folder), entry])
        _reassemble(folder)
    return kinds[kind], run


def forget_student(folder: Folder, student: str, unseen: bool) -> None:
    with folder.writing():
        erasures = Erasures.of(folder)
        ids = {student}
        if folder.manifest()["build"]:
            graph = KnowledgeBase(folder).now()
            if person := _person(graph, student, unseen or bool(erasures.among([student]))):
                ids |= _ids_of(graph, person)
        # The list comes first: if anything after it is cut short, the next build completes the erasure.
        erasures.add(folder, with_hashed_mailboxes(ids)).purge(folder)
        if folder.cache.exists():
            shutil.rmtree(folder.cache)
        folder.rejected.unlink(missing_ok=True)
        if folder.manifest()["build"]:
            _reassemble(folder)


def _person(graph: Snapshot, student: str, unseen: bool) -> NamedNode | None:
    """Whose id, e-mail address or user name this is. No near miss is suggested: an erasure cannot be undone."""
    for person in graph.subjects(LAKB.personId, Literal(xml_safe(student))):
        return person

    def bearers(terms: list[NamedNode]) -> set[NamedNode]:
        links = (link for term in terms for link in graph.links(term))
        return {
            graph.one(e, LAKB.person) for e, value in links if value.value.casefold() == student.casefold()
        }

    if len(people := bearers(_id_terms(graph))) == 1:
        return people.pop()
    if people := people or bearers([LAKB.name]):
        ids = ", ".join(sorted(repr(graph.text(person, LAKB.personId)) for person in people))
        raise LakbError(f"{student!r} is not an id, but describes {ids}. Give the id.")
    if not unseen:
        raise LakbError(
            f"There is no student with the id {student!r}. To keep it out of later builds, add --unseen."
        )
    return None


def _id_terms(graph: Snapshot) -> list[NamedNode]:
    terms = [term for term in graph.subjects(RDF.type, OWL.DatatypeProperty) if term in ATTR]
    return [term for term in terms if OTHER_ID.fullmatch(fold(graph.label(term)))]


def _ids_of(graph: Snapshot, person: NamedNode) -> set[str]:
    """Their id, and any e-mail address or user name by which a later export might know them and nobody else."""
    student, theirs = graph.one(person, LAKB.personId).value, set(graph.subjects(LAKB.person, person))
    keys = _id_terms(graph)
    values = {(key, value) for key in keys for enrolment in theirs for value in graph.objects(enrolment, key)}
    own = {value.value for key, value in values if theirs.issuperset(graph.subjects(key, value))}
    return {student} | {id_ for id_ in own if not graph.subjects(LAKB.personId, Literal(id_))}


def _reassemble(folder: Folder) -> None:
    """Make the next build from the current one's facts, less those about anyone who was forgotten."""
    manifest, erasures = folder.built(), Erasures.of(folder)
    current, target = folder.build(manifest["build"]), folder.next_build() / "facts.parquet"
    if manifest["erased"] == len(erasures.tokens):
        shutil.copyfile(current / "facts.parquet", target)
    else:
        facts = scan(current / "facts.parquet")
        people = facts.filter(p=str(LAKB.personId)).select(
            pl.col("s").str.slice(-PSEUDONYM_LENGTH - 1, PSEUDONYM_LENGTH)
        )
        gone = list(filter(erasures.covers, people.unique().collect()["s"]))
        theirs = pl.any_horizontal(pl.col("s", "o").str.contains_any(gone)) if gone else pl.lit(False)
        # An error's text may quote anyone's records.
        error = (
            pl.when(p=str(LAKB.failedBecause)).then(pl.lit('"Build again to see the error."')).otherwise("o")
        )
        facts.filter(~theirs).with_columns(o=error).sink_parquet(target)
    finish(folder, Assembler(*stored_knowledge(current)), manifest | {"inputs": None}, amending=True)


def _kind(action: str, kinds: dict[str, str], rows: list[dict]) -> str:
    names = {
        name: row["kind"]
        for row in rows
        if row["rule"]
        for name in (local_name(row["rule"]), row["rule_label"])
        if name
    }
    names |= {name: kind for kind, label in kinds.items() for name in (kind, local_name(kind), label)}
    by_letters = {_letters(name): kind for name, kind in names.items()}
    if _letters(action) not in by_letters:
        known = sorted(kinds.values())
        hint = nearest(action, known) or f" The actions are: {', '.join(known)}."
        raise LakbError(f"There is no action called {action!r}.{hint}")
    return by_letters[_letters(action)]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.removeprefix("lakb:")).casefold()


def _run(student: str, run: str | None, kind: str, rows: list[dict]) -> str:
    """The named run, else the only one in which the action is suggested, the student is current, or enrolled."""
    runs = sorted({row["run"] for row in rows})
    if run is not None and run not in runs:
        raise LakbError(f"{student} is not in {run!r}, but in {', '.join(runs)}.")
    suggested = {row["run"] for row in rows if row["kind"] == kind}
    likely = sorted(suggested or {row["run"] for row in rows if row["current"]} or runs)
    if run is None and len(likely) > 1:
        raise LakbError(f"{student} is in {', '.join(likely)}. Say which with --run.")
    return run or likely[0]
