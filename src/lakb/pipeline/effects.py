"""A build's estimates of whether contact helped."""

from collections.abc import Collection, Sequence

import polars as pl

from lakb.casework.contacts import Contact
from lakb.casework.database import Casework
from lakb.effects import effects, uptake
from lakb.effects.estimator import FEWEST_STUDENTS
from lakb.effects.history import read_history
from lakb.effects.outcomes import Outcomes
from lakb.effects.triples import describe_effects
from lakb.kb.folder import Folder
from lakb.kb.names import Names
from lakb.kb.provenance import source_node
from lakb.kb.triples import frame_of
from lakb.keys import key_of
from lakb.pipeline.cache import Cache
from lakb.pipeline.mining import SurveyedInstitution
from lakb.version import code_version


def effect_facts(
    folder: Folder,
    institution: SurveyedInstitution,
    names: Names,
    contacts: Sequence[Contact],
    held: Collection[str],
) -> pl.LazyFrame:
    """The triples of the estimates. Only runs with contacts or draws are loaded, and a finished one only once.

    Args:
        folder: The knowledge base.
        institution: The build's runs.
        names: Makes IRIs and pseudonyms.
        contacts: The whole log.
        held: The runs that are left out, because their records are in doubt.
    """
    cache, catalogue = Cache(folder.cache / "outcomes"), institution.catalogue
    runs = {name: run for name, run in institution.surveyed.items() if name not in held}
    keys: dict[str, str] = {}
    if any(contact.run in runs for contact in contacts):
        with Casework(folder.casework).reading() as database:
            ends = {name: run.size.end for name, run in runs.items()}
            history = read_history(database, contacts, ends, institution.as_of)
        state = (code_version(), names.pseudonym(""))
        involved = sorted({*history.contacts["run"], *history.draws["run"]})
        keys = {name: key_of(runs[name].content, state) for name in involved}
    cache.keep_only(set(keys.values()))
    if not keys:
        return frame_of([]).lazy()

    def outcomes_of(run: str) -> Outcomes:
        def tables() -> list[pl.DataFrame]:
            return list(vars(Outcomes.of(institution.load(run), names.pseudonym)).values())

        return Outcomes(*cache.remember(keys[run], tables))

    fewest = max(FEWEST_STUDENTS, catalogue.settings.minimum_group)
    found = effects(history, Outcomes.together(list(map(outcomes_of, keys))), fewest)
    digests = sorted({tally.digest for run in keys for tally in catalogue.files(run)})
    used = [source_node(names, digest) for digest in digests]
    return frame_of(describe_effects(names, found, uptake(history), used)).lazy()
