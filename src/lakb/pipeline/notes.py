"""What a build tells whoever ran it, in no more than a screen however many runs there are."""

import logging
import re
from collections.abc import Mapping, Sequence

from pyoxigraph import NamedNode

from lakb.casework.contacts import Contact
from lakb.errors import LakbError, MinerFailedError
from lakb.kb.folder import Folder
from lakb.ontology.terms import LAKB
from lakb.queries.snapshot import Snapshot
from lakb.queries.staleness import stale_notes
from lakb.records.findings import Skipped
from lakb.sources.catalogue import Catalogue
from lakb.sources.rejected import write_rejected
from lakb.text import counted

SHOWN_FAILURES = SHOWN_NOTES = SHOWN_RUNS = 10
logger = logging.getLogger(__name__)


def shortened(notes: list[str], folder: Folder) -> list[str]:
    """A few notes as they are. Of many, the first of each kind, with all of them kept in the folder."""
    if len(notes) <= SHOWN_NOTES:
        folder.notes.unlink(missing_ok=True)
        return notes
    folder.write(folder.notes.name, "".join(f"{note}\n" for note in notes).encode(errors="replace").decode())
    kinds: dict[tuple[str, ...], list[str]] = {}
    for note in notes:
        # A note on one file or run starts with its name and a colon.
        kinds.setdefault(tuple(re.findall(r"\b[a-z]+\b", note.split(": ", 1)[-1])[:3]), []).append(note)
    # What is said once concerns the whole build, so it is the last to be left out.
    chosen = sorted(kinds.values(), key=lambda alike: (len(alike) > 1, -len(alike)))[:SHOWN_NOTES]
    firsts = [first + f" ({len(rest):,} more like this.)" * bool(rest) for first, *rest in chosen]
    return [*firsts, f"All {len(notes):,} notes are in {folder.notes}."]


def some_of(runs: Sequence[str]) -> str:
    more = f" and {len(runs) - SHOWN_RUNS:,} more" if len(runs) > SHOWN_RUNS else ""
    return ", ".join(runs[:SHOWN_RUNS]) + more


def report_failures(folder: Folder, skipped: Mapping[tuple[str | None, str], Skipped]) -> LakbError | None:
    """Keep the failed miners' tracebacks in the folder, since they may quote records. Gives the error to raise."""
    failures = {
        f"{miner} failed on {run or 'the institution'}: {result.reason}": result.traceback or ""
        for (run, miner), result in skipped.items()
        if result.failed
    }
    if not failures:
        folder.failures.unlink(missing_ok=True)
        return None
    report = "\n".join(f"{line}\n{traceback}" for line, traceback in sorted(failures.items()))
    logger.info("%s", report)
    folder.write(folder.failures.name, report.encode(errors="replace").decode())
    closing = f"The build was finished without those findings. The tracebacks are in {folder.failures}."
    return MinerFailedError("\n".join([*sorted(failures)[:SHOWN_FAILURES], closing]))


def readers_notes(folder: Folder, catalogue: Catalogue) -> list[str]:
    if any(tally.rejected for tally in catalogue.tallies):
        write_rejected(catalogue.tallies, folder.rejected)
        return [*catalogue.notes, *catalogue.limits, f"The rejected rows are listed in {folder.rejected}."]
    folder.rejected.unlink(missing_ok=True)
    return [*catalogue.notes, *catalogue.limits]


def lost_runs(contacts: Sequence[Contact], known: set[str]) -> list[str]:
    runs = sorted({contact.run for contact in contacts} - known)
    if not runs:
        return []
    return [
        f"The log has contacts in runs that the sources lack: {some_of(runs)}. "
        "If a run has a new name, give it the old one in reading.runs, or its contacts do not count."
    ]


def lost_students(contacts: Sequence[Contact], snapshot: Snapshot) -> list[str]:
    places = {(contact.run, contact.pseudonym) for contact in contacts if contact.run in snapshot.runs}
    lost = sorted(
        run
        for run, who in places
        if not snapshot.one(NamedNode(snapshot.iris.enrolment(run, who)), LAKB.person)
    )
    if not lost:
        return []
    runs = some_of(list(dict.fromkeys(lost)))
    return [
        f"The log has contacts with {counted(len(lost), 'student')} whom {runs} no longer has. "
        "If a student's id has changed, make the new one an alias of the old in reading.aliases."
    ]


def date_notes(snapshot: Snapshot) -> list[str]:
    if not snapshot.subjects(LAKB.status, LAKB.Live):
        as_of = snapshot.manifest["as_of"]
        return [f"No run is live on {as_of}, so nobody has actions. Use --as-of to see an earlier day."]
    return stale_notes(snapshot, snapshot.runs)
