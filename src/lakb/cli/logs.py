"""Show lakb's log on stderr: warnings always, and the rest with `--verbose`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import click

from lakb.cli.output import note

logger = logging.getLogger("lakb")


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(*self.format(record).split("\n"))


@contextmanager
def log_to_stderr() -> Iterator[None]:
    handler, level = _NoteHandler(), logger.level
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _set_level(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        logger.setLevel(logging.INFO)


verbose = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_set_level,
    help="Log each step, and a failed miner's traceback.",
)
