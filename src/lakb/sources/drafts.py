"""Draft a column map for a table that was not recognised, or for a mark sheet that leaves something open."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.catalogue import Catalogue
from lakb.sources.files import SourceFile
from lakb.sources.marks import parse_marks
from lakb.sources.marksheet import NUMBER, MarkSheet
from lakb.sources.marksheet.headers import heading, person_kind
from lakb.sources.marksheet.joining import Join
from lakb.sources.table import Table, sheets, widest_table
from lakb.sources.table.times import Calendar

HEADERS = {
    "person": r"sender|author|actor|poster|(anon|anonymous|hashed)?(user|student|learner)(full)?(id|name|hash|key)?",
    "run": r"(course|module|class)(id|code|name|run|shortname)|course|run",
    "thread": r"(thread|discussion|topic)(id)?",
    "post": r"(post|comment|message)id",
    "parent": r"(parent|replyto)(post|comment)?(id)?",
    "assessment": r"(assessment|assignment|quiz|exam|test|task|gradeitem)(id|name|title)?",
    "score": r"score|marks?|grade|points|result|not[ae]",
    "resource": r"(event)?context|(resource|object|page|item|content|material|video)(id|name|title)?|url|path",
    "activity": r"component|(activity|resource|object|content)type|activity|tool|type|action|event(type|name)?|verb",
}
"""Folded headers that suggest a column of the records."""
COLUMNS = {
    "posts": ("thread", "post", "parent", "time"),
    "submissions": ("assessment", "score", "submitted"),
    "events": ("time", "resource", "activity"),
    "enrolments": (),
}
"""Each table's columns beside the run and the person. The first shows that a file holds that table."""
USUAL_MAXIMA = (1, 5, 10, 20, 25, 30, 40, 50, 100, 200, 1000)
CHECK = (
    "# Check each maximum: where the file states none, it is only the next usual one above the best mark.\n"
)


def draft_maps(files: Sequence[SourceFile], catalogue: Catalogue) -> dict[str, str]:
    """TOML to paste into lakb.toml, by the name of each file that needs a column map.

    Args:
        files: The files from which `catalogue` was made.
        catalogue: What `survey_sources` gave.
    """
    drafts = {}
    for file in files:
        marked: list[MarkSheet] = file.learned.get("mark sheets", [])
        if any(
            isinstance(each.join, str) or any(one.lacks_maximum for one in each.marks.used) for each in marked
        ):
            maps = [entry for sheet in marked for entry in _of_mark_sheet(sheet, _run(file, catalogue))]
        elif file.name in catalogue.unrecognised:
            maps = _of_table(file, catalogue.settings, _run(file, catalogue))
        else:
            continue
        if maps:
            same_name = sum(other.name.endswith(_name(file)) for other in files) > 1
            drafts[file.name] = "\n".join(
                _toml({"file": file.name if same_name else _name(file), **each}) for each in maps
            )
    return drafts


def _name(file: SourceFile) -> str:
    return file.name.rpartition("/")[2]


def _run(file: SourceFile, catalogue: Catalogue) -> str:
    """The only run of the file's folder, or else the name that the folder would give one."""
    beside = [
        run
        for run in catalogue.runs
        if any(each.file.rpartition("/")[0] == file.folder for each in catalogue.files(run))
    ]
    return beside[0] if len(beside) == 1 else file.place or file.stem


def _of_mark_sheet(sheet: MarkSheet, run: str) -> list[dict[str, Any]]:
    table, join = sheet.grid.table, sheet.join if isinstance(sheet.join, Join) else Join(None)
    single = [
        at
        for kind in ("id", "login", "email", "name")
        for at in sheet.grid.kinds
        if sheet.grid.kinds[at] == kind
    ]
    person = next(iter(single), 0) if join.column is None else join.column
    is_mark = any(each.at == person for each in sheet.marks.used)
    if (table.line, table.header) not in table.sheet.top:  # A map cannot name a header of two rows.
        return []
    if is_mark or sheet.grid.kinds.get(person) in ("first", "last") or not table.header[person]:
        return []
    items = sheet.marks.items
    maxima = {table.header[each.at]: each.maximum or _usual(each.top) for each in sheet.marks.used}
    common = {**_sheet(table), "values": {"run": join.run or run}}
    who, marks = {"person": table.header[person]}, [table.header[item.at] for item in items]
    maps: list[dict[str, Any]] = [
        {
            "table": "submissions",
            **common,
            "columns": who,
            "scores": marks,
            "out_of": {name: maxima[name] for name in marks},
        }
    ]
    if final := sheet.marks.final:
        grade = table.header[final.at]
        maps.append(
            {
                "table": "enrolments",
                **common,
                "columns": who | {"grade": grade},
                "out_of": maxima[grade],
                "ignore": ["*"],
            }
        )
    return maps


def _of_table(file: SourceFile, settings: Settings, run: str) -> list[dict[str, Any]]:
    if not (found := sheets(file, settings)):
        return []
    table = widest_table(file, found[0], settings)
    if sum(map(bool, table.header)) < 2 or not table.sample:
        return []
    # A header holds no times, and is not mostly numbers.
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in table.header)
    has_header = 2 * numbers < len(table.header) and not any(
        _are_times(table, [cell]) for cell in table.header
    )
    names = table.header if has_header else [str(at + 1) for at in range(len(table.header))]
    cells = dict(enumerate(zip(*table.sample, strict=True)))
    at = {
        name: position
        for name, pattern in HEADERS.items()
        for position in reversed(cells)
        if re.fullmatch(pattern, table.folded[position])
    }
    times = [
        position for position in cells if position not in at.values() and _are_times(table, cells[position])
    ]
    if times:
        at["time"] = at["submitted"] = times[0]
    people = [
        position
        for position in cells
        if person_kind(table.header[position]) in ("id", "login", "email", "name")
    ]
    if not has_header:
        people = [position for position in cells if position not in times]
    if "person" not in at and not people:
        return []
    at.setdefault("person", people[0] if people else 0)
    kind = next(kind for kind, columns in COLUMNS.items() if not columns or columns[0] in at)
    columns = {name: names[at[name]] for name in ("run", "person", *COLUMNS[kind]) if name in at}
    entry: dict[str, Any] = {
        "table": kind,
        **_sheet(table),
        **({} if has_header else {"header": False}),
        "columns": columns,
    }
    if not has_header and not times:
        marks = {names[position]: _top([table.header[position], *cells[position]]) for position in people[1:]}
        maxima = {name: _usual(top) for name, top in marks.items() if top is not None}
        entry |= {"table": "submissions", "scores": list(maxima), "out_of": maxima} if maxima else {}
    if "score" in columns:
        entry["out_of"] = heading(columns["score"]).maximum or _usual(_top(cells[at["score"]]) or 100)
    return [entry if "run" in columns else entry | {"values": {"run": run}}]


def _are_times(table: Table, cells: Iterable[str]) -> bool:
    """Whether most of the cells are dates. Of plain numbers only Unix times count, since ids can look like days."""
    texts = pl.Series(
        [cell for cell in cells if re.search(r"\d\D+\d|^1\d{9}(\d{3})?$", cell)], dtype=pl.String
    )
    try:
        return 2 * Calendar("", table.settings, lambda: iter(())).parse(texts, str).count() > len(list(cells))
    except LakbError:  # Dates, of which the order or the year is open.
        return True


def _top(cells: Sequence[str]) -> float | None:
    return max(parse_marks(pl.Series(cells))["points"].drop_nulls(), default=None)


def _usual(top: float) -> float:
    return next((maximum for maximum in USUAL_MAXIMA if top <= maximum), USUAL_MAXIMA[-1])


def _sheet(table: Table) -> dict[str, str]:
    return {"sheet": table.sheet.name} if len(sheets(table.file, table.settings)) > 1 else {}


def _toml(entry: Mapping[str, Any]) -> str:
    lines = "".join(f"{CHECK * (key == 'out_of')}{key} = {_value(value)}\n" for key, value in entry.items())
    return f"[[reading.tables]]\n{lines}"


def _value(value: Any) -> str:
    """JSON's strings, numbers and arrays are TOML's too. Characters that could steer a terminal are escaped."""
    if isinstance(value, dict):
        pairs = (
            f"{key if re.fullmatch('[a-z]+', key) else _value(key)} = {_value(each)}"
            for key, each in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    text = json.dumps(
        int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False
    )
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)
