"""The last steps of a build or an erasure: assemble the next store, and switch to it."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any

from lakb.casework.contacts import Contact, contacts_key
from lakb.casework.database import Casework
from lakb.casework.erasure import Erasures
from lakb.casework.lottery import Settled, read_settled, save_draws
from lakb.casework.suggestions import add_build, finish_build, save_suggestions
from lakb.kb.folder import Folder
from lakb.kb.loading import count_triples
from lakb.kb.next_store import NextStore
from lakb.pipeline.assembly import Assembler

Progress = Callable[[str], None]
"""Told the name of each stage as it starts."""
MOST_PATCHES = 6
"""A store keeps the texts of triples that were deleted from it, so after this many patches it is loaded anew."""


def finish(
    folder: Folder,
    assembler: Assembler,
    manifest: Mapping[str, Any],
    contacts: Sequence[Contact],
    progress: Progress = lambda stage: None,
    revising: bool = False,
    dropping: bool = False,
    patching: bool = False,
) -> list[str]:
    """Make the next build current, once its facts are written. Gives the shapes' warnings.

    Args:
        folder: The knowledge base, whose lock the caller holds.
        assembler: The ontology and rules.
        manifest: The new build's date and settings.
        contacts: Those that go into the graph.
        progress: Told each stage as it starts.
        revising: It takes the current build's place in the history, and is not validated, since no shape may
            block an erasure.
        dropping: The current build has data that must go, so it is not kept for its readers.
        patching: The store may start as a copy of the current one.
    """
    current, erased = folder.manifest(), len(Erasures.of(folder).tokens)
    build, casework = folder.next_build(), Casework(folder.casework)
    with casework.writing() as database:
        finish_build(database, current.get("history"))
        settled = read_settled(database, manifest["as_of"]) if manifest.get("lottery") else Settled()

    progress("inferring")
    assembler.infer(build, contacts, manifest)
    keep_previous = current.get("erased", 0) == erased and not dropping
    patches = current.get("patches", MOST_PATCHES)
    patching = patching and keep_previous and patches < MOST_PATCHES and folder.intact()
    store = NextStore(build, folder.scratch, folder.build(current["build"]) if patching else None)
    try:
        # Oxigraph loads without holding Python's lock, so the store fills while the rules and shapes are applied.
        with closing(store), ThreadPoolExecutor(1) as loader:
            progress("applying rules")
            given = loader.submit(store.add_given)
            ranked = assembler.derive(build, contacts, settled, manifest, folder.scratch)

            progress("validating and loading")
            derived = loader.submit(_after, given, store.add_derived)
            warnings = [] if revising else assembler.validate(build, folder.scratch)
            triples = count_triples(build)
            derived.result()
    except BaseException as error:
        # A caller who keeps the error would otherwise keep the store open, and so could not build again.
        traceback.clear_frames(error.__traceback__)
        raise

    progress("switching")
    with casework.writing() as database:
        history = current["history"] if revising else add_build(database, manifest["as_of"], ranked.miners)
        save_suggestions(database, history, ranked.suggestions, ranked.listed)
        save_draws(database, history, ranked.draws)
    state = {"build": current["build"] + 1, "history": history, "triples": triples, "erased": erased}
    state["patches"] = patches + 1 if store.last else 0
    folder.switch({**manifest, **state, "contacts": contacts_key(contacts)}, keep_previous)
    with casework.writing() as database:
        finish_build(database, history)
    return warnings


def _after(earlier: Future, step: Callable[[], None]) -> None:
    earlier.result()
    step()
