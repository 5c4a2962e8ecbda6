"""Validate a finished build."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lakb.kb.folder import Folder
from lakb.kb.triples import everything
from lakb.kb.validation import Report, validate_triples
from lakb.ontology import load_ontology, read_knowledge, stored_knowledge
from lakb.ontology.rules import compile_rules
from lakb.ontology.unknown_terms import check_terms


def validate_build(folder: Folder, manifest: Mapping[str, Any], shapes: Sequence[Path]) -> Report:
    build = folder.build(manifest["build"])
    knowledge, thresholds = stored_knowledge(build)
    ontology = load_ontology(knowledge.turtle | read_knowledge(shapes).turtle, thresholds)
    if shapes:
        check_terms(ontology, compile_rules(ontology))
    return validate_triples(everything(build), ontology.store, folder.path)
