"""Replay OULAD's 2014J week by week with simulated contacts, and check the estimates of their effect.

The weekly rankings come from ordinary builds, which are kept in a knowledge base for the next time. Each replay
then uses lakb's own worklist, lottery and estimator. The contacts never took place, so they have no effect until
one is planted.
"""

import argparse
import gc
import itertools
import tempfile
import warnings
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import lakb
from lakb.casework import lottery
from lakb.casework.contacts import NO_ANSWER, REACHED, Contact
from lakb.casework.database import Casework
from lakb.casework.suggestions import read_suggestions
from lakb.casework.worklist import DONE, WEEK, Policy, drawn_worklists
from lakb.effects import comparison_rows, sample_of
from lakb.effects.comparisons import (
    DRAWS,
    LIKE_WITH_LIKE,
    LISTINGS,
    LOTTERY,
    RANKINGS,
    History,
)
from lakb.effects.estimator import estimate_effect
from lakb.effects.history import contacts_table
from lakb.effects.outcomes import OUTCOMES, RETURN_DAYS, STUDENT, Outcomes, with_outcomes
from lakb.kb.folder import Folder
from lakb.kb.names import pseudonym_of
from lakb.settings import Settings
from lakb.sources import read_sources
from lakb.sources.files import find_files

RUNS = [f"{letter * 3}-2014J" for letter in "ABCDEFG"]
FIRST_DAY, AFTERWARDS = date(2014, 10, 15), date(2015, 12, 31)
GAIN, ANSWERED, CAPACITY = 0.1, 0.75, 0.1
TUTORS = {
    "even": lambda place: 0.5,
    "top": lambda place: 0.85 - 0.7 * place,
    "strict": lambda place: place < 0.5,
}
"""The chance that a listed student is tried in a week, by their place on the list from 0 to 1."""
GAINS = {
    "even": "the same at every level of standing, and timed as the estimator assumes",
    "neediest": "every failure is as likely to be turned, so those who fail most often gain most",
    "after-contact": "returning is judged over the two weeks after the contact, under the lottery too",
    "next-day": "those who are brought back come on the next day",
}


@dataclass(frozen=True)
class Term:
    weeks: dict
    """Each week's suggestions, by date."""
    outcomes: Outcomes

    def rankings(self):
        rows = [
            (
                s.run,
                day,
                s.pseudonym,
                s.rank,
                s.risk,
                s.recent_events,
                min(s.actions.values(), default=None),
                False,
                [],
            )
            for day, ranking in self.weeks.items()
            for s in ranking
        ]
        return pl.DataFrame(rows, RANKINGS, orient="row")


def stored_builds(folder):
    if not folder.casework.exists():
        return {}
    with Casework(folder.casework).reading() as database:
        return dict(database.execute("SELECT as_of, max(build) FROM builds WHERE finished GROUP BY as_of"))


def read_term(oulad, folder, weeks, miners):
    days = [FIRST_DAY + timedelta(weeks=week) for week in range(weeks)]
    for day in days:
        if day.isoformat() not in stored_builds(folder):
            with warnings.catch_warnings(action="ignore"):
                lakb.build(oulad, folder.path, as_of=day, runs=RUNS, only=miners, accept_changes=True)
    builds = stored_builds(folder)
    with Casework(folder.casework).reading() as database:
        rankings = {day: read_suggestions(database, builds[day.isoformat()]) for day in days}
    with tempfile.TemporaryDirectory() as scratch:
        catalogue = read_sources(find_files([oulad], Path(scratch)), Settings(), Path(scratch, "records"))
        name = partial(pseudonym_of, folder.key())
        outcomes = Outcomes.together([Outcomes.of(catalogue.load(run, AFTERWARDS), name) for run in RUNS])
    # Most of the log is of students who are never suggested, or from after the last contact's two weeks.
    suggested = {s.pseudonym for ranking in rankings.values() for s in ranking if s.actions}
    wanted = pl.col("student").is_in(suggested)
    activity = outcomes.activity.filter(
        wanted, pl.col("active_on") <= days[-1] + timedelta(WEEK + RETURN_DAYS)
    )
    return Term(rankings, replace(outcomes, activity=activity, work=outcomes.work.filter(wanted)))


def in_classes(term, size):
    """The term with each run dealt at random into runs of about `size`, in which students keep their order."""
    students = term.outcomes.students.filter((pl.col("withdrawn") > FIRST_DAY).fill_null(True))
    number = pl.int_range(pl.len()) % (pl.len() // size)
    dealt = students.sort(STUDENT).sample(fraction=1, shuffle=True, seed=0)
    classes = dealt.select(*STUDENT, small=pl.format("{} {}", "run", number.over("run")))
    class_of = {(run, student): small for run, student, small in classes.iter_rows()}
    weeks = {}
    for day, ranking in term.weeks.items():
        moved = sorted(
            (
                replace(s, run=class_of[s.run, s.pseudonym])
                for s in ranking
                if (s.run, s.pseudonym) in class_of
            ),
            key=lambda s: s.run,
        )
        by_class = itertools.groupby(moved, key=lambda s: s.run)
        weeks[day] = [replace(s, rank=rank) for _, members in by_class for rank, s in enumerate(members, 1)]
    tables = (table.join(classes, on=STUDENT) for table in vars(term.outcomes).values())
    return Term(weeks, Outcomes(*(table.with_columns(run="small").drop("small") for table in tables)))


def replay(term, rankings, chance, with_lottery, seed):
    """The history of one term. Tutors work through each list on the next five days."""
    rng, contacts, draws, places = np.random.default_rng(seed), [], [], []
    for day, ranking in term.weeks.items():
        policy = Policy(day, CAPACITY, snooze_days=14, retry_days=3, lottery=with_lottery)
        lists, drawn = drawn_worklists(
            ranking, contacts, policy, lottery.Settled(lottery.results_of(draws)), seed
        )
        draws += drawn
        needs = {(s.run, s.pseudonym): s.actions for s in ranking if s.actions}
        for run, worklist in lists.items():
            places += [(run, student, day) for student in worklist.statuses]
            to_do = [student for student, status in worklist.statuses.items() if status != DONE]
            for place, (student, (tried, answered, wait)) in enumerate(
                zip(to_do, rng.random((len(to_do), 3)).tolist(), strict=True)
            ):
                if tried < chance((place + 0.5) / len(to_do)):
                    on, result = (
                        day + timedelta(int(1 + 5 * wait)),
                        REACHED if answered < ANSWERED else NO_ANSWER,
                    )
                    contacts.append(
                        Contact(run, student, needs[run, student], on, day, None, result, None, True, "")
                    )
    listed = pl.DataFrame(places, LISTINGS, orient="row")
    on_list = listed.select(*STUDENT, ranked_on="listed_on", listed=True)
    return History(
        rankings.update(on_list, on=[*STUDENT, "ranked_on"]),
        contacts_table(contacts, dict.fromkeys(rankings["run"].unique()), AFTERWARDS),
        pl.DataFrame([(d.run, d.pseudonym, d.drawn_on, d.pool, d.won) for d in draws], DRAWS, orient="row"),
        listed.group_by(STUDENT).min(),
    )


def with_gain(outcomes, history, design, shape, rng):
    """The outcomes if being reached raised each by `GAIN`. `shape` is one of `GAINS`, and by default:

    A failure is turned with the chance `GAIN` / P(failure), as a logistic regression on the standing gives that.
    Failing to return is judged over the two weeks that the `design` counts: from the contact, or from the list's day.
    """
    reached = history.contacts.filter("reached").sort("day").unique(STUDENT, keep="first")
    standings = reached.select(*STUDENT, "day", reached_on="day", ranked_on="seen").join(
        history.rankings.with_columns(size=pl.col("rank").max().over("run", "ranked_on"), place=0),
        on=[*STUDENT, "ranked_on"],
    )

    @cache
    def counted_from(start):
        rows = with_outcomes(standings.with_columns(day=start), outcomes)
        return rows.sort(STUDENT).with_columns(stratum=0, assigned=True)

    def turned(outcome, start="reached_on"):
        known = counted_from(start).drop_nulls(outcome)
        standing = np.column_stack([sample_of(known, outcome).covariates, known["day"].to_physical()])
        failed = ~known[outcome].to_numpy()
        if shape == "neediest":
            return known.filter(rng.random(len(known)) < failed * GAIN / failed.mean())
        model = LogisticRegression().fit(standing := scale(standing), failed)
        chance = failed * np.minimum(GAIN / model.predict_proba(standing)[:, 1], 1)
        # Where hardly anyone fails there is no room for the gain, so the others make up the average.
        room = chance < 1
        chance[room] *= (GAIN * len(known) - (~room).sum()) / chance[room].sum()
        return known.filter(rng.random(len(known)) < chance)

    from_draw = design == LOTTERY and shape != "after-contact"
    back = turned("returned", "ranked_on" if from_draw else "reached_on")
    waits = pl.Series(rng.integers(1, RETURN_DAYS + 1, len(back)))
    if shape == "next-day":
        waits = waits.clip(1, 1)
    return Outcomes(
        outcomes.students.update(turned("passed").select(*STUDENT, passed=True), on=STUDENT),
        pl.concat(
            [
                outcomes.activity,
                back.select(*STUDENT, active_on=pl.col("reached_on") + pl.duration(days=waits)),
            ]
        ),
        outcomes.work.update(
            turned("submitted").select(*STUDENT, "due", done=True, done_on="due"), on=[*STUDENT, "due"]
        ),
    )


def estimates(term, rankings, tutors, design, shape, seed):
    history = replay(term, rankings, TUTORS[tutors], design == LOTTERY, seed)
    planted = with_gain(term.outcomes, history, design, shape, np.random.default_rng([seed, 1]))
    for gain, outcomes in ((0, term.outcomes), (GAIN, planted)):
        rows = comparison_rows(history, outcomes, design)
        for outcome in OUTCOMES:
            found = estimate_effect(sample_of(rows, outcome), design == LOTTERY)
            yield {"outcome": outcome, "gain": float(gain), **vars(found)}


def summary(results):
    """For each outcome, in percentage points: coverage and bias with no effect and with the gain, and the precision."""
    estimate, gain = pl.col("estimate"), pl.col("gain")
    covered = (pl.col("low") <= gain) & (gain <= pl.col("high"))
    return results.group_by("outcome", maintain_order=True).agg(
        figures=estimate.filter(gain == 0).count(),
        covers_zero=100 * covered.filter(gain == 0).mean(),
        bias_at_zero=100 * estimate.filter(gain == 0).mean(),
        covers_gain=100 * covered.filter(gain > 0).mean(),
        bias=100 * (estimate - gain).filter(gain > 0).mean(),
        detectable=100 * pl.median("detectable"),
        contacted=pl.median("contacted"),
        compared=pl.median("compared"),
    )


def main(given):
    term = read_term(given.oulad, Folder.at(given.kb), given.weeks, given.only)
    term = in_classes(term, given.class_size) if given.class_size else term
    rankings = term.rankings()
    # The collector would otherwise walk all the suggestions many times in each replay.
    gc.freeze()
    print(
        f"{rankings['run'].n_unique()} runs, {len(rankings.unique(STUDENT)):,} enrolments, {given.weeks} weeks"
    )
    for design, tutors in itertools.product(given.design, given.tutors):
        rows = [
            row
            for seed in range(given.replays)
            for row in estimates(term, rankings, tutors, design, given.gain, seed)
        ]
        print(f"\n{design}, tutors {tutors}, {given.replays} replays")
        table = summary(
            pl.DataFrame(
                rows,
                infer_schema_length=None,
                schema_overrides=dict.fromkeys(("estimate", "low", "high", "detectable"), pl.Float64),
            )
        )
        print(table.write_csv(separator="\t", float_precision=1), end="", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("oulad", type=Path, help="the data set's zip file")
    parser.add_argument("--kb", type=Path, default=Path("effect-kb"), help="where the weekly builds are kept")
    parser.add_argument("--only", nargs="+", default=["standing"], help="the miners of those builds")
    parser.add_argument("--weeks", type=int, default=10)
    parser.add_argument("--replays", type=int, default=200)
    parser.add_argument("--class-size", type=int, help="deal each run into runs of this size")
    parser.add_argument(
        "--design", nargs="+", choices=(LIKE_WITH_LIKE, LOTTERY), default=[LIKE_WITH_LIKE, LOTTERY]
    )
    parser.add_argument("--tutors", nargs="+", choices=TUTORS, default=["even", "top"])
    shapes = "; ".join(f"{name}: {meaning}" for name, meaning in GAINS.items())
    parser.add_argument("--gain", choices=GAINS, default="even", help=shapes)
    main(parser.parse_args())
