"""What to open next: what students who did well opened after the resources that this student opened last."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lakb.mining.standing import PASSED, STAYING
from lakb.records import Run

SUGGESTIONS = 3
WINDOW = 5
"""How many of a student's newest resources are used, and how many openings after a resource count as following it."""
DECAY = 0.7
"""The weight of a resource, relative to one that is a step nearer."""
HALF_LIFE_DAYS = 7
TREND_WEIGHT = 1.0
PRIOR = 1.0
"""Additive smoothing of the transition shares, so that one step by one student decides little."""
MOST_SUCCESSORS = 20
"""The most successors that are kept for a resource."""
LEAST_PEOPLE = 3
"""A resource that fewer people opened may be personal, such as a profile or a submitted file."""
TEST_QUANTILES = np.linspace(0.5, 0.95, 10)
TEST_SAMPLE = 1000


def who_did_well(run: Run) -> pl.Series:
    """Students who stayed, and whose grade or mean score passes and is at least the median; or who passed."""
    scores = run.submissions.group_by("person").agg(pl.mean("score").round(6))
    mark = pl.coalesce("grade", "score")
    good_marks = (mark >= mark.median()) & (mark >= run.pass_mark)
    did_well = pl.coalesce(good_marks, PASSED) & PASSED.fill_null(True) & STAYING
    return (
        run.students.select("person", "grade", "outcome", "withdrawn")
        .join(scores, on="person", how="left")
        .filter(did_well)["person"]
    )


@dataclass(frozen=True)
class Openings:
    """Each person's first visit to each resource, by person and then in order. People and resources are numbers."""

    person: np.ndarray
    resource: np.ndarray
    session: np.ndarray
    time: np.ndarray
    """In days."""

    @classmethod
    def of(cls, visits: pl.DataFrame) -> "Openings":
        firsts = visits.select("person", "resource", "session", pl.col("time").dt.epoch("s")).drop_nulls()
        firsts = firsts.unique(["person", "resource"], keep="first", maintain_order=True)
        person, resource, session, seconds = (column.to_numpy().astype(np.int64) for column in firsts)
        return cls(person, resource, session, seconds / 86_400)


class Recommender:
    """Suggests resources from what had been opened before a given time.

    A suggestion is one number, `person * width + resource`, and so is a step from one resource to another.
    """

    def __init__(self, opened: Openings, successful: np.ndarray) -> None:
        """`successful` holds the numbers of the students whose paths are followed."""
        self.opened, self.width = opened, int(opened.resource.max()) + 1
        self.keys = opened.person * self.width + opened.resource
        self.by_key = self.keys.argsort()
        self.sorted_keys = self.keys[self.by_key]
        self.is_example = np.isin(opened.person, successful)
        later = np.repeat(np.flatnonzero(self.is_example), WINDOW)
        distance = np.tile(np.arange(1, WINDOW + 1), len(later) // WINDOW)
        follows = distance <= later - np.searchsorted(opened.person, opened.person[later])
        self.later, distance = later[follows], distance[follows]
        self.nearness = DECAY**distance
        steps = opened.resource[self.later - distance] * self.width + opened.resource[self.later]
        distinct, self.step = np.unique(steps, return_inverse=True)
        self.source, self.target = np.divmod(distinct, self.width)

    def suggest(self, people: np.ndarray, before: float = np.inf) -> np.ndarray:
        """Up to three unopened resources for each of the sorted `people`, the best first, as of the time `before`."""
        opened, known = self.opened, self.opened.time < before
        age = (opened.time[known].max() - opened.time).clip(0)
        weight = 0.5 ** (age / HALF_LIFE_DAYS) * (known & self.is_example)
        trend = np.bincount(opened.resource, weight) * (self._users(known) >= LEAST_PEOPLE)
        offered = trend > 0
        trend = (trend / (trend.sum() or 1)).round(9)

        followed, scores = self._followed(people, known, weight)
        trending = self._top_unopened(people, known, trend, offered)
        keys, place = np.unique(np.concatenate([followed, trending]), return_inverse=True)
        person, resource = np.divmod(keys, self.width)
        score = np.bincount(place[: len(scores)], scores, len(keys)) + TREND_WEIGHT * trend[resource]
        kept = np.flatnonzero(offered[resource] & ~self._has_opened(keys, known))
        return keys[kept[_best_of_each(person[kept], score[kept].round(9), SUGGESTIONS)]]

    def most_popular(self, people: np.ndarray, before: float) -> np.ndarray:
        """The baseline for `suggest`: the resources that most students have opened, and this one has not."""
        users = self._users(known := self.opened.time < before)
        return self._top_unopened(people, known, users, users >= LEAST_PEOPLE)

    def _has_opened(self, keys: np.ndarray, known: np.ndarray) -> np.ndarray:
        place = np.searchsorted(self.sorted_keys, keys).clip(max=len(self.keys) - 1)
        return (self.sorted_keys[place] == keys) & known[self.by_key[place]]

    def _users(self, known: np.ndarray) -> np.ndarray:
        return np.bincount(self.opened.resource[known], minlength=self.width)

    def _followed(
        self, people: np.ndarray, known: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What follows each person's newest resources, with a score for each resource that it follows."""
        first, counts = self._known_rows(people, known)
        owner, steps_back = _ranges(counts.clip(max=WINDOW))
        newest = self.opened.resource[(first + counts - 1)[owner] - steps_back]

        weights = np.bincount(self.step, weight[self.later] * self.nearness)
        share = (weights / (np.bincount(self.source, weights)[self.source] + PRIOR)).round(9)
        steps = np.flatnonzero((weights > 0) & (np.bincount(newest, minlength=self.width) > 0)[self.source])
        steps = steps[_best_of_each(self.source[steps], share[steps], MOST_SUCCESSORS)]
        successors = np.bincount(self.source[steps], minlength=self.width)
        which, rank = _ranges(successors[newest])
        taken = steps[(successors.cumsum() - successors)[newest][which] + rank]
        return (people[owner] * self.width)[which] + self.target[taken], (DECAY**steps_back)[which] * share[
            taken
        ]

    def _top_unopened(
        self, people: np.ndarray, known: np.ndarray, score: np.ndarray, offered: np.ndarray
    ) -> np.ndarray:
        """For each person, the three `offered` resources with the highest `score` that they have not opened."""
        ranked = (-score).argsort(kind="stable")
        ranked = ranked[offered[ranked]]
        owner, rank = _ranges((self._known_rows(people, known)[1] + SUGGESTIONS).clip(max=len(ranked)))
        keys = people[owner] * self.width + ranked[rank]
        unopened = ~self._has_opened(keys, known)
        return keys[unopened][_places(owner[unopened]) < SUGGESTIONS]

    def _known_rows(self, people: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each person's openings start, and how many of them are `known`."""
        counts = np.bincount(self.opened.person[known], minlength=people.max(initial=0) + 1)
        return np.searchsorted(self.opened.person, people), counts[people]


def back_test(recommender: Recommender, seed: int) -> dict[str, float]:
    """Hit rates of `suggest` and `most_popular`: the log is cut at ten times, and the next sessions predicted."""
    opened, random = recommender.opened, np.random.default_rng(seed)
    cuts = np.unique(np.quantile(opened.time, TEST_QUANTILES, method="lower"))
    firsts = np.flatnonzero(np.diff(opened.session, prepend=-1))
    person, time = opened.person[firsts], opened.time[firsts]
    arrived = opened.time[np.searchsorted(opened.person, person)]
    trials, hits = 0, np.zeros(2)
    for cut, following in zip(cuts, [*cuts[1:], np.inf], strict=True):
        tested = firsts[(arrived < cut) & (cut <= time) & (time < following)]
        tested = tested[_places(opened.person[tested]) == 0]
        if len(tested) > TEST_SAMPLE:
            tested = np.sort(random.choice(tested, TEST_SAMPLE, replace=False))
        if not len(tested):
            continue
        wanted = recommender.keys[np.isin(opened.session, opened.session[tested])]
        trials += len(tested)
        for number, method in enumerate((recommender.suggest, recommender.most_popular)):
            right = np.intersect1d(method(opened.person[tested], cut), wanted, assume_unique=True)
            hits[number] += len(set((right // recommender.width).tolist()))
    if not trials:
        return {}
    ours, popular = (hits / trials).tolist()
    return {"hit_rate": ours, "hit_rate_most_popular": popular, "tested_sessions": trials}


def _ranges(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranges from 0 of these `lengths`, end to end: which range each number is in, and the number."""
    which = np.repeat(np.arange(len(lengths)), lengths)
    return which, np.arange(len(which)) - (lengths.cumsum() - lengths)[which]


def _places(groups: np.ndarray) -> np.ndarray:
    """Each item's place in its group, from 0. `groups` is sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _best_of_each(groups: np.ndarray, scores: np.ndarray, most: int) -> np.ndarray:
    """The indices of each group's `most` highest scores, by group and falling score. The earlier wins a tie."""
    order = np.lexsort((-scores, groups))
    return order[_places(groups[order]) < most]
