"""The rules that use a term."""

from pyoxigraph import NamedNode

from lakb.casework.users import Role
from lakb.ontology.rules import compile_rule
from lakb.ontology.terms import LAKB, SH, SKOS
from lakb.queries.snapshot import Snapshot
from lakb.web.views.resource import display_term
from lakb.web.views.rows import Row


def rules_using(snapshot: Snapshot, term: NamedNode) -> list[Row]:
    """Each rule of the build that reads or derives `term`, by name. A rule is not listed for naming itself."""
    if term.value.startswith(snapshot.iris.base):
        return []
    uses: dict[NamedNode, set[str]] = {}
    for shape, node in snapshot.links(SH.rule):
        is_active = "true" not in (snapshot.text(part, SH.deactivated) for part in (shape, node))
        # An institution's own rule could be about anyone.
        if is_active and shape != term and (shape in LAKB or snapshot.allows(Role.ANALYST)):
            rule = compile_rule(snapshot, shape, node)
            for verb, iris in (("reads", rule.reads()), ("derives", rule.writes())):
                if term.value in iris:
                    uses.setdefault(shape, set()).add(verb)
    rows = (
        {
            "name": snapshot.label(shape),
            "link": display_term(snapshot, shape).link,
            "use": " and ".join(sorted(verbs, reverse=True)),
            "definition": snapshot.text(shape, SKOS.definition),
        }
        for shape, verbs in uses.items()
    )
    return sorted(rows, key=lambda row: row["name"])
