"""Set up and try out a project (its settings, sources, ontology, rules and queries) without building it."""

from collections.abc import Sequence
from pathlib import Path

from lakb.kb.folder import Folder
from lakb.ontology import load_ontology, read_knowledge
from lakb.ontology.consistency import check_consistency
from lakb.ontology.rules import compile_rules
from lakb.ontology.unknown_terms import check_terms
from lakb.pipeline.request import last_request, request_for

STARTER = Path(__file__).parent / "starter"


def start_project(folder: Path) -> dict[Path, bool]:
    """Write the commented examples. Gives each file, and whether it was written: none is overwritten."""
    written = {}
    for example in sorted(file for file in STARTER.rglob("*") if file.is_file()):
        target = folder / example.relative_to(STARTER)
        written[target] = not target.exists()
        if written[target]:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(example.read_bytes())
    return written


def check_extension(folder: Folder, config: Path | None, files: Sequence[Path]) -> str:
    """Check the ontology with the given files, else with those that the next build would use."""
    if not files:
        # With no build yet, the working folder stands in for the sources.
        files = request_for(folder, () if last_request(folder) else ".", None, config, {}).settings.rules
    turtle = read_knowledge(files).turtle
    ontology = load_ontology(turtle)
    check_terms(ontology, compile_rules(ontology))
    classes = check_consistency(ontology)
    extended = f", with {', '.join(Path(name).name for name in turtle)}," if turtle else ""
    return f"HermiT finds the ontology{extended} consistent. Each of its {classes} classes can have members."
