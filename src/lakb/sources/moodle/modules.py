"""The names of Moodle's modules, and one id for an assessment whatever file or language it comes in.

An assessment's id is its title in an English log or gradebook, such as `Quiz: Week 1`.
"""

import re
from collections.abc import Collection, Iterable

import polars as pl

from lakb.sources.table import fold

ENGLISH = {
    "assign": "Assignment",
    "bigbluebuttonbn": "BigBlueButton",
    "data": "Database",
    "h5pactivity": "H5P",
    "hvp": "H5P",
    "imscp": "IMS content package",
    "lti": "External tool",
    "resource": "File",
    "scorm": "SCORM package",
    "turnitintooltwo": "Turnitin Assignment 2",
    "url": "URL",
}
"""The English names of the modules that are not simply their folder's name with a capital."""
_WORDS = {
    "Assignment": "Tarea Tarefa Trabalho Tasca Devoir Aufgabe Compito Opdracht Tehtävä Задание 課題 作业 واجب",
    "Quiz": "Cuestionario Examen Questionário Qüestionari Teste Test Tentti Тест 小テスト 测验 إختبار اختبار",
}
TRANSLATED = {word: english for english, words in _WORDS.items() for word in words.split()}
"""For files that do not show which module a word stands for. Other words are learnt from the log."""
PREFIX = r"^([^:：]+?)\s*[:：]\s*"
"""The module's word at the start of a title. Languages differ in the spaces around the colon."""
NEWS = r"(?i)^Forum: (announcements|news forum|avisos|novedades|ankündigungen|annonces|annunci|anúncios)$"


def module_name(module: str) -> str:
    """The English name of the module in the folder `mod/<module>`."""
    return ENGLISH.get(module, module.capitalize())


def with_news(activity: pl.Expr, title: pl.Expr) -> pl.Expr:
    """`activity`, but telling the announcements from other forums by their title."""
    return pl.when(title.str.contains(NEWS)).then(pl.lit("Announcements")).otherwise(activity)


def marked_by(assessment: pl.Expr) -> pl.Expr:
    """An assessment's `kind`, from its id."""
    return pl.when(assessment.str.contains(r"^Quiz\b:|^Quiz \d+$")).then(pl.lit("computer"))


def in_english(label: str, colon: bool = True) -> str:
    """A translated gradebook's label with its module's English name. French ones have no `colon`."""
    found = re.match(PREFIX, label)
    if not colon and not (found and found[1] in TRANSLATED):
        found = re.match(r"(\w+)\s+", label)
    if not found or found[1] not in {*TRANSLATED, *_WORDS}:
        return label
    return f"{TRANSLATED.get(found[1], found[1])}: {label[found.end() :]}"


def match_labels(labels: Iterable[str], ids: Collection[str]) -> dict[str, str]:
    """The id for each label that is one, or that ends in the name of one which no other label fits better."""
    names = {id_: re.sub(PREFIX, "", id_) for id_ in ids}
    fits = [
        (label != id_, len(label) - len(name), label, id_)
        for label in set(labels)
        for id_, name in names.items()
        if label == id_ or fold(label) == fold(name) != "" or re.search(rf"[\s:：-]{re.escape(name)}$", label)
    ]
    matched: dict[str, str] = {}
    for *closeness, label, id_ in sorted(fits):
        rivals = [fit for fit in fits if list(fit[:3]) == [*closeness, label]]
        if label not in matched and id_ not in matched.values() and len(rivals) == 1:
            matched[label] = id_
    return matched
