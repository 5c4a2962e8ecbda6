"""Recognise a gradebook's export in any language, and find its items' columns."""

import html
import re
from dataclasses import dataclass

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.moodle import modules, participants
from lakb.sources.table import Table, find_table, sheets, widest_table

FORM = re.compile(
    r"(?i)\s*[(（](?:(feedback|retroalimentación|comentarios?|comentários?|commento|rétroaction|retroacció)"
    r"|real|brut|punkte|reale|percent\w+|porcenta\w+|pourcentage|prozent|let+(?:er|ra|re|era)|note|buchstabe)[)）]"
)
"""The display type after an item's name. The first group is set for a column of feedback."""
UNKNOWN_FORM = re.compile(r"\s*[(（][^()（）\d]+[)）]()$")
MAXIMUM = re.compile(
    r"(?i)(?:\s*[(\[]\s*(?:/|out of|max(?:imum)?[.:]?)\s*|\s*\[|\s+(?:out of|/)\s*|(?<=\D)/\s*"
    r"|\s*\((?=[\d.,]+\s*(?:p|m|\)$)))"
    r"(\d{1,4}(?:[.,]\d+)?)\s*(?:points|pts|marks)?\s*[)\]]?$"
)
COURSE_TOTAL = re.compile(
    r"(?i)course total|total (del|do|du|da) (curso?|cours|disciplina)|kurs gesamt|totale (del )?corso"
    r"|total$|final grade|コース合計|إجمالي المقرر|итоговая оценка за курс|课程总"
)
ANY_TOTAL = re.compile(
    r"(?i)[^:：]*(\b(totale?|totaal|gesamt|summe|summa|yhteensä|razem|toplam|итог\w*|إجمالي|مجموع)\b"
    r"|合計|合计|总计|總計|总分|합계)[^:：]*"
)
DOWNLOADED = re.compile(r"(?i)last downloaded|última descarga|último download|dernier télécharg|zuletzt aus")
ENGLISH_ITEMS = ("Assignment: ", "Quiz: ", "Course total")
SUSPENDED = ("Suspended", "Suspendido", "Suspenso", "Suspendu", "Gesperrt", "Sospeso")
FIRST_YEAR = 1900
"""A larger number in a header is a year, and no maximum."""


@dataclass
class Item:
    """Something graded, and its columns."""

    title: str
    label: str
    """The title as the file spells it."""
    columns: list[int]
    maximum: float | None
    """As the header states it."""


@dataclass(frozen=True)
class Layout:
    """The positions of a gradebook's columns."""

    people: dict[str, int]
    items: list[Item]
    total: Item | None
    downloaded: int | None
    suspended: int | None


def recognise(file: SourceFile, settings: Settings) -> Table | None:
    """The gradebook in a file, if some column is named as only Moodle names it."""

    def is_header(cells: set[str]) -> bool:
        found = participants.named(cells)
        return participants.has_names(found) or not found.isdisjoint(("email", "id_number"))

    table = find_table(file, settings, is_header)
    if table and any(
        FORM.search(name) or DOWNLOADED.match(name) or name.startswith(ENGLISH_ITEMS) for name in table.header
    ):
        return table
    for sheet in sheets(file, settings):  # Another language.
        table = widest_table(file, sheet, settings)
        if (
            any(map(UNKNOWN_FORM.search, table.header))
            and _downloaded(table) is not None
            and any(participants.EMAIL.fullmatch(cell) for cell in table.sample[0])
        ):
            return table
    return None


def layout(table: Table) -> Layout:
    people, downloaded, suspended = participants.columns(table), _downloaded(table), table.find(*SUSPENDED)
    items = _items(table, {*people.values(), downloaded, suspended})
    total = next((item for item in items if COURSE_TOTAL.match(item.title)), None)
    if (
        not total
        and items
        and downloaded is not None
        and not re.match(modules.PREFIX, last := items[-1].title)
    ):
        # A site that calls its courses units has "Unit total" and "Last downloaded from this unit".
        renamed = (
            ANY_TOTAL.fullmatch(last) and table.header[downloaded].split()[-1:] == last.lower().split()[:1]
        )
        total = items[-1] if renamed or not any(map(FORM.search, table.header)) else None
    items = [item for item in items if item is not total and not ANY_TOTAL.fullmatch(item.title)]
    return Layout(people, items, total, downloaded, suspended)


def _downloaded(table: Table) -> int | None:
    """The column with the time of the download. In any language it is the last, and holds Unix seconds."""
    for at, name in enumerate(table.header):
        if DOWNLOADED.match(name):
            return at
    last = {row[-1] for row in table.sample} if len(table.header) > 3 else set()
    is_time = 0 < len(last) <= 2 and all(re.fullmatch(r"[12]\d{9}", cell) for cell in last)
    return len(table.header) - 1 if is_time else None


def _items(table: Table, taken: set[int | None]) -> list[Item]:
    """An item's display types lie side by side. Two items of one name are told apart by a number."""
    items: list[Item] = []
    known_forms = any(map(FORM.search, table.header))
    pattern = FORM if known_forms or _downloaded(table) is None else UNKNOWN_FORM
    previous = None
    forms: set[str | None] = set()
    for at, name in enumerate(table.header):
        form = pattern.search(name)
        if at in taken or not name or (form and form[1]):
            continue
        if not (
            form or ": " in name or MAXIMUM.search(name) or (not known_forms and _holds_marks(table, at))
        ):
            continue
        label, maximum = _label_and_maximum(name, form)
        title = _in_english(label, table)
        if title == previous and form and form[0] not in forms:
            items[-1].columns.append(at)
        else:
            twins = sum(bool(re.fullmatch(rf"{re.escape(title)}( #\d+)?", item.title)) for item in items)
            items.append(Item(f"{title} #{twins + 1}" if twins else title, label, [at], maximum))
            forms = set()
        previous = title
        forms.add(form[0] if form else None)
    return items


def _label_and_maximum(name: str, form: re.Match[str] | None) -> tuple[str, float | None]:
    before, after = (name[: form.start()], name[form.end() :]) if form else ("", name)
    maximum = None
    if (stated := MAXIMUM.search(after)) and 0 < (number := float(stated[1].replace(",", "."))) <= FIRST_YEAR:
        after, maximum = after[: stated.start()], number
    return html.unescape(before + after).strip() or name, maximum


def _in_english(title: str, table: Table) -> str:
    if not {"firstname", "emailaddress"}.isdisjoint(table.folded):
        return title
    return modules.in_english(title, colon="prénom" not in table.folded)


def _holds_marks(table: Table, at: int) -> bool:
    """Whether a column that someone added by hand has small numbers in it, and nothing else."""
    cells = {row[at] for row in table.sample} - {"", "-"}
    return bool(cells) and all(re.fullmatch(r"\d{1,3}([.,]\d+)?\s*%?", cell) for cell in cells)
