"""Find the column of a mark sheet that identifies students, and the run whose students they are."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from lakb.sources.files import SourceFile
from lakb.sources.marksheet import headers
from lakb.sources.marksheet.grid import Grid
from lakb.sources.matching import id_key, name_key
from lakb.sources.table import fold

ANY_FOLDER = re.compile(
    r"(mark|grade|result|score|note|nota)s?(sheets?|books?)?|sheets|data|exports?|downloads?"
)
"""Folded names of folders that are not called after a course."""


class People:
    """Everyone in the build's other sources."""

    def __init__(self, rosters: Iterable[tuple[Iterable[SourceFile], pl.DataFrame]]) -> None:
        """`rosters` has each group of files with its roster."""
        self.ids: dict[str, set[str]] = defaultdict(set)
        self.names: dict[str, set[str]] = defaultdict(set)
        self.sizes: dict[str, int] = defaultdict(int)
        self.folders: dict[str, set[str]] = defaultdict(set)
        for files, roster in rosters:
            for run, person, name, keys in roster.select("run", "person", "name", "keys").iter_rows():
                for id_ in (person, *keys):
                    self.ids[id_key(id_)].add(run)
                self.names[name_key(name or person)].add(run)
            for run, size in roster["run"].value_counts().iter_rows():
                self.sizes[run] = max(self.sizes[run], size)
                for file in files:
                    self.folders[file.folder].add(run)

    def runs_with(self, values: Iterable[str], index: dict[str, set[str]]) -> dict[str, int]:
        """The runs that have half of these ids or names, or half of whose people they are, with the number."""
        distinct, counts = set(values), defaultdict[str, int](int)
        for value in distinct:
            for run in index.get(value, ()):
                counts[run] += 1
        return {
            run: count for run, count in counts.items() if 2 * count >= min(len(distinct), self.sizes[run])
        }


@dataclass(frozen=True)
class Join:
    """How a sheet's rows become people of a run."""

    column: int | None
    """Of the ids; None if students go by name."""
    spelling: str = "as written"
    """One of `spellings`."""
    run: str | None = None
    """None for a sheet that is a run of its own."""
    has_names: bool = False
    """The column holds names, whatever its header says."""


def spelled(ids: pl.Series, spelling: str) -> pl.Series:
    """Ids as the other sources write them. A spreadsheet drops leading zeros, and Brightspace adds a `#`."""
    ids = ids.str.strip_prefix("#").str.strip_suffix(".0").replace("", None)
    changes: dict[str, Callable[[], pl.Series]] = {
        "lower": ids.str.to_lowercase,
        "upper": ids.str.to_uppercase,
    }
    return ids.str.zfill(int(spelling)) if spelling.isdigit() else changes.get(spelling, lambda: ids)()


def names_in(cells: Callable[[int], pl.Series], kinds: dict[int, str]) -> pl.Series | None:
    """Full names, from one column or two."""
    at = {kind: position for position, kind in reversed(kinds.items())}
    parts = [
        cells(at[kind])
        for kind in (("first", "last") if {"first", "last"} <= set(at) else ("name",))
        if kind in at
    ]
    return (
        pl.select(pl.concat_str(*parts, separator=" ", ignore_nulls=True)).to_series().replace("", None)
        if parts
        else None
    )


def join_of(grid: Grid, people: People) -> Join | str:
    """How the sheet joins the other sources, or else why it cannot be told."""
    file, matches = grid.table.file, defaultdict(list)
    for count, join in _matches(grid, people):
        matches[join.run or ""].append((count, join))
    beside = people.folders.get(file.folder, set())
    named = {
        run for run in matches if fold(run) and fold(run) in fold(f"{file.name} {grid.table.sheet.name}")
    }
    anywhere = not file.folder or ANY_FOLDER.fullmatch(fold(file.folder.rpartition("/")[2]))
    above = {run for folder, runs in people.folders.items() if folder.startswith(file.folder) for run in runs}
    near = matches.keys() & (beside or (matches if anywhere else above | named))
    best = {run: max(matches[run], key=lambda match: match[0]) for run in near & named or near}
    most = max((count for count, _ in best.values()), default=0)
    # A cohort takes several courses together, so one run must be well ahead.
    leading = sorted(run for run, (count, _) in best.items() if count >= 0.8 * most)
    if len(leading) > 1:
        return f"It looks like a mark sheet, but its students are in several runs: {', '.join(leading[:5])}."
    if leading:
        return best[leading[0]][1]
    if file.folder and beside:
        return f"It looks like a mark sheet, but no column matches the people of {', '.join(sorted(beside)[:5])}."
    for kind in ("id", "login", "email", "name"):
        for at in (at for at in grid.kinds if grid.kinds[at] == kind):
            if 2 * (ids := spelled(grid.column(at), "")).count() > len(ids):
                return Join(at, "lower" if kind == "email" else "as written")
    if {"first", "last"} <= set(grid.kinds.values()):
        return Join(None)
    return "It looks like a mark sheet, but no column says who the students are."


def _matches(grid: Grid, people: People) -> Iterator[tuple[float, Join]]:
    """Each way of joining a run, with the number of students whom it matches. Ids count for more than names."""
    for at, column in enumerate(grid.students):
        ids = spelled(column, "").drop_nulls()
        if not len(ids) or not _may_be_ids(grid, at, ids):
            continue
        widths = map(str, range(2, 13)) if ids.str.contains(r"^\d+$").all() else ("lower", "upper")
        for spelling in ("as written", *widths):
            for run, count in people.runs_with(map(id_key, spelled(ids, spelling)), people.ids).items():
                yield count + 0.5, Join(at, spelling, run)
        if at not in grid.kinds and not ids.str.contains(r"\d").any():
            for run, count in people.runs_with(map(name_key, ids), people.names).items():
                yield count, Join(at, run=run, has_names=True)
    if (names := names_in(grid.column, grid.kinds)) is not None:
        for run, count in people.runs_with(map(name_key, names.drop_nulls()), people.names).items():
            yield count, Join(None, run=run)


def _may_be_ids(grid: Grid, at: int, values: pl.Series) -> bool:
    """Marks and row numbers can equal a platform's small numeric ids by chance."""
    if at in grid.kinds:
        return grid.kinds[at] not in ("first", "last")
    numbers, header = values.str.replace(",", ".").cast(pl.Float64, strict=False), grid.table.header[at]
    if 2 * numbers.count() < len(values) or (numbers > 1000).all():
        return True
    counts_rows = (numbers == pl.int_range(len(numbers), eager=True) + min(numbers[0] or 0, 1)).all()
    return at == 0 and not (
        counts_rows or grid.kinds or headers.WORK.search(header) or headers.MARK.search(header)
    )
