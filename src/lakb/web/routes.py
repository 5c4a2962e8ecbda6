"""Every address at which the server gives anything from the knowledge base, and the least role that may use it."""

from functools import partial

from lakb.casework.users import Role
from lakb.web import contacts, pages, protocol, resources
from lakb.web.routing import Route
from lakb.web.views import RUN_VIEW_TABLE

ROUTES = [
    Route("/", pages.week_page, Role.TUTOR, is_quick=True),
    Route("/contacts", contacts.log_contact, Role.TUTOR, ("POST",), is_quick=True),
    Route("/contacts/undo", contacts.undo_contact, Role.TUTOR, ("POST",), is_quick=True),
    Route("/runs", pages.overview_page, Role.TUTOR),
    Route("/search", pages.search_page, Role.TUTOR),
    Route("/student", pages.profile, Role.TUTOR),
    *(Route(f"/{name}", partial(pages.run_page, name), view.role) for name, view in RUN_VIEW_TABLE.items()),
    Route("/members", pages.members_page, Role.TUTOR),
    Route("/pathways.gexf", pages.pathways_graph, Role.LEAD),
    Route("/effect", pages.effect_page, Role.LEAD),
    Route("/query", pages.query_page, Role.ANALYST),
    Route("/sparql", protocol.sparql, Role.ANALYST, ("GET", "POST"), is_query=True),
    Route("/queries", protocol.list_queries, Role.TUTOR),
    Route("/queries/{name}", protocol.named_query, Role.TUTOR, is_query=True),
    Route("/ontology", resources.describe_ontology, Role.ANALYST),
    Route("/ontology/{term}", resources.term, Role.TUTOR),
    Route("/id/{path:path}", resources.by_path, Role.TUTOR),
    Route("/resource", resources.by_iri, Role.TUTOR),
    Route("/context.jsonld", resources.context, Role.TUTOR),
]
