"""Find a run for the records that name no course."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import polars as pl

from lakb.sources.files import SourceFile
from lakb.sources.jsonlog.acts import UNNAMED_COURSE, Act
from lakb.sources.jsonlog.log import Log
from lakb.sources.jsonlog.rows import Codes

SITES = ("lms", "application", "SoftwareApplication")


def assign_runs(log: Log, files: Sequence[SourceFile]) -> Log:
    """A record goes to the only course that has its resource.

    Failing that, in a file that names no course its container is the run; and where no file names one, the
    folder or the lone file is.
    """
    homes = defaultdict(set)
    for act in log.acts:
        if act.run and act.resource and act.activity not in SITES:
            homes[act.resource].add(act.run)
    containers = {act.container for act in log.acts}
    named = pl.Series([bool(act.run) for act in log.acts], dtype=pl.Boolean).gather(log.rows["act"])
    with_courses = set(log.rows["file"].filter(named).unique())

    def place(file: int, code: int) -> Act:
        act = log.acts[code]
        runs = homes[act.resource or ""]
        run = min(runs) if len(runs) == 1 else None
        if file not in with_courses:
            run = run or act.container or (act.resource if act.resource in containers else None)
        if not with_courses or act.container == UNNAMED_COURSE:
            run = run or files[file].folder.rpartition("/")[2] or files[file].stem
        return msgspec.structs.replace(act, run=run)

    placed = Codes(place)
    lost = log.rows.select("file", "act").filter(~named)
    found = pl.Series(list(map(placed.__getitem__, lost.iter_rows())), dtype=pl.UInt32) + len(log.acts)
    codes = log.rows["act"].scatter((~named).arg_true(), found)
    return replace(log, rows=log.rows.with_columns(codes), acts=[*log.acts, *placed.distinct])
