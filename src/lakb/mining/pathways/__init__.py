"""Study sessions, their clusters and transition graphs, and the resources to open next."""

from pydantic import Field

from lakb.mining.miner import EVENTS, TIMES, Context, Miner
from lakb.records import Run
from lakb.records.findings import Findings
from lakb.settings.section import Section


class Options(Section):
    """Sessions and pathways."""

    gap_minutes: float = Field(120, gt=0, le=1440)
    """A pause of at least this long ends a session."""
    clusters: int | None = Field(None, ge=1, le=20)
    """The number of session clusters. By default the elbow decides."""
    elbow: float = Field(0.03, gt=0, lt=1)
    """The elbow is where one more cluster would explain less than this share of the variance."""
    transitions: int | None = Field(None, ge=0)
    """How many of the commonest transitions are stored for a run. Each cluster gets a quarter as many.
    By default, one for every two students, from 20 to 100."""
    recent_days: int = Field(14, ge=1)
    """The days whose sessions are compared with a student's earlier ones."""


def mine(run: Run, context: Context) -> Findings:
    from lakb.mining.pathways.analysis import analyse

    return analyse(run, context)


MINER = Miner(
    "pathways",
    "Study sessions, their clusters, transition graphs and next resources",
    mine,
    options=Options,
    needs=(EVENTS, TIMES),
)
