"""What a build is asked to do: its sources, date and settings, and their record for the next build."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from lakb.errors import LakbError
from lakb.kb.folder import Folder
from lakb.settings import DEFAULT_FILE, Settings, anchored_overrides, laid_over, read_settings
from lakb.sources import remote
from lakb.sources.files import SourceFile, find_files
from lakb.sources.staging import Erased

FILE = "last-build.json"
TODAY = "today"
SOURCE_SETTINGS = {"reading", "timezone", "start", "marking_days", "pass_mark"}

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Request:
    sources: list[Path]
    """For a URL, the folder that mirrors it."""
    urls: dict[Path, str]
    """The URL that each mirror copies."""
    date_asked: str
    """An ISO date, or `today`."""
    as_of: date
    settings_files: list[Path]
    """Each overrides those before it."""
    config: Path | None
    """The one that was named or found in the working folder, which the next build reads again."""
    overrides: dict[str, Any]
    """The settings that were given directly, and so outrank the file's."""
    settings: Settings
    notes: list[str]
    names_from: Folder | None = None
    """The knowledge base whose runs' names are kept, if it is not the one being built."""

    def save(self, folder: Folder) -> None:
        saved = {
            "sources": [self.urls.get(path, str(path)) for path in self.sources],
            "as_of": self.date_asked,
            "config": self.config and str(self.config),
            "overrides": self.overrides,
            "settings": self.settings.model_dump(mode="json", exclude_unset=True),
        }
        folder.write(FILE, json.dumps(saved, indent=1))

    def check_paths(self) -> None:
        """Raise if a source is missing, so that a mistyped name makes no knowledge base."""
        find_files([path for path in self.sources if path not in self.urls and not path.exists()], Path())

    def files_without_building(self, scratch: Path, erased: Erased) -> list[SourceFile]:
        """The sources' files. A URL is read from its mirror or, if no build has made one, fetched into `scratch`."""
        unfetched = {mirror: scratch / mirror.name for mirror in self.urls if not mirror.exists()}
        for mirror, copy in unfetched.items():
            remote.fetch(self.urls[mirror], copy, self.settings, erased)
        return find_files([unfetched.get(path, path) for path in self.sources], scratch)


def request_for(
    folder: Folder,
    sources: Place | Iterable[Place],
    as_of: date | str | None,
    config: Place | None,
    overrides: Mapping[str, Any],
) -> Request:
    """With no sources, whatever is not given is as in the last build. Its settings file is read anew."""
    named = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    given, notes = anchored_overrides(overrides), []
    file = Path(config).absolute() if config else None
    if not named:
        last = last_request(folder)
        if last is None:
            raise LakbError(f"Name the files or folders to build from: {folder.path} has no build to repeat.")
        notes = _still_pinned(last, as_of, given)
        named, as_of = last["sources"], as_of or last["as_of"]
        file = file or (last["config"] and Path(last["config"]))
        if file and not config and not file.exists():
            file, last["overrides"] = None, last["settings"]
        given = laid_over(last["overrides"], given)
    paths = [
        remote.mirror_of(str(s), folder.mirrors) if remote.is_url(s) else Path(s).absolute() for s in named
    ]
    urls = {path: str(source) for path, source in zip(paths, named, strict=True) if remote.is_url(source)}
    beside = sorted({found.resolve() for path in paths if (found := path / DEFAULT_FILE).is_file()})
    if len(beside) > 1 and not file:
        raise LakbError(f"Both {beside[0]} and {beside[1]} hold settings. Choose one with --config.")
    file = file or (DEFAULT_FILE.absolute() if DEFAULT_FILE.is_file() else None)
    files = list(dict.fromkeys([*(beside if len(beside) == 1 else []), *([file.resolve()] if file else [])]))
    foreign = [found for found in files if not file or found != file.resolve()]
    settings, ignored = _settings(foreign, files[len(foreign) :], given)
    notes += ignored
    if settings.scheduler and settings.scheduler != _own_scheduler(folder, paths, config, overrides):
        notes.append(f"The runs were mined here. To use {settings.scheduler}, name it with --scheduler.")
        settings = settings.model_copy(update={"scheduler": None})
        given.pop("scheduler", None)
    day = _day(as_of)
    today = datetime.now(ZoneInfo(settings.timezone)).date()
    notes += _dropped(folder, settings)
    asked = day.isoformat() if day else TODAY
    return Request(paths, urls, asked, day or today, files, file, given, settings, notes)


def _settings(foreign: list[Path], own: list[Path], given: dict[str, Any]) -> tuple[Settings, list[str]]:
    """The settings, and a note if a source folder's file says more than how its files are read."""
    theirs = read_settings(foreign, {}).model_dump(exclude_unset=True)
    mine = read_settings(own, given).model_dump(exclude_unset=True)
    if "all" in mine.get("runs", ()):
        del mine["runs"]
    allowed = {key: value for key, value in theirs.items() if key in SOURCE_SETTINGS}
    notes = []
    if ignored := ", ".join(sorted(theirs.keys() - allowed.keys())):
        notes.append(
            f"{foreign[0]} may say only how files are read, so these were ignored: {ignored}. "
            "To use them, name it with --config."
        )
    return Settings.checked(laid_over(allowed, mine), "settings"), notes


def _own_scheduler(
    folder: Folder, sources: list[Path], config: Place | None, overrides: Mapping[str, Any]
) -> str | None:
    """The scheduler that this call or the user's own settings file names.

    A scheduler is sent students' records and can run code here, so a knowledge base or a source folder, which
    may have come from someone else, cannot choose one.
    """
    foreign = any(Path.cwd().is_relative_to(path.resolve()) for path in (folder.path, *sources))
    own = [Path(config)] if config else [DEFAULT_FILE] if DEFAULT_FILE.is_file() and not foreign else []
    return read_settings(own, overrides).scheduler


def _still_pinned(last: Mapping[str, Any], as_of: date | str | None, given: Mapping[str, Any]) -> list[str]:
    notes = []
    if not as_of and last["as_of"] != TODAY:
        notes.append(f"The date is {last['as_of']}, as in the last build. `--as-of {TODAY}` lets it move on.")
    if "only" not in given and (only := last["overrides"].get("only")) and "all" not in only:
        notes.append(f"Only {', '.join(only)} ran, as in the last build. `--only all` runs every miner.")
    if "runs" not in given and (runs := last["overrides"].get("runs")) and "all" not in runs:
        notes.append(f"Only {', '.join(runs)} was built, as in the last build. `--run all` builds every run.")
    return notes


def _dropped(folder: Folder, settings: Settings) -> list[str]:
    try:
        before = (last_request(folder) or {}).get("settings", {})
    except LakbError:
        return []
    lost = sorted(before.keys() - settings.model_fields_set - {"only", "runs", "workers", "scheduler"})
    advice = "`lakb build` with no source repeats the last build's options."
    return [f"The last build set {', '.join(lost)}, and this one does not. {advice}"] if lost else []


def last_request(folder: Folder) -> dict[str, Any] | None:
    if not (lines := folder.lines(FILE)):
        return None
    try:
        last = json.loads("".join(lines))
        return {key: last[key] for key in ("sources", "as_of", "config", "overrides", "settings")}
    except (ValueError, KeyError, TypeError):
        raise LakbError(f"{folder.path / FILE} is damaged. Name the sources again.") from None


def _day(as_of: date | str | None) -> date | None:
    if as_of in (None, TODAY):
        return None
    try:
        day = date.fromisoformat(as_of if isinstance(as_of, str) else f"{as_of:%Y-%m-%d}")
    except ValueError:
        raise LakbError(f"The as-of date {as_of!r} must be written as YYYY-MM-DD, or as {TODAY}.") from None
    if not 1900 <= day.year < 3000:
        raise LakbError(f"The as-of date {day} is not between the years 1900 and 2999.")
    return day
