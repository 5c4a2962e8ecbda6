"""Load a build's runs, joining and cutting each small one only once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

from lakb.keys import key_of
from lakb.pipeline.cache import Cache
from lakb.pipeline.executor import MOST_BYTES_A_CALL
from lakb.records import Run
from lakb.sources.catalogue import Catalogue


@dataclass(frozen=True)
class Loader:
    catalogue: Catalogue
    as_of: date
    loaded: Cache
    """In the build's scratch folder, where every worker finds it. A large run is as quick to cut again."""

    def load(self, run: str) -> Run:
        """A run that had begun by the date."""
        if kept := self.loaded.get(key_of(run)):
            loaded, derived = kept
            vars(loaded).update(derived)
        else:
            loaded = self.catalogue.load(run, self.as_of)
        assert loaded is not None
        return loaded

    def keep(self, run: Run) -> None:
        """Keep a small run for `load`, with those of its cached properties that have been worked out."""
        if self.catalogue.size(run.id) < MOST_BYTES_A_CALL:
            cached = (name for name, member in vars(Run).items() if isinstance(member, cached_property))
            self.loaded.put(
                key_of(run.id), (run, {name: vars(run)[name] for name in cached if name in vars(run)})
            )

    def only(self, runs: Sequence[str]) -> "Loader":
        """One for these runs, which is quick to send to a worker."""
        return replace(self, catalogue=self.catalogue.only(runs))
