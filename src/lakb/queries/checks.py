"""Validate a finished build."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from lakb.kb.folder import Folder
from lakb.kb.triples import everything, frame_of
from lakb.kb.validation import Report, validate_triples
from lakb.ontology import load_ontology, read_knowledge, stored_knowledge
from lakb.ontology.rules import compile_rules
from lakb.ontology.unknown_terms import check_terms


def validate_build(folder: Folder, manifest: Mapping[str, Any], shapes: Sequence[Path]) -> Report:
    """Check the build that the `manifest` names. As in a build, what the files in `shapes` state is data too."""
    build = folder.build(manifest["build"])
    knowledge, thresholds = stored_knowledge(build)
    more = read_knowledge(shapes).turtle
    ontology = load_ontology(knowledge.turtle | more, thresholds)
    if shapes:
        check_terms(ontology, compile_rules(ontology))
    stated = frame_of(quad for file in more if file not in knowledge.turtle for quad in ontology.own[file])
    return validate_triples(pl.concat([everything(build), stated.lazy()]), ontology.written, folder.path)
