"""Find a log's columns, by their names in the commonest languages or else by what they hold."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.moodle.modules import PREFIX
from lakb.sources.table import Table, find_table, header_words, sheets

HEADERS = {
    "time": "Time, Hora, Heure, Zeit, Data/Ora, Tijd, Aika",
    "name": "User full name, Nombre completo del usuario, Nome completo, Nome completo do utilizador, "
    "Nom complet de l'utilisateur, Nom complet de l'usuari, Vollständiger Name, Nome completo dell'utente",
    "affected": "Affected user, Usuario afectado, Usuário afetado, Utilisateur concerné, Betroffene/r Nutzer/in",
    "context": "Event context, Contexto del evento, Contexto do evento, Contexte de l'événement, "
    "Ereigniskontext, Contesto dell'evento, Context de l'esdeveniment",
    "component": "Component, Componente, Composant, Komponente",
    "event": "Event name, Nombre evento, Nome do evento, Nom de l'événement, Ereignisname, Evento, "
    "Nom de l'esdeveniment",
    "description": "Description, Descripción, Descrição, Beschreibung, Descrizione, Descripció",
    "origin": "Origin, Origen, Origem, Origine, Herkunft",
    "course": "Course, Curso, Cours, Kurs, Corso, Curs",
}
_named = header_words(HEADERS)
DESCRIBED = re.compile(r"[Uu]ser with (?:the )?id '?([^' ]*)")
CLOCK = re.compile(r".{0,40}\d.{0,20}\d:\d\d.{0,15}")
ORIGIN = re.compile(r"web|cli|ws|restore")
ADDRESS = re.compile(r"\d+(\.\d+){3}|[0-9a-f]*(:[0-9a-f]*){3,}")
CONTEXT = re.compile(r"[^:：]{1,60}(:\s|：).+", re.DOTALL)


@dataclass(frozen=True)
class Layout:
    """The positions of a log's columns."""

    time: int
    name: int | None
    affected: int | None
    context: int | None
    component: int | None
    event: int | None
    description: int | None
    origin: int | None
    course: int | None


def recognise(file: SourceFile, settings: Settings) -> Table | None:
    def is_header(cells: set[str]) -> bool:
        named = _named(cells)
        return {"context", "name"} <= named or {"context", "description", "time"} <= named

    if table := find_table(file, settings, is_header):
        return table
    for sheet in sheets(file, settings):
        rows = [(line, row) for line, row in sheet.top if any(row)]
        dated = [
            index for index, (_, row) in enumerate(rows) if len(row) > 3 and any(map(CLOCK.fullmatch, row))
        ]
        described = sum(any(map(DESCRIBED.search, rows[index][1])) for index in dated)
        if described > len(rows) / 4:
            line, header = (
                rows[dated[0] - 1] if dated[0] else (0, [f"{n + 1}" for n in range(len(rows[0][1]))])
            )
            return Table(file, sheet, line, header, settings)
    return None


def layout(table: Table) -> Layout:
    if "log layout" not in table.file.learned:
        table.file.learned["log layout"] = _layout(table)
    return table.file.learned["log layout"]


def course(table: Table) -> tuple[str | None, str | None]:
    """The id and the title of the course that the first rows show being viewed."""
    if "logged course" not in table.file.learned:
        table.file.learned["logged course"] = _course(table)
    return table.file.learned["logged course"]


def _layout(table: Table) -> Layout:
    at = {key: table.find(*names.split(", ")) for key, names in HEADERS.items()}
    columns = [[row[position] for row in table.sample] for position in range(len(table.header))]
    free = [position for position in range(len(columns)) if position not in at.values()]

    def take(key: str, fits: Callable[[list[str]], float], least: float) -> None:
        best = max(free, key=lambda position: fits(columns[position]), default=None)
        if at.get(key) is None and best is not None and fits(columns[best]) > least * len(table.sample):
            at[key] = best
            free.remove(best)

    def matching(test: Callable[[str], object]) -> Callable[[list[str]], int]:
        return lambda cells: sum(bool(test(cell)) for cell in cells)

    translated = at["name"] is None or at["context"] is None
    take("description", matching(DESCRIBED.search), 0.1)
    take("time", matching(CLOCK.fullmatch), 0.5)
    take("origin", matching(ORIGIN.fullmatch), 0.5)
    take("address", matching(ADDRESS.fullmatch), 0.5)
    if translated and at["description"] is not None:
        if free[:1] == [0] and at["time"] == 1 and len(columns) == 10:  # A site's log starts with the course.
            at["course"] = free.pop(0)
        take("context", matching(CONTEXT.fullmatch), 0.3)
        ids = [match[1] if (match := DESCRIBED.search(cell)) else "" for cell in columns[at["description"]]]
        take("name", lambda cells: _in_step(ids, cells), 0.8)
        if at["context"] is not None:
            words = [cell.partition(": ")[0] for cell in columns[at["context"]]]
            take("component", lambda cells: sum(map(str.__eq__, words, cells)), 0)
        if at["name"] is None and len(set(ids) - {""}) <= 1 and free:  # The ids are masked.
            at["name"] = free[0]
    if at["affected"] is None and at["name"] is not None and at["context"] == at["name"] + 2:
        at["affected"] = at["name"] + 1
    time = at["time"] if at["time"] is not None else table.column("Time")
    return Layout(time, **{key: at[key] for key in HEADERS if key != "time"})


def _course(table: Table) -> tuple[str | None, str | None]:
    at = layout(table)
    if at.description is None or at.course is not None:
        return None, None
    ids: Counter[str] = Counter()
    titles: Counter[str] = Counter()
    for row in table.sample:
        ids.update(re.findall(r"course with (?:the )?id '(\d+)'", row[at.description]))
        if at.context is not None and "viewed the course with id" in row[at.description]:
            titles[re.sub(PREFIX, "", row[at.context])] += 1
    return max(ids, key=ids.__getitem__, default=None), max(titles, key=titles.__getitem__, default=None)


def _in_step(ids: list[str], cells: list[str]) -> float:
    """How nearly each id has one value and each value one id, as a number of rows."""
    pairs = {(id_, cell) for id_, cell in zip(ids, cells, strict=True) if id_}
    distinct = min(len({id_ for id_, _ in pairs}), len({cell for _, cell in pairs} - {"", "-"}))
    return len(cells) * distinct / max(len(pairs), 1)
