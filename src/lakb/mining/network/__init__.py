"""The forum network: who is tied to whom, each person's place in it, and the community as a whole."""

from pydantic import Field

from lakb.mining.miner import Context, Miner, Need
from lakb.records import Run
from lakb.records.findings import Findings
from lakb.settings.section import Section


class Options(Section):
    """The forum network."""

    exact_up_to: int = Field(5000, ge=2)
    """In a connected part of more people than this, path measures are estimated from a sample."""
    samples: int = Field(2000, ge=2)
    """The size of that sample."""
    most_ties: int = Field(50_000_000, ge=1)
    """A forum with more ties than this is skipped. Each takes about 100 bytes of memory."""
    tutor_centred: float = Field(0.5, ge=0, le=1)
    """A community is tutor-centred when staff hold at least this share of its betweenness."""


def mine(run: Run, context: Context) -> Findings:
    from lakb.mining.network.analysis import analyse

    return analyse(run, context)


POSTS = Need(
    lambda run: len(run.posts) > 0,
    "There are no forum posts in the records: a log of clicks does not say who posted in which thread. If the "
    "course has a forum, add its export (in Moodle: the forum, More, Export) or a posts table.",
)

MINER = Miner(
    "network",
    "Forum network, centralities and communities",
    mine,
    options=Options,
    needs=(POSTS,),
    reads=("activityWord",),
)
