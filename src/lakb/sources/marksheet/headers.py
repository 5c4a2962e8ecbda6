"""What the headers and row labels of a mark sheet say, in the commonest languages."""

import re
from dataclasses import dataclass
from unicodedata import normalize

from lakb.sources.table import fold

_STUDENT = (
    "student|learner|pupil|candidate|user|participant|alumno|aluno|estudiante|étudiant|etudiant|élève|eleve"
)
PEOPLE = {
    "id": re.compile(
        rf"(?:{_STUDENT}|person|sis|sisuser|orgdefined|roll|reg|registration|enroll?ment|matric|matriculation|index)"
        rf"(?:id|no|nr|num|number|code)|id(?:number|no)?|sid|uid|usn|netid|(?:id|no|n|nº|numéro|numero)(?:{_STUDENT})"
        r"|matrikel(?:nummer|nr)?|matr[ií]c[uo]l[ae]|dni|nia|c[oó]digo|identifiant|学号|学籍番号"
        r"|n(?:ume)?r(?:albumu|indeksu)|studentnummer|αμ|αεμ"
    ),
    "login": re.compile(r"username|login(?:id)?|usuario|benutzername"),
    "email": re.compile(rf"(?:{_STUDENT})?e?mail(?:address|adresse|id)?|correo(?:electr[oó]nico)?|courriel"),
    "first": re.compile(r"(?:first|given|fore)names?|first|pr[ée]nom|vorname|voornaam|imię|имя|όνομα"),
    "last": re.compile(
        r"(?:last|family|sur)name|last|apellidos?|nachname|cognome|sobrenome|achternaam|nazwisko|фамилия|επώνυμο"
    ),
    "name": re.compile(
        rf"(?:{_STUDENT}|full)?names?|nameof(?:the)?student|(?:{_STUDENT}|person)s?|nom(?:bre|e)?(?:complet[oa]?)?"
        r"|nom(?:et)?pr[ée]nom|nombreyapellidos|apellidosynombre|naam|фио|студент|ονοματεπώνυμο|姓名|氏名"
    ),
}
"""The kinds of column that say who a student is, by their folded headers."""


def _words(words: str) -> re.Pattern[str]:
    """Any of these as a whole word, which a number may follow."""
    return re.compile(rf"(?<![^\W\d_])(?:{words})(?![^\W\d_])", re.IGNORECASE)


_MARK = (
    "marks?|grades?|scores?|results?|notes?|notas?|calificaci[oó]n|voto|cijfer|ocena|оценка|балл|βαθμ[οό][σς]"
    "|成[绩績]"
)
WORK = _words(
    r"quiz(?:zes)?|tests?|exams?|examen|examination|mid ?terms?|assignments?|assessments?|essays?|projects?|labs?"
    r"|homework|coursework|reports?|presentations?|practicals?|portfolio|viva|hw|cw|ca|tma|cma|tp|td|cc|ds|pec"
    r"|devoir|partiel|contrôle|projet|parcial|tarea|prueba|pr[aá]ctica|trabajo|prova|trabalho|klausur|prüfung"
    r"|aufgabe|übung|toets|hausarbeit|esame|egzamin|kolokwium|экзамен|тест|контрольная|εργασία|εξέταση"
    r"|(?:平时|期中|期末|考试)(?:成绩)?|(?:[aqt]|question|task)\W*(?=\d)"
)
MARK = _words(f"{_MARK}|points|pts|punkte|final")
TOTAL = _words(
    r"(?:sub|grand ?)?total[e]?|sum|average|avg|mean|overall|aggregate|moyenne|promedio|m[eé]dia|gesamt\w*|summe"
    r"|suma|итог\w*|总评|numerator|best(?= (?:of )?\d)"
)
NO_MARK = _words(
    r"age|edad|year|born|birth|dob|sex|gender|group|groupe|grupo|gruppe|team|section|class|room|seat|semester|cohort"
    r"|phone|mobile|zip|postcode|code|id|s\W*no|sl\W*no|sr\W*no|date"
    r"|time(?: taken| spent)?|timestamp|lateness|late|penalty|rank|position"
    r"|credits?|ects|gpa|cgpa|attendance|absences?|attempts?|clicks|views|visits|logins|minutes|hours|days|count"
    r"|weight|denominator|scheme symbol|weighted grade|max points|h:m:s"
    r"|unnamed|comments?|feedback|remarks?|similarity|turnitin|plagiarism|extension|level|fees?|height"
)
NOT_EARNED_HERE = _words("previous|prior|target|predicted|expected|entry|admission")
"""Marks from before the course, and forecasts."""
OPTIONAL = _words("re-?sits?|re-?takes?|make-?up|bonus|extra|optional|rattrapage|recuperaci[oó]n")
ITS_MAXIMUM = re.compile(r".*(?:maxpoints|possible)|outof|max(?:imum)?(?:marks?|score)?")
"""The folded header of a column that says what the one before it is out of."""
COUNTER = re.compile(r"|n|no|nr|nº|num|number|index|row|sn|x")
QUESTION = re.compile(r"(?:q|question|task|part|ex|exercise|aufgabe)?\d+[a-z]?")
OVERRIDE = re.compile(rf"adjustedfinalgrade.*|override(?:{_MARK})")
OVERALL = re.compile(
    rf"(?:calculated|weighted)?(?:final|overall|course|module|unit)(?:course|module)?(?:{_MARK}|total|average"
    rf"|percent(?:age)?)(?:numerator)?|overall|weighted(?:total|average)|(?:{_MARK})finale?|(?:end|gesamt)note"
    r"|moyenneg[ée]n[ée]rale|итог\w*|总评"
)
PERCENTAGE = re.compile(r"percent(?:age)?|(?:grand)?total(?:percent(?:age)?)")
SUM = re.compile(
    rf"(?:grand)?total(?:{_MARK}|points)?|average|avg|mean|moyenne|promedio|m[eé]dia|gesamt|summe|suma?"
)
BARE_MARK = re.compile(rf"{_MARK}|final")
FINALS = (OVERRIDE, OVERALL, PERCENTAGE, SUM, BARE_MARK)
"""Folded titles of a final grade, the surest first."""

STATED_MAXIMA = re.compile(
    r"(?:points|marks?)?(?:possible|available|outof)(?:points|marks?)?|fullmarks?|bar[eè]me|sur|sobre|notemax\w*"
)
MAXIMA = re.compile(
    r"(?:max|maximum|m[aá]xim[oa]|maximale?|total)(?:possible)?(?:marks?|points?|scores?|pts|punkte)?|points|punkte"
)
"""Above the students, the highest possible marks. Below them it may be the highest given."""
LABEL = re.compile(
    rf"{STATED_MAXIMA.pattern}|{MAXIMA.pattern}|(?:class|overall|group|course)?(?:average|avg|mean|median|mode|totals?|sum"
    r"|min(?:imum)?|highest|lowest|std?(?:andard)?dev(?:iation)?|std|sd|count|passrate|moyenne(?:declasse|delaclasse)?|promedio"
    r"|m[eé]dia|durchschnitt|mittelwert|среднее)(?:marks?|scores?|grade)?|weight(?:s|ing|age)?|coef\w*|(?:due)?date|due|deadline"
    r"|(?:group|section)\w\d?"
)
"""The folded label of a row that is no student's."""
STATISTIC = _words(
    r"average|avg|median|deviation|stdev|totals?|highest|lowest|maximum|minimum|number|students|scores?|^note(?= )"
    r"|moyenne|[ée]cart|m[ée]diane?|promedio|desviaci[oó]n|\w*durchschnitt|mittelwert|anzahl|gemiddeld\w*|średnia"
    r"|средн\w+(?= )|итого|μέσος|平均\w*"
)
"""Words that a longer label may have, and a name does not."""

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_MAXIMUM = re.compile(
    rf"[(\[]?\s*(?:\b(?:out ?of|max(?:imum)?\.?(?: ?(?:marks?|points|score))?|sur|sobre|von|из)[\s:=]*|/\s*){_NUMBER}"
    rf"(?![/\d])(?:\s*(?:points|pts|marks|punkte))?\s*[)\]]?"
    rf"|[(\[]?\s*{_NUMBER}\s*(?:points|pts?|marks|punkte|puntos|pontos)\b\.?\s*[)\]]?",
    re.IGNORECASE,
)
_BLACKBOARD = re.compile(rf"\s*\[Total Pts: (?:up to )?{_NUMBER}\s*(\w*).*")
_BRIGHTSPACE = re.compile(rf"(?: Points Grade)?\s*<\w+ MaxPoints:{_NUMBER}(?: Weight:{_NUMBER})?.*")


@dataclass(frozen=True)
class Heading:
    """A column's header, taken apart."""

    title: str
    maximum: float | None = None
    weight: float | None = None
    """As in `Essay (40%)`. The marks may be out of that, or out of 100."""
    number: float | None = None
    """As in `Quiz (15)`, `Quiz 5/10` and `Quiz 5 Points`: a maximum, or else a serial number or part of a date."""
    is_bracketed: bool = False


def heading(header: str) -> Heading:
    """The title of a column, and what its header says about the highest possible mark."""
    header = normalize("NFKC", header)
    if found := _BLACKBOARD.search(header):
        return Heading(header[: found.start()], 100 if found[2] == "Percentage" else _number(found[1]))
    if found := _BRIGHTSPACE.search(header):
        return Heading(header[: found.start()], _number(found[1]), _number(found[2]))
    title, maximum, weight = (
        header.replace("_", " ") if re.search("(?i)out_of", header) else header,
        None,
        None,
    )
    if found := re.search(rf"[(\[]?\s*{_NUMBER}\s*%\s*[)\]]?", title):
        title, weight = _without(title, found), _number(found[1])
    # In a date or an academic year, a stroke gives no maximum.
    dateless = re.sub(r"\b(?:\d\d?/\d\d?/\d+|\d{4}/\d+|\d\d?/0\d)\b", lambda date: "~" * len(date[0]), title)
    if found := _MAXIMUM.search(dateless):
        maximum = _number(found[1] or found[2])
        if re.search(r"(?i)(?:^| )\d\d?/\d\d?$|^[^\d(\[]*[^\W\d] \d\d? (?:points|pts|marks)$", title):
            return Heading(_without(title, found) or header, None, weight, maximum)
        title = _without(title, found)
    elif found := re.search(r"(?i)[(\[]?\s*(?:%|\bpercent(?:age)?\b)\s*[)\]]?", title):
        title, maximum = _without(title, found) or "Percentage", 100
    elif found := re.search(rf"[(\[]{_NUMBER}[)\]]$", title):
        return Heading(_without(title, found) or header, None, weight, _number(found[1]), is_bracketed=True)
    return Heading(title or header, 100 if weight == 100 and not maximum else maximum, weight)


def is_total(title: str) -> bool:
    """Whether a title is that of a total, as `Total of quizzes` is and `Total internal reflection` is not."""
    if any(form.fullmatch(fold(title)) for form in FINALS):
        return True
    if not (found := TOTAL.search(title)):
        return False
    rest = NO_MARK.sub("", MARK.sub("", WORK.sub("", title[found.end() :])))
    return len(re.findall(r"[^\W\d_]{5,}", rest)) < 2


def person_kind(header: str) -> str | None:
    """Which of `PEOPLE` a header is, if any."""
    return next((kind for kind, pattern in PEOPLE.items() if pattern.fullmatch(fold(header))), None)


def _without(text: str, found: re.Match[str]) -> str:
    return f"{text[: found.start()]} {text[found.end() :]}".strip(" -–:,")


def _number(text: str | None) -> float | None:
    return float(text.replace(",", ".")) or None if text else None
