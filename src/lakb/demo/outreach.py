"""Some weeks of worklists and contacts in a finished run, and their planted effect.

Being reached brings a student who had stopped back for one visit. It changes neither their work nor their result.
"""

from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import polars as pl

from lakb.casework.contacts import ID_LENGTH, ID_LETTERS, NO_ANSWER, REACHED, Contact
from lakb.casework.suggestions import Suggestion
from lakb.casework.worklist import WEEK, Policy, listed_in, places, worklists
from lakb.demo.course import DAYS, Plan, resources
from lakb.effects.outcomes import RETURN_DAYS
from lakb.ontology.terms import LAKB

WEEKS = 5
CAPACITY, QUIET_DAYS = 0.1, 10
TRIED, ANSWERED = 0.4, 0.8
"""The share of a list that tutors get to in a week, and the share of their tries that reach the student."""


@dataclass(frozen=True)
class PastWorklist:
    as_of: date
    suggestions: list[Suggestion]
    listed: set[tuple[str, str]]


@dataclass
class Outreach:
    """Casework in which students go by their own ids, and not yet by pseudonyms."""

    worklists: list[PastWorklist] = field(default_factory=list)
    contacts: list[Contact] = field(default_factory=list)
    visits: dict[str, int] = field(default_factory=dict)
    """The course day on which each student who was brought back came."""


def outreach(plan: Plan, cohort: pl.DataFrame, events: pl.DataFrame, rng: np.random.Generator) -> Outreach:
    """A list each Sunday night, from about the time when the planted troubles show, and the week's contacts."""
    people, found = cohort["person"].to_list(), Outreach()
    rows = {person: row for row, person in enumerate(people)}
    clicks = _daily_clicks(plan, rows, events)
    stops, leaves = cohort["stops"].to_numpy(), cohort["leaves"].to_numpy()
    first_sunday = WEEK * (plan.live_day // WEEK) - 1 - WEEK
    for sunday in range(first_sunday, min(first_sunday + WEEK * WEEKS, DAYS - WEEK), WEEK):
        as_of = plan.start + timedelta(sunday)
        ranking = _ranking(plan.run, cohort, clicks[:, : sunday + 1], np.flatnonzero(leaves >= sunday + 1))
        lists = worklists(ranking, found.contacts, Policy(as_of, CAPACITY, snooze_days=14, retry_days=3))
        found.worklists.append(PastWorklist(as_of, ranking, listed := listed_in(lists)))
        contacted = {each.pseudonym for each in found.contacts if (as_of - each.on).days < WEEK}
        for student in ranking:
            person, day = student.pseudonym, sunday + int(rng.integers(1, 3))
            if (plan.run, person) not in listed or person in contacted or rng.random() > TRIED:
                continue
            result = REACHED if rng.random() < ANSWERED else NO_ANSWER
            id_ = "".join(rng.choice(list(ID_LETTERS), ID_LENGTH))
            on = plan.start + timedelta(day)
            found.contacts.append(
                Contact(plan.run, person, student.actions, on, as_of, student.tutor, result, None, True, id_)
            )
            row, visit = rows[person], day + int(rng.integers(1, RETURN_DAYS + 1))
            if result == REACHED and stops[row] <= day and visit < min(leaves[row], DAYS):
                clicks[row, found.visits.setdefault(person, visit)] = 1
    return found


def visit_events(plan: Plan, visits: dict[str, int]) -> pl.DataFrame:
    """One look at the home page, at noon, for each student and course day in `visits`."""
    looks = pl.DataFrame(
        {"person": list(visits), "time": plan.timestamps(np.array(list(visits.values())) + 0.5)},
        schema_overrides={"person": pl.String},
    )
    home = resources().select("resource", "activity").head(1)
    return looks.join(home, how="cross", maintain_order="left").with_columns(run=pl.lit(plan.run), count=1)


def _daily_clicks(plan: Plan, rows: dict[str, int], events: pl.DataFrame) -> np.ndarray:
    """By student and course day."""
    cells = events.select(
        row=pl.col("person").replace_strict(rows, default=None),
        day=(pl.col("time").dt.date() - plan.start).dt.total_days(),
    ).drop_nulls()
    clicks = np.zeros((len(rows), DAYS), dtype=int)
    np.add.at(clicks, tuple(cells.to_numpy().T), 1)
    return clicks


def _ranking(run: str, cohort: pl.DataFrame, clicks: np.ndarray, current: np.ndarray) -> list[Suggestion]:
    """A stand-in for a build's ranking: those who have gone quiet, and then those with the fewest recent clicks."""
    recent, quiet = clicks[:, -RETURN_DAYS:].sum(1), np.asarray(~clicks[:, -QUIET_DAYS:].any(1))
    order = current[np.lexsort((recent[current], ~quiet[current]))]
    behind, ranking = 2 * places(CAPACITY, len(order)), []
    for rank, (row, person, tutor) in enumerate(
        cohort.with_row_index()[order]["index", "person", "tutor"].rows(), 1
    ):
        rules, actions = [], {}
        if quiet[row] or rank <= behind:
            rules = ["gone quiet" if quiet[row] else "furthest behind"]
            actions = {LAKB.CheckIn.value: 2 if quiet[row] else 3}
        ranking.append(Suggestion(run, person, rank, None, int(recent[row]), rules, actions, tutor))
    return ranking
