"""Latent traits: principal components of network position, grades and presence, and learner groups."""

from typing import Literal

from pydantic import Field

from lakb.mining.miner import Context, Miner, Need
from lakb.mining.weeks import WHOLE_WEEK
from lakb.records import Run
from lakb.records.findings import Findings
from lakb.settings.section import Section


class Options(Section):
    """Latent traits and learner groups."""

    significance: float = Field(0.001, gt=0, lt=1)
    """The chance that Bartlett's test, or parallel analysis, sees structure in noise."""
    most_groups: int = Field(8, ge=2, le=30)
    """The largest number of learner groups that is tried."""
    views: Literal["all", "forum"] = "all"
    """What online presence is measured by: all events, or only those in forums, as in the paper."""


OBSERVED = Need(
    lambda run: any(
        (len(run.events), len(run.posts), run.submissions["score"].count(), run.students["grade"].count())
    ),
    "There is nothing to analyse. Add marks, forum posts or an activity log.",
)


def mine(run: Run, context: Context) -> Findings:
    from lakb.mining.traits.analysis import analyse

    return analyse(run, context)


MINER = Miner(
    "traits",
    "Principal components of network position, grades and presence; learner groups",
    mine,
    options=Options,
    needs=(OBSERVED, WHOLE_WEEK),
    after=("network",),
    reads=("activityWord",),
    weekly=True,
)
