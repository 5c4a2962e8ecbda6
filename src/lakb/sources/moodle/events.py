"""What Moodle's events mean. The log report, the log table and backups all use these definitions."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import polars as pl


class Meaning(NamedTuple):
    """How to know one kind of event in each form of the log."""

    event_class: str
    """A pattern for the log table's `eventname`."""
    description: str
    """A pattern for the log report's Description, which is never translated."""
    names: str = ""
    """The report's Event name in some languages, with `|` between them, for a log with no descriptions."""


KINDS = {
    "submit": Meaning(
        r"(quiz.*attempt|assign.*assessable)_submitted$",
        "has submitted the (?:attempt|submission) with id|submission sent to Turnitin",
        "A submission has been submitted.|Se ha enviado una entrega|Travail de devoir remis"
        "|Eine Lösung wurde abgegeben.|Effettuata una consegna|S'ha tramès una tramesa."
        "|Foi enviada uma nova submissão do trabalho.|課題が提出されました。|تسليم تم تقديمه"
        "|Quiz attempt submitted|Intento enviado|Tentative de test envoyée|Testversuch eingereicht"
        "|Inviato tentativo quiz|S'ha tramès l'intent del qüestionari|Tentativa de Teste submetida",
    ),
    "remove": Meaning(
        r"assign.*submission_removed$", " removed the submission with id", "Submission removed."
    ),
    "start": Meaning(r"forum.*discussion_created$", "has created the discussion with id"),
    "reply": Meaning(r"forum.*post_created$", "has created the post with id"),
    "unenrol": Meaning(r"user_enrolment_deleted$", " unenrolled the user with id"),
    "enrol": Meaning(r"user_enrolment_created$", " enrolled the user with id"),
    "change enrolment": Meaning(r"user_enrolment_updated$", " updated the enrolment for the user with id"),
    "take role": Meaning(r"role_unassigned$", " unassigned the role with id"),
    "give role": Meaning(r"role_assigned$", " assigned the role with id"),
    "add to group": Meaning(r"group_member_added$", r" added the user with id \S+ to the group"),
    "remove from group": Meaning(r"group_member_removed$", r" removed the user with id \S+ from the group"),
    "extend": Meaning(
        r"assign.*(extension_granted|user_override_created)$",
        r"has granted an extension for| created the override with id \S+ for the assign.* for the user",
    ),
    "teach": Meaning(
        r"course_(module|section)_(created|updated|deleted)$|course_(updated|restored|backup_created)$"
        r"|grading_(table|form)_viewed$|submission_graded$|all_submissions_downloaded$"
        r"|question_manually_graded$|report_(log|loglive|participation).*event.*report_viewed$"
        r"|gradereport_grader|quiz.*(edit_page|report)_viewed$|grade_exported$|attendance_taken$"
        r"|course_reset_started$",
        r"(?:created|updated|deleted) (?:the '\w+' activity|section number)"
        r"|(?:updated|restored) the course with id"
        r"|viewed the (?:grading (?:table|form)|(?:live )?log report for the course|grader report"
        r"|edit page for the quiz|course participation report|report '\w+' for the quiz)"
        r"|has graded the submission|downloaded all the submissions|manually graded|took attendance"
        r"|created a backup|started the reset|exported grades",
        "The submission has been graded.|Se ha calificado el envío.|Travail de devoir évalué"
        "|Die Lösung wurde bewertet.|Valutata una consegna|La tramesa s'ha avaluat.|A submissão foi avaliada."
        "|Course module created|Módulo de curso creado|Module de cours créé|Kursmodul angelegt"
        "|Creato modulo corso|Mòdul de curs creat|Módulo de disciplina criado"
        "|Course module updated|Módulo de curso actualizado|Module de cours modifié|Kursmodul aktualisiert"
        "|Aggiornato modulo corso|Mòdul de curs actualitzat|Módulo de disciplina atualizado"
        "|Grading table viewed|Visualización de las Calificaciones|Table d'évaluation consultée"
        "|Bewertungstabelle angezeigt|Visualizzata tabella delle valutazioni|Grelha de avaliação visualizada"
        "|Log report viewed|Informe de registros visto|Journal consulté|Logbericht angezeigt"
        "|Visualizzato report log|Relatório de registos de atividade visualizado",
    ),
}
"""The events that mean more than that someone was there. `teach` is what only staff can do."""
BY_STAFF = ("enrol", "unenrol", "change enrolment", "take role", "give role", "extend")
"""The kinds that only staff can do to someone else."""
WITH_TARGET = (*BY_STAFF, "add to group", "remove from group", "remove")

COURSE = "Course"
PLACES = {
    COURSE: Meaning(
        r"core.*event.*(course|section)_viewed$",
        r"viewed the (?:section (?:number|with id)|course with id)",
        "Course viewed|Curso visto|Cours consulté|Kurs angezeigt|Visualizzato corso|Curs vist"
        "|Disciplina visualizada",
    ),
    "Grades": Meaning(r"gradereport_", r"report in the gradebook"),
    "Calendar": Meaning(r"calendar_event_", r"(?:created|updated|deleted) the event '"),
    "Message": Meaning(r"core.*message_(sent|viewed)$", r"(?:sent|read) a message"),
}
"""The activities outside any module. Whatever else happens outside one is `ELSEWHERE`."""
ELSEWHERE = "System"

GUEST_ID = 1
AUTOMATIC_ORIGINS = ("cli", "restore")
LOGGED_IN_AS = "staff logged in as the user"


def classify(
    texts: pl.Expr, meanings: Mapping[str, Meaning], form: Literal["event_class", "description", "names"]
) -> pl.Expr:
    """The key of the first of the `meanings` that each text has, or null."""

    def fits(meaning: Meaning) -> pl.Expr:
        if form == "names":
            return texts.str.replace_all("’", "'").is_in(meaning.names.split("|"))
        return texts.str.contains(getattr(meaning, form))

    return pl.coalesce(pl.when(fits(meaning)).then(pl.lit(key)) for key, meaning in meanings.items())
