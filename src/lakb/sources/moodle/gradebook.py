"""The gradebook's export: a row for each student and a column for each form of each item's grade."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

import polars as pl

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.marks import marks, scores
from lakb.sources.moodle import participants
from lakb.sources.reader import Batch, Tally
from lakb.sources.table import Rows, Table, find_table, sheets, widest_table

NAME = "gradebook"
FORM = re.compile(
    r"(?i)\s*\((?:(feedback|retroalimentación|comentarios?|comentários?|commento|rétroaction|retroacció)"
    r"|real|brut|punkte|reale|percent\w+|porcenta\w+|pourcentage|prozent|let+(?:er|ra|re|era)|note|buchstabe)\)"
)
MAXIMUM = re.compile(
    r"(?i)(?:\s*[(\[]\s*(?:/|out of|max(?:imum)?[.:]?)\s*|\s*\[|\s+(?:out of|/)\s*|(?<=\D)/\s*"
    r"|\s*\((?=[\d.,]+\s*(?:p|m|\)$)))"
    r"(\d{1,4}(?:[.,]\d+)?)\s*(?:points|pts|marks)?\s*[)\]]?$"
)
COURSE_TOTAL = re.compile(
    r"(?i)course total|total (del|do|du|da) (curso?|cours|disciplina)|kurs gesamt|totale (del )?corso"
    r"|total$|final grade"
)
SUBTOTAL = re.compile(r"(?i)[^:]*\b(totale?|gesamt|summe)\b[^:]*")
DOWNLOADED = re.compile(r"(?i)last downloaded|última descarga|último download|dernier télécharg|zuletzt aus")
MOODLE_ITEMS = ("Assignment: ", "Quiz: ", "Course total")
QUIZ = r"(?i)^(quiz|cuestionario|questionário|test|teste|qüestionari|tentti): "
USUAL_MAXIMA = ((8, 10), (16, 20), (80, 100))
"""If the best mark is from the first number to the second, the second is taken as the maximum.

A lower best mark could as well be out of 6, 15, 60 or 75, and a wrong maximum would flag good students.
"""
ROUND_MAXIMA = (1, 5, 15, 25, 30, 40, 50)
"""These are taken as the maximum if two students have just that mark and nobody has more."""


@dataclass
class Item:
    """Something graded, and its columns."""

    title: str
    columns: list[int]
    maximum: float | None


def recognise(file: SourceFile, settings: Settings) -> Table | None:
    def is_header(cells: set[str]) -> bool:
        found = participants.named(cells)
        return participants.has_names(found) or not found.isdisjoint(("email", "id_number"))

    table = find_table(file, settings, is_header)
    if table and any(
        FORM.search(name) or DOWNLOADED.match(name) or name.startswith(MOODLE_ITEMS) for name in table.header
    ):
        return table
    for sheet in sheets(file, settings):  # Another language.
        table = widest_table(file, sheet, settings)
        graded = sum(bool(re.search(r".\([^()]+\)$", name)) for name in table.header)
        if (
            graded
            and _downloaded(table) is not None
            and any(participants.EMAIL.fullmatch(cell) for cell in table.sample[0])
        ):
            return table
    return None


def read(table: Table, run: str, tally: Tally) -> Iterator[Batch]:
    at, downloaded = participants.columns(table), _downloaded(table)
    items = _items(table, {*at.values(), downloaded})
    total = next((item for item in items if COURSE_TOTAL.match(item.title)), None)
    if not total and items and not any(map(FORM.search, table.header)) and downloaded is not None:
        total = None if ": " in items[-1].title else items[-1]
    items = [item for item in items if item is not total and not SUBTOTAL.fullmatch(item.title)]
    titles = pl.Series([item.title for item in items], dtype=pl.String)
    kind = pl.when(titles.str.contains(QUIZ)).then(pl.lit("computer"))
    listed = pl.DataFrame({"assessment": titles, "title": titles}).with_columns(run=pl.lit(run), kind=kind)
    for rows in table.batches(tally, range(len(table.header)), [downloaded]):
        person = participants.people(rows, at)
        marked = rows.time(downloaded)
        cells = [_cells(rows, item) for item in items]
        _settle_maxima(items, cells, total, _cells(rows, total) if total else None, tally)
        who: dict[str, pl.Series | pl.Expr] = {"run": pl.lit(run), "person": person["person"]}
        yield "enrolments", rows.kept(**who | person, role=pl.lit("student"))
        day = marked.dt.convert_time_zone(table.settings.timezone).dt.date()
        yield "assessments", listed.with_columns(recorded=pl.lit(day.min(), pl.Date))
        if total:
            grades = rows.kept(**who, grade=scores(_cells(rows, total), total.maximum), recorded=day)
            yield "enrolments", grades.drop_nulls("grade")
        each = [
            rows.kept(
                **who,
                assessment=pl.lit(item.title),
                marked=marked,
                recorded=day,
                score=scores(found, item.maximum),
                keep=found["marked"],
            ).filter("keep")
            for item, found in zip(items, cells, strict=True)
        ]
        if each:
            yield "submissions", pl.concat(each)


def _downloaded(table: Table) -> int | None:
    for at, name in enumerate(table.header):
        cells = {row[at] for row in table.sample}
        if DOWNLOADED.match(name) or (
            cells
            and at > 2
            and len(cells) <= 2
            and at == len(table.header) - 1
            and all(re.fullmatch(r"[12]\d{9}", cell) for cell in cells)
        ):
            return at
    return None


def _items(table: Table, taken: set[int | None]) -> list[Item]:
    """An item's forms lie side by side. Two items of one name are told apart by a number."""
    items: list[Item] = []
    translated = not any(map(FORM.search, table.header)) and _downloaded(table) is not None
    previous = None
    forms: set[str | None] = set()
    for at, name in enumerate(table.header):
        form = FORM.search(name) or (re.search(r"\s*\([^()\d]+\)()$", name) if translated else None)
        if at in taken or not name or (form and form[1]):
            continue
        if not form and not (": " in name or MAXIMUM.search(name) or _holds_marks(table, at)):
            continue
        before, after = (name[: form.start()], name[form.end() :]) if form else ("", name)
        stated = MAXIMUM.search(after)
        maximum = float(stated[1].replace(",", ".")) if stated else None
        if stated and maximum is not None and not 0 < maximum <= 1900:  # A year.
            stated = maximum = None
        title = html.unescape(before + (after[: stated.start()] if stated else after)).strip() or name
        if title == previous and form and form[0] not in forms:
            items[-1].columns.append(at)
        else:
            twins = sum(
                re.fullmatch(rf"{re.escape(title)}( #\d+)?", item.title) is not None for item in items
            )
            items.append(
                Item(f"{title} #{twins + 1}" if twins else title, [at], _given(title, table) or maximum)
            )
            forms = set()
        previous = title
        forms.add(form[0] if form else None)
    return items


def _holds_marks(table: Table, at: int) -> bool:
    """Whether a column that someone added by hand has small numbers in it, and nothing else."""
    cells = {row[at] for row in table.sample} - {"", "-"}
    unformed = not any(map(FORM.search, table.header))
    return unformed and bool(cells) and all(re.fullmatch(r"\d{1,3}([.,]\d+)?\s*%?", cell) for cell in cells)


def _given(title: str, table: Table) -> float | None:
    maxima = {pattern.casefold(): value for pattern, value in table.settings.reading.maxima.items()}
    matching = (value for pattern, value in maxima.items() if fnmatchcase(title.casefold(), pattern))
    return maxima.get(title.casefold()) or next(matching, None)


def _cells(rows: Rows, item: Item) -> pl.DataFrame:
    forms = [marks(rows, at, item.maximum) for at in item.columns]
    return pl.select(pl.coalesce(form[name] for form in forms).alias(name) for name in forms[0].columns)


def _settle_maxima(
    items: list[Item],
    cells: list[pl.DataFrame],
    total: Item | None,
    totals: pl.DataFrame | None,
    tally: Tally,
) -> None:
    """Points state no maximum. Take a usual one where the marks bear it out, and else give no score."""
    pairs = list(zip(items, cells, strict=True))
    assumed, unknown = {}, []
    for item, found in [*pairs, *([(total, totals)] if total and totals is not None else [])]:
        bare = found.filter(pl.col("percent").is_null())["points"].drop_nulls()
        if item.maximum or bare.is_empty():
            continue
        if item is total and len(cells) > 1 and _is_sum(found["points"], cells):
            maxima = [other.maximum for other, theirs in pairs if theirs["points"].count()]
            item.maximum = sum(filter(None, maxima)) if all(maxima) else None
        else:
            item.maximum = _usual_maximum(bare)
        if item.maximum:
            assumed[item.title] = item.maximum
        else:
            unknown.append(item.title)
    advice = "Export the gradebook with the Percentage display type, or set reading.maxima."
    if assumed:
        listed = ", ".join(f"{title} ({maximum:g})" for title, maximum in list(assumed.items())[:20])
        tally.notes.append(f"The file states no maxima. These were judged from the marks: {listed}. {advice}")
    if unknown:
        tally.notes.append(
            f"No scores were taken for {', '.join(unknown[:20])}: the maximum is unknown. {advice}"
        )


def _usual_maximum(points: pl.Series) -> float | None:
    best = points.sort()[-1]
    if best in ROUND_MAXIMA and (points == best).sum() > 1:
        return best
    return next((maximum for least, maximum in USUAL_MAXIMA if least <= best <= maximum), None)


def _is_sum(totals: pl.Series, cells: list[pl.DataFrame]) -> bool:
    sums = pl.select(pl.sum_horizontal(found["points"] for found in cells)).to_series()
    return bool(((totals - sums).abs() < 0.01 * len(cells)).all())
