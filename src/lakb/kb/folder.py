"""The folder of a knowledge base: the user's own data, derived data, and the switch from one build to the next."""

import json
import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lakb.errors import LakbError
from lakb.files import DRAFT_SUFFIX, replacing
from lakb.keys import key_of

FORMAT = 2
DEFAULT = Path("kb")
KEY_BYTES = 32
DAY = 24 * 60 * 60

logger = logging.getLogger(__name__)


class BusyError(LakbError):
    """Another process is the folder's writer."""


@dataclass(frozen=True)
class Folder:
    path: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str] | None = None) -> "Folder":
        """The folder at `path`, else at `LAKB_KB`, else at `./kb`."""
        return cls(Path(path or os.environ.get("LAKB_KB") or DEFAULT).absolute())

    @property
    def cache(self) -> Path:
        return self.path / "cache"

    @property
    def casework(self) -> Path:
        return self.path / "casework.sqlite"

    @property
    def mirrors(self) -> Path:
        """For the local copies of databases and record stores."""
        return self.path / "mirrors"

    @property
    def failures(self) -> Path:
        return self.path / "failures.log"

    @property
    def notes(self) -> Path:
        return self.path / "notes.txt"

    @property
    def scratch(self) -> Path:
        """For a writer's temporary files, which hold students' data and so stay inside the folder."""
        return self.path / "scratch"

    def build(self, number: int) -> Path:
        return self.path / "builds" / str(number)

    @property
    def rejected(self) -> Path:
        return self.path / "rejected.csv"

    def next_build(self) -> Path:
        path = self.build(self.manifest()["build"] + 1)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def intact(self) -> bool:
        """Whether there is a current build, and its files are as it left them."""
        manifest = self.manifest()
        return bool(manifest["build"]) and manifest.get("checksum") == self._checksum(manifest["build"])

    def manifest(self) -> dict[str, Any]:
        """The format, and the number and summary of the current build. `build` is 0 before the first."""
        file = self.path / "manifest.json"
        try:
            manifest = json.loads(file.read_bytes())
            version, _ = int(manifest["lakb_format"]), manifest["build"]
        except (FileNotFoundError, NotADirectoryError):
            raise LakbError(
                f"{self.path} is not a knowledge base. Run `lakb build` or `lakb demo`."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise LakbError(
                f"{file} is damaged, or is not a knowledge base's manifest. Run `lakb build`."
            ) from None
        if version > FORMAT:
            raise LakbError(
                f"{self.path} has format {version}, and this lakb reads up to {FORMAT}. Upgrade lakb."
            )
        if version == 1:
            manifest["checksum"] = manifest.pop("seal", None)
        return manifest

    def needs_migration(self) -> bool:
        manifest = self.manifest()
        return manifest["lakb_format"] < FORMAT or "migrating" in manifest

    def built(self) -> dict[str, Any]:
        """The manifest of a knowledge base that has a build."""
        manifest = self.manifest()
        if not manifest["build"]:
            raise LakbError(f"{self.path} has no finished build. Run `lakb build SOURCE`.")
        return manifest

    def key(self) -> bytes:
        """The secret behind students' IRIs."""
        try:
            key = bytes.fromhex((self.path / "key").read_text(encoding="ascii"))
        except (FileNotFoundError, ValueError):
            key = b""
        if len(key) != KEY_BYTES:
            raise LakbError(
                f"{self.path / 'key'} is missing or damaged. Restore it from a backup: with another key, "
                "the contacts, the history and the erasure list would match nobody."
            )
        return key

    def lines(self, name: str) -> list[str]:
        file = self.path / name
        return file.read_text(encoding="utf-8").splitlines() if file.exists() else []

    def write(self, name: str, text: str) -> None:
        """Replace a file in one step, so that a crash leaves either the old or the new."""
        with replacing(self.path / name) as stream:
            stream.write(text.encode())

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        self.write("manifest.json", json.dumps(manifest | {"lakb_format": FORMAT}, indent=1))

    def switch(self, manifest: dict[str, Any], keep_previous: bool = True) -> None:
        """Make a finished build current. The one before stays, for readers who are in the middle of a query."""
        self.write_manifest(manifest | {"checksum": self._checksum(manifest["build"])})
        self._tidy(keep_previous)
        if not keep_previous and (left := {*self.path.glob("builds/*")} - {self.build(manifest["build"])}):
            raise LakbError(
                f"{min(left)} holds erased data and is in use. Stop what reads it, and delete it."
            )

    @contextmanager
    def writing(self, create: bool = False, wait: bool = True) -> Iterator[None]:
        """Be the only process that builds or erases, and clear away what one that died left behind.

        Args:
            create: Make the knowledge base if there is none.
            wait: Wait for another writer to finish. Otherwise raise BusyError.
        """
        from filelock import FileLock, Timeout

        if create and self._lacks_manifest():
            self._make()
        else:
            self.manifest()
        lock = FileLock(self.path / "lock")
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            if not wait:
                raise BusyError(f"Another lakb is writing to {self.path}.") from None
            logger.warning("Another lakb is writing to %s. Waiting for it to finish.", self.path)
            held = lock.acquire()
        with held:
            if self._lacks_manifest():
                # The migration makes the casework file, from a restored backup of format 1 if there is one.
                self.switch({"build": 0, "migrating": True})
            if not self.manifest()["build"] and not (self.path / "key").exists():
                self.write("key", os.urandom(KEY_BYTES).hex())
            self._tidy()
            self.scratch.mkdir(exist_ok=True)
            try:
                with self.naming_damage():
                    yield
            finally:
                self._tidy()

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        """Polars reports a failed write, like a damaged file, as an error of its own."""
        try:
            yield
        except Exception as error:
            if not str(error).startswith("parquet: "):
                raise
            raise LakbError(
                f"A file in {self.path} could not be written or read back. If the disk is not full, "
                f"run `lakb build --force`. ({error})"
            ) from None

    def _checksum(self, number: int) -> str:
        """Of the names, sizes and times of a build's files."""
        build = self.build(number)
        files = sorted(file for file in [*build.glob("*"), *build.glob("store/*")] if file.is_file())
        states = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return key_of(states)

    def _has_own_files(self) -> bool:
        return (self.path / "key").is_file() and (self.path / "last-build.json").is_file()

    def _lacks_manifest(self) -> bool:
        """A damaged one counts as missing where the user's own files are there, from which a build can start."""
        try:
            json.loads((self.path / "manifest.json").read_bytes())["build"]
        except (FileNotFoundError, NotADirectoryError):
            return True
        except (ValueError, KeyError, TypeError):
            return self._has_own_files()
        return False

    def _make(self) -> None:
        restored = self._has_own_files()
        others = {path.name for path in self.path.glob("*") if path.suffix != DRAFT_SUFFIX} - {"lock"}
        # A build that started at the same moment may have made the knowledge base meanwhile.
        if self.path.is_file() or (others and not restored and "manifest.json" not in others):
            raise LakbError(f"{self.path} is not empty and is not a knowledge base. Name another with --kb.")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.chmod(0o700)

    def _tidy(self, keep_previous: bool = True) -> None:
        current = self.manifest()["build"]
        kept = {self.build(current), self.build(current - keep_previous)}
        # A reader's scratch folder may be in use, so it goes only with an erasure or once it is old.
        readers = [
            p
            for p in self.path.glob("scratch?*")
            if not keep_previous or time.time() - p.stat().st_mtime > DAY
        ]
        for stale in {*self.path.glob("builds/*"), self.scratch, *readers} - kept:
            shutil.rmtree(stale, ignore_errors=True)
        for draft in self.path.glob(f"*{DRAFT_SUFFIX}"):
            draft.unlink()
