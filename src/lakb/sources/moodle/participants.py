"""The participants list, and the columns about people with which the gradebook starts too."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from lakb.errors import LakbError
from lakb.settings import Settings
from lakb.sources.files import SourceFile
from lakb.sources.moodle.context import Context
from lakb.sources.reader import Batch, Tally
from lakb.sources.roles import ROLE_WORDS
from lakb.sources.table import Rows, Table, find_table, header_words, sheets, widest_table
from lakb.sources.table.times import each_distinct

NAME = "participants"
HEADERS = {
    "first": "First name, Given name, Nombre, Nome, Prénom, Vorname, Nom, Voornaam, Etunimi, 名, الاسم الأول, Имя",
    "last": "Last name, Surname, Family name, Apellido(s), Apellido, Sobrenome, Apelido, Nom de famille, "
    "Nachname, Cognome, Cognoms, Achternaam, Sukunimi, Nom, 姓, الاسم الأخير, Фамилия",
    "name": "Full name, First name / Last name, First name / Surname, User full name",
    "email": "Email address, Email, Dirección de correo, Endereço de email, Adresse de courriel, "
    "E-Mail-Adresse, Indirizzo email, Adreça electrònica, E-mailadres, Sähköpostiosoite, "
    "メールアドレス, عنوان البريد الإلكتروني, Адрес электронной почты",
    "id_number": "ID number, Número de ID, Número de identificação, Numéro d'identification, ID-Nummer, "
    "Codice identificativo, Número ID, Matrikelnummer, Tunnistenumero, IDナンバ, رقم المُعرَّف",
    "username": "Username, Nombre de usuario, Nom d'utilisateur, Anmeldename",
    "roles": "Roles, Role, Rôles, Rollen, Ruoli, Papéis, Rols",
    "groups": "Groups, Group, Grupos, Groupes, Gruppen, Gruppi, Grups, Groepen, グループ, المجموعات, Группы",
    "institution": "Institution, Institución, Instituição, Istituzione, 所属組織, المؤسسة",
    "department": "Department, Departamento, Département, Abteilung, Dipartimento, 部署, القسم",
}
named = header_words(HEADERS)
ATTRIBUTES = ("email", "id_number", "username", "groups", "institution", "department")
FILE_NAME = re.compile(r"courseid_(\d+)_participants")
EMAIL = re.compile(r"[^@\s]+@[^@\s]+")


def recognise(file: SourceFile, settings: Settings) -> Table | None:
    def is_header(cells: set[str]) -> bool:
        found = named(cells)
        return has_names(found) and not found.isdisjoint(
            ("email", "id_number", "username", "roles", "groups")
        )

    table = find_table(file, settings, is_header)
    if FILE_NAME.search(file.stem):  # It may be in another language.
        return table or next((widest_table(file, sheet, settings) for sheet in sheets(file, settings)), None)
    if not table or "roles" in named(set(table.folded)):
        return table
    # Any mark sheet starts with names and addresses too, so other columns are evidence against Moodle.
    return table if all(named({name}) for name in table.folded if name) else None


def read(table: Table, context: Context, tally: Tally) -> Iterator[Batch]:
    at = columns(table)
    if unused := [name for position, name in enumerate(table.header) if name and position not in at.values()]:
        tally.notes.append(f"These columns are not used: {', '.join(unused[:10])}.")
    for rows in table.batches(tally, at.values()):
        role = each_distinct(
            rows.text(at.get("roles")), lambda roles: pl.Series(map(_role, roles), dtype=pl.String)
        )
        listed = rows.kept(run=pl.lit(context.run), role=role, **people(rows, at))
        yield "enrolments", listed
        yield "participants", listed.select("run", "person")
        if "groups" in listed:
            groups = listed.select("run", "person", group=pl.col("groups").str.split(", "))
            yield "members", groups.explode("group").drop_nulls()


def has_names(found: set[str]) -> bool:
    return {"first", "last"} <= found or "name" in found


def columns(table: Table, names: Sequence[str] = ("first", "last")) -> dict[str, int]:
    """The columns about people. In an unknown language the `names` come first, and addresses are known by sight."""
    at = {
        key: found for key, names in HEADERS.items() if (found := table.find(*names.split(", "))) is not None
    }
    for position in range(len(table.header)):
        if any(EMAIL.fullmatch(row[position]) for row in table.sample):
            at.setdefault("email", position)
    if not has_names(set(at)) and min(at.values(), default=0) >= len(names):
        at |= {key: position for position, key in enumerate(names)}
    if not at.keys() & {"email", "id_number", "username", "name", "last"}:
        raise LakbError(
            f"{table.where}, line {table.line}: no column says whose row it is, such as 'Email address'."
        )
    return at


def name_columns(table: Table) -> list[int]:
    return [position for key, position in columns(table).items() if key in ("first", "last", "name", "email")]


def people(rows: Rows, at: dict[str, int], repeats: bool = False) -> dict[str, pl.Series]:
    """The person, their name and their attributes. Moodle's own id is absent, so they must be matched.

    With `repeats`, one person may have several rows.
    """
    rows.tally.borrowed_ids = True
    cells = pl.DataFrame({key: rows.text(at.get(key)).replace("-", None) for key in HEADERS})
    name = pl.coalesce(
        "name", pl.concat_str("first", "last", separator=" ", ignore_nulls=True).replace("", None)
    )
    cells = cells.with_columns(name=name, email=pl.col("email").str.to_lowercase())
    # Two people with nothing but one name must stay two.
    numbered = (
        pl.when(name.is_duplicated() & (not repeats))
        .then(pl.format("{} (line {})", name, rows.lines))
        .otherwise(name)
    )
    person = cells.select(pl.coalesce("email", "username", "id_number", numbered)).to_series()
    rows.reject(person.is_null(), None, "that should say whose row this is holds nothing.")
    if "last" in at:  # Moodle insists on both names, so this is a row that someone added, such as "Average".
        rest = cells.select(pl.coalesce("last", "email", "username", "id_number")).to_series()
        rows.leave_out(rest.is_null(), "not a person")
    return {"person": person, "name": cells["name"]} | {key: cells[key] for key in ATTRIBUTES if key in at}


def _role(roles: str) -> str | None:
    """Someone with several roles is a student if one of them is."""
    found = {ROLE_WORDS.get(role.strip().casefold()) for role in roles.split(",")}
    return "student" if "student" in found else "staff" if "staff" in found else None
