"""Load a build's runs, joining and cutting each small one only once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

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
        loaded = self.loaded.get(key_of(run)) or self.catalogue.load(run, self.as_of)
        assert loaded is not None
        return loaded

    def load_and_keep(self, run: str) -> Run | None:
        loaded = self.catalogue.load(run, self.as_of)
        if loaded and self.catalogue.size(run) < MOST_BYTES_A_CALL:
            self.loaded.put(key_of(run), loaded)
        return loaded

    def only(self, runs: Sequence[str]) -> "Loader":
        """One for these runs, which is quick to send to a worker."""
        return replace(self, catalogue=self.catalogue.only(runs))
