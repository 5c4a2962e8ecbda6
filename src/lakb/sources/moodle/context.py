"""What the reader of one download knows about its course from the files beside it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lakb.settings import Settings

if TYPE_CHECKING:
    from lakb.sources.moodle.site.outline import Outline


@dataclass(frozen=True)
class Context:
    run: str
    settings: Settings
    has_log: bool
    """Whether one of the course's files is a log."""
    outline: "Outline | None"
    """What the course's backup says, if there is one."""
