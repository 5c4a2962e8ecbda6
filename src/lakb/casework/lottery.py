"""The lottery for the places at a worklist's cut-off, and the draws table.

It only ever changes the order of students of the same priority who have not been contacted in the run, so it can
neither leave a place empty nor put a lesser need before a greater.
"""

import random
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from lakb.casework.suggestions import Suggestion

SPARED_SHARE = 0.5
"""The top of the ranking is spared, down to this share of the places."""
SPARED, WON, UNDRAWN, LOST = range(4)
"""The order of students who have the same priority."""


@dataclass(frozen=True)
class Pool:
    """Students on both sides of a cut-off who have never been in a draw."""

    students: tuple[Suggestion, ...]
    places: int


@dataclass(frozen=True)
class Draw:
    """One student's part in a draw."""

    run: str
    pseudonym: str
    drawn_on: date
    pool: int
    """Tells a run's draws of one day apart: the rank of the pool's first student."""
    seed: int
    won: bool


@dataclass(frozen=True)
class Settled:
    """What a build's draws must keep to."""

    results: Mapping[tuple[str, str], bool] = field(default_factory=dict)
    """Whether each student who has been in a draw won it, by run and pseudonym."""
    past_runs: Collection[str] = ()
    """Those already ranked on a later day. Nobody will work from their lists, so they get no draws."""


def in_order(
    queue: Iterable[Suggestion], spared: Collection[str], contacted: Collection[str]
) -> list[Suggestion]:
    """The queue for places, with winners before the others of their priority, and losers behind them.

    Args:
        queue: Students with an open action, in the order of the ranking.
        spared: The pseudonyms of the most urgent, whom no draw holds back.
        contacted: Those of the students whom staff have tried to contact, so that their draw no longer counts.
    """

    def turn(student: Suggestion) -> int:
        if student.pseudonym in spared:
            return SPARED
        return (
            UNDRAWN if student.won is None or student.pseudonym in contacted else WON if student.won else LOST
        )

    return sorted(queue, key=lambda student: (_priority(student), turn(student)))


def pool_at(queue: Sequence[Suggestion], free: int, exempt: Collection[str]) -> Pool | None:
    """Those who would just get a place, and as many of the same priority who would just miss one.

    Args:
        queue: As `in_order` gives it.
        free: How many of them get a place.
        exempt: The pseudonyms of those who are spared, or have been contacted.
    """
    if not 0 < free < len(queue):
        return None

    def eligible(students: Iterable[Suggestion]) -> list[Suggestion]:
        alike = (each for each in students if _priority(each) == _priority(queue[free]))
        return [each for each in alike if each.won is None and each.pseudonym not in exempt]

    inside = eligible(queue[:free])
    outside = eligible(queue[free:])[: len(inside)]
    # With few just outside, only as many of the last places are drawn for, so that everyone's chance is a half.
    return Pool((*inside[-len(outside) :], *outside), len(outside)) if outside else None


def draw(pools: Iterable[Pool], as_of: date, seed: int) -> list[Draw]:
    """Draw each of the `pools` on the day `as_of`. The same `seed`, day and ranking give the same winners."""
    draws = []
    for pool in pools:
        run, number = pool.students[0].run, pool.students[0].rank or 0
        winners = set(
            random.Random(f"{seed} {run} {as_of} {number}").sample(range(len(pool.students)), pool.places)
        )
        draws += [
            Draw(run, student.pseudonym, as_of, number, seed, place in winners)
            for place, student in enumerate(pool.students)
        ]
    return draws


def with_results(suggestions: Iterable[Suggestion], won: Mapping[tuple[str, str], bool]) -> list[Suggestion]:
    """The `suggestions`, with whether each student `won`, by run and pseudonym."""
    return [
        replace(each, won=won[each.run, each.pseudonym]) if (each.run, each.pseudonym) in won else each
        for each in suggestions
    ]


def results_of(draws: Iterable[Draw]) -> dict[tuple[str, str], bool]:
    return {(each.run, each.pseudonym): each.won for each in draws}


def read_results(database: sqlite3.Connection) -> dict[tuple[str, str], bool]:
    """Whether each student who has been in a draw won it, by run and pseudonym."""
    return {
        (run, who): bool(won) for run, who, won in database.execute("SELECT run, pseudonym, won FROM draws")
    }


def read_settled(database: sqlite3.Connection, as_of: str) -> Settled:
    """For a build of the day `as_of`. One that was dated in the future by mistake closes no run."""
    later = """SELECT DISTINCT run FROM builds CROSS JOIN suggestions USING (build)
        WHERE finished AND as_of > ? AND as_of <= ?"""
    runs = database.execute(later, [as_of, date.today().isoformat()])
    return Settled(read_results(database), {run for (run,) in runs})


def save_draws(database: sqlite3.Connection, build: int, draws: Iterable[Draw]) -> None:
    rows = (
        (each.run, each.pseudonym, build, each.drawn_on.isoformat(), each.pool, each.seed, each.won)
        for each in draws
    )
    database.executemany("INSERT INTO draws VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def _priority(student: Suggestion) -> int:
    return min(student.actions.values())
