"""A learning-analytics knowledge base. Each function imports what it needs, so that `import lakb` is quick."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from lakb.errors import LakbError, MinerFailedError, NonConformingError, RunsHeldError

if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import date
    from os import PathLike

    import pandas

    from lakb.queries import KnowledgeBase
    from lakb.recording.resolver import Recorded

    Place = str | PathLike[str]

__all__ = [
    "LakbError",
    "MinerFailedError",
    "NonConformingError",
    "RunsHeldError",
    "build",
    "effect",
    "evaluate",
    "forget",
    "open",
    "read_records",
    "record",
    "record_from",
    "undo",
]


def build(
    sources: Place | Iterable[Place] = (),
    kb: Place | None = None,
    *,
    as_of: date | str | None = None,
    config: Place | None = None,
    force: bool = False,
    accept_changes: bool = False,
    progress: Callable[[str], None] = lambda stage: None,
    **settings: Any,
) -> KnowledgeBase:
    """Build a knowledge base, and open it. What the command line prints as notes comes as warnings.

    Args:
        sources: Files, folders, zips or URLs. With none, the last build's sources, date and settings are repeated.
        kb: The knowledge base's folder. The default is `LAKB_KB`, and then `./kb`.
        as_of: The last day that counts, or "today", which is the default.
        config: The settings file. The default is `./lakb.toml`, if there is one.
        force: Ignore the caches.
        accept_changes: Take sources that have shrunk since the last build.
        progress: Called with the name of each stage as it starts.
        settings: Any setting, by its name. These override the file's.
    """
    import warnings

    from lakb.kb.folder import Folder
    from lakb.pipeline.build import build_folder
    from lakb.pipeline.request import request_for

    folder = Folder.at(kb)
    built = build_folder(
        folder, request_for(folder, sources, as_of, config, settings), force, progress, accept_changes
    )
    for note in built.notes:
        warnings.warn(note, stacklevel=2)
    built.raise_if_incomplete()
    return open(folder.path)


def open(kb: Place | None = None) -> KnowledgeBase:
    """Open a knowledge base to read.

    Args:
        kb: Its folder. The default is `LAKB_KB`, and then `./kb`.
    """
    from lakb.kb.folder import Folder
    from lakb.queries import KnowledgeBase

    return KnowledgeBase(Folder.at(kb))


def read_records(
    sources: Place | Iterable[Place] = (),
    kb: Place | None = None,
    *,
    as_of: date | str | None = None,
    config: Place | None = None,
    **settings: Any,
) -> dict[str, pandas.DataFrame]:
    """The cleaned records as the miners see them: merged, cut at the date, and without anyone who was forgotten.

    The frames are `runs`, `enrolments`, `resources`, `events`, `assessments`, `submissions`, `deadlines`,
    `posts` and `sessions`. Nothing is built.

    Args:
        sources: Files, folders, zips or URLs. With none, the last build's sources, date and settings are used.
        kb: The knowledge base's folder, which need not exist if sources are given.
        as_of: The last day that counts, or "today", which is the default.
        config: The settings file. The default is `./lakb.toml`, if there is one.
        settings: Any setting, by its name, such as `runs=["HIST101-2025-09"]`.
    """
    from lakb.kb.folder import Folder
    from lakb.pipeline.request import request_for
    from lakb.project.record_frames import record_frames

    folder = Folder.at(kb)
    frames = record_frames(folder, request_for(folder, sources, as_of, config, settings))
    return {name: rows.to_pandas() for name, rows in frames.items()}


def evaluate(
    sources: Place | Iterable[Place] = (),
    kb: Place | None = None,
    *,
    days: Iterable[int] = (28, 56, 112),
    since: date | str | None = None,
    as_of: date | str | None = None,
    config: Place | None = None,
    progress: Callable[[str], None] = lambda stage: None,
    **settings: Any,
) -> dict[str, pandas.DataFrame]:
    """Back-test the worklist and the predictions. Gives the tables of `lakb evaluate`, and its notes as warnings.

    Args:
        sources: Files, folders, zips or URLs. With none, the last build's sources, date and settings are used.
        kb: The knowledge base's folder. It is not changed, and need not exist if sources are given.
        days: The course days on which to predict.
        since: Test the runs that started from this day. The default is the latest term.
        as_of: The last day that counts, or "today", which is the default.
        config: The settings file. The default is `./lakb.toml`, if there is one.
        progress: Called with the name of each stage as it starts.
        settings: Any setting, by its name. These override the file's.
    """
    import warnings
    from dataclasses import asdict

    import pandas

    from lakb import evaluation
    from lakb.kb.folder import Folder
    from lakb.pipeline.request import request_for

    folder, tested, first = Folder.at(kb), evaluation.checked_days(days), evaluation.checked_date(since)
    with evaluation.reading(folder, request_for(folder, sources, as_of, config, settings)) as past:
        tables = asdict(evaluation.evaluate(past, tested, first, progress))
    for note in tables.pop("notes"):
        warnings.warn(note, stacklevel=2)
    return {name: pandas.DataFrame(rows) for name, rows in tables.items()}


def record(
    student: str,
    action: str | None = None,
    kb: Place | None = None,
    *,
    run: str | None = None,
    note: str | None = None,
    by: str | None = None,
    on: date | str | None = None,
    result: str | None = None,
) -> Recorded:
    """Log a contact. Returns the pair of the actions' label and the run, which also has the entry's `id`.

    Args:
        student: The student's id, in any letter case.
        action: An action or a rule as the profile names it, or several with commas between them. The default
            is all of the student's open actions.
        kb: The knowledge base's folder.
        run: The run, if the student is in several that could be meant.
        note: What was said or agreed, in up to 10,000 characters.
        by: Who made the contact.
        on: The day of the contact. The default is today.
        result: "reached" or "no-answer".
    """
    from lakb import recording
    from lakb.recording.resolver import ContactRequest

    return recording.record(open(kb), ContactRequest(str(student), action, run, by, on, result, note))


def record_from(table: Place, kb: Place | None = None) -> list[Recorded]:
    """Log all the contacts in a table, or none if a row is at fault. Returns those that the log lacked.

    Args:
        table: A CSV file or a workbook, whose columns are named as the parameters of `record`.
        kb: The knowledge base's folder.
    """
    from pathlib import Path

    from lakb.recording.resolver import ContactRequest
    from lakb.recording.table import record_table

    return record_table(open(kb), Path(table), ContactRequest(""))[0]


def undo(entry: str, kb: Place | None = None) -> None:
    """Take a contact back.

    Args:
        entry: Its id, as `record` and the `log` query give it.
        kb: The knowledge base's folder.
    """
    from lakb import recording

    recording.undo(open(kb), entry)


def effect(kb: Place | None = None, *, run: str | None = None) -> list[dict[str, Any]]:
    """Whether contact helped: an estimate for each design and outcome, or the reason for giving none.

    Args:
        kb: The knowledge base's folder.
        run: Only this run. The default is all runs together.
    """
    return open(kb).effect(run)


def forget(student: str, kb: Place | None = None, *, unseen: bool = False) -> None:
    """Erase a student, now and in later builds.

    Args:
        student: Their id, e-mail address or user name.
        kb: The knowledge base's folder.
        unseen: Accept an id that the current build lacks.
    """
    from lakb.kb.folder import Folder
    from lakb.privacy.forget import forget_student

    forget_student(Folder.at(kb), student, unseen)
