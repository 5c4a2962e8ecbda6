"""Settings, from `lakb.toml` and the command line."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from lakb.errors import LakbError, nearest
from lakb.settings.moodle import Moodle
from lakb.settings.reading import Reading
from lakb.settings.section import Section

DEFAULT_FILE = Path("lakb.toml")


class Settings(Section):
    """The top level of `lakb.toml`."""

    timezone: str = "UTC"
    """The courses' IANA time zone. Days are counted in it, and times with no offset are read in it."""
    start: date | None = None
    """The first day of runs that state none. It also gives the year to times that lack one."""
    marking_days: int = Field(14, ge=0)
    """Days from submission until a tutor's mark counts as known, where the source has no marking date."""
    pass_mark: float = Field(50, ge=0, le=100)
    """The pass mark of runs that state none."""
    minimum_group: int = Field(10, ge=1)
    """No rule or group description covers fewer students than this."""
    retention_days: int | None = Field(None, ge=0, le=36_500)
    """Drop a run, with its contacts and history, this many days after its end, its last ranking and its last
    contact. By default nothing is dropped."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of every random choice."""
    base_iri: str = "https://lakb.example/id/"
    """The start of the IRIs of runs, people and findings. It ends in `/`."""
    runs: tuple[str, ...] = ()
    """Build only these runs."""
    only: tuple[str, ...] = ()
    """Run only these miners, and those that they build on."""
    rules: tuple[Path, ...] = ()
    """Your own `.rule`, Turtle, OWL and `.rq` files, or folders of them."""
    capacity: float = Field(0.1, gt=0)
    """The length of each caseload's worklist: a share of its current students if below 1, else a number of them."""
    lottery: bool = False
    """Draw lots for the places at each worklist's cut-off, so that `lakb effect` can show cause."""
    thresholds: dict[str, float] = {}
    """New values for the thresholds that rules use, by name."""
    workers: int | None = Field(None, ge=1, le=256)
    """How many processes mine at once. The default is one for each core, up to 8."""
    scheduler: str | None = None
    """The address of a Dask scheduler on whose workers the runs are mined."""
    reading: Reading = Reading()
    """How source files are read."""
    moodle: Moodle = Moodle()
    """Which part of a Moodle database is read."""
    miners: dict[str, dict[str, Any]] = {}
    """Each miner's own settings, by its name."""

    @field_validator("runs", "only", "rules", mode="before")
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return [value] if isinstance(value, str | Path) else value

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in (zones := available_timezones()):
            raise ValueError(f"{zone!r} is not an IANA time zone.{nearest(zone, zones)}")
        return zone

    @field_validator("base_iri")
    @classmethod
    def _absolute_iri(cls, iri: str) -> str:
        if not re.fullmatch(r"[a-z][a-z0-9+.-]*:[\w/.:~@-]+/", iri):
            raise ValueError(f"{iri!r} must be an absolute IRI that ends in '/'.")
        return iri


def read_settings(files: Sequence[Path], overrides: Mapping[str, Any]) -> Settings:
    """The settings in each file laid over those before, and `overrides` over all. Rules add up."""
    layers = [*map(_read, files), anchored_overrides(overrides)]
    rules = list(dict.fromkeys(str(path) for layer in layers for path in layer.get("rules", ())))
    return Settings.checked(reduce(laid_over, layers) | ({"rules": rules} if rules else {}), "settings")


def _read(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LakbError(f"{file}: {getattr(error, 'strerror', None) or error}") from None
    return _anchored(Settings.checked(values, str(file)).model_dump(exclude_unset=True), file.parent)


def anchored_overrides(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Checked, and as JSON that means the same from any working folder."""
    given = _anchored(Settings.checked(overrides, "settings").model_dump(exclude_unset=True), Path())
    return Settings.checked(given, "settings").model_dump(mode="json", exclude_unset=True)


def laid_over(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key."""
    both = (key for key in over if isinstance(over[key], dict) and key in under)
    return {**under, **over, **{key: laid_over(under[key], over[key]) for key in both}}


def _anchored(value: Any, folder: Path) -> Any:
    """Make every path absolute, so that a later build from another folder finds the same files."""
    if isinstance(value, Path):
        return (folder / value).resolve()
    if isinstance(value, dict):
        return {key: _anchored(item, folder) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_anchored(item, folder) for item in value]
    return value
