"""Choose the course days at which finished runs are cut, to match those that live runs have reached."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from lakb.mining.miner import Outline
from lakb.records import Run, rewind
from lakb.settings import Settings

CUTS = 48
"""Many live days are shared out among many finished runs, so that there are about this many cuts."""
CUTS_A_RUN = 3
MANY_RUNS, MOST_RUNS = 24, 400
"""From so many finished runs each is cut only once, and of more than the most a sample is learnt from."""
QUANTILES = 12
OWN_MODEL_FROM, MOST_POOLED = 300, 100
"""With no finished run, live runs with fewer students than this share a model, learnt from a sample of them."""
SHORTEST = 0.8
"""A run that ended before this share of a day's course had gone by says little about that day."""


def reaches(finished: Outline, live: Outline) -> bool:
    """Whether a finished run went on for long enough to say something about a live one's day."""
    return finished.day >= SHORTEST * live.day


def training_days(finished: Sequence[Outline], live: Sequence[Outline]) -> dict[str, list[int]]:
    """The days at which to cut each finished run: those of its own course's live runs first."""
    if len(finished) >= MANY_RUNS:
        return _days_of_this_week(finished, live)
    most = max(CUTS_A_RUN, CUTS // max(len(finished), 1))
    uses = dict.fromkeys(sorted({run.day for run in live}), 0)
    plan = {}
    for run in finished:
        own = {other.day for other in live if other.course == run.course}
        reached = sorted({other.day for other in live if reaches(run, other)})
        chosen = sorted(reached, key=lambda day: (day not in own, uses[day]))[:most]
        uses.update({day: uses[day] + 1 for day in chosen})
        plan[run.id] = sorted({max(min(day, run.day), 0) for day in chosen})
    return plan


def _days_of_this_week(finished: Sequence[Outline], live: Sequence[Outline]) -> dict[str, list[int]]:
    """One day for each of a sample of the runs, spread as the live runs' days are from Monday to Sunday.

    The answer is the same on each night of a calendar week, so the models are trained once for all seven.
    """
    mondays = sorted(max(run.day - run.weekday, -6) for run in live)
    usual = [mondays[n * (len(mondays) - 1) // (QUANTILES - 1)] for n in range(QUANTILES)]
    days = [max(monday + weekday, 0) for monday in usual for weekday in range(7)]
    reached = {run.id: [min(day, run.day) for day in days if run.day >= SHORTEST * day] for run in finished}
    chosen = set(sample((run for run in reached if reached[run]), MOST_RUNS))
    return {run: [own[_hash(run) % len(own)]] if run in chosen else [] for run, own in reached.items()}


def pools(students: dict[str, int]) -> list[list[str]]:
    """Which live runs learn together from their own past, given the size of each."""
    small = [run for run, size in students.items() if size < OWN_MODEL_FROM]
    return [[run] for run, size in students.items() if size >= OWN_MODEL_FROM] + ([small] if small else [])


def sample(runs: Iterable[str], most: int) -> list[str]:
    """Chosen by a hash of their ids, so that one run more or less rarely changes the sample."""
    return sorted(sorted(runs, key=lambda run: (_hash(run), run))[:most])


def _hash(run: str) -> int:
    return crc32(run.encode())


def present(run: Run, settings: Settings) -> Run:
    """A live run as it stands, or on day 0 if its records stop before that."""
    return run if run.day >= 0 else rewind(run, 0, settings)
