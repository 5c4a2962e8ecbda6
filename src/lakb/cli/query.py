"""`lakb query`."""

import signal
from pathlib import Path

import click

from lakb.cli import options
from lakb.cli.output import binary_stdout, note, table

ABOUT_TODAY = ("worklist", "ranking", "actions")
FREE_TEXT = ("reason", "note")


@click.command("query")
@click.argument("query", required=False, metavar="NAME|FILE|SPARQL")
@click.option("--param", "pairs", multiple=True, metavar="KEY=VALUE", help="Fix a variable. May be repeated.")
@options.formats("table", "csv", "tsv", "json", "xml", "turtle")
@click.option("--list", "listing", is_flag=True, help="List the named queries.")
@click.option("--show", is_flag=True, help="Print the query instead of running it.")
@options.kb
def command(
    query: str | None, pairs: tuple[str, ...], form: str, listing: bool, show: bool, kb: Path | None
) -> None:
    """Run a named query, a file or SPARQL text.

    The prefixes lakb, attr, rdf, rdfs, owl, xsd, skos, sh, prov, mls and schema need no declaration, and nor do
    those that the last build's own files declare.
    """
    import lakb
    from lakb.privacy.audit import note_command
    from lakb.queries.access import seen_in_query
    from lakb.queries.casework import runs_asked_about
    from lakb.queries.results import tabulated, value_of, write_results
    from lakb.queries.staleness import stale_notes

    if listing or query is None:
        _list(kb)
        return
    if bad := [pair for pair in pairs if "=" not in pair]:
        raise click.UsageError(f"--param {bad[0]} needs the form KEY=VALUE.")
    parameters = dict(pair.split("=", 1) for pair in pairs)
    if len(parameters) < len(pairs):
        raise click.UsageError("Each parameter takes one value, and one was given twice.")
    base = lakb.open(kb)
    found = base.find(query)
    if show:
        with binary_stdout() as stream:
            stream.write(f"{found.text}\n".encode())
        return
    # The engine never returns to Python during a query, so only the system's own handler can stop it.
    previous = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        results = base.now().solve(found, parameters)
        note_command(base, seen_in_query(base.now(), found, parameters))
        if form == "table":
            columns, rows = tabulated(results)
            # Only the last column wraps, so free text goes there.
            order = sorted(range(len(columns)), key=lambda place: columns[place] in FREE_TEXT)
            table(
                [columns[place] for place in order],
                ([value_of(row[place]) for place in order] for row in rows),
            )
            note(*([] if rows else ["No rows."]))
        else:
            with binary_stdout() as stream:
                write_results(results, form, stream)
    finally:
        signal.signal(signal.SIGINT, previous)
    note(*base.now().notes_on(found))
    if found.name in ABOUT_TODAY:
        runs = runs_asked_about(base.now(), *map(parameters.get, ("run", "student", "tutor")))
        note(*stale_notes(base.now(), runs))


def _list(kb: Path | None) -> None:
    import lakb
    from lakb.kb.folder import Folder
    from lakb.queries.library import named_queries

    queries = lakb.open(kb).now().queries if Folder.at(kb).path.exists() else named_queries({})
    rows = (
        (
            name,
            ", ".join(key if p.type == "text" else f"{key}:{p.type}" for key, p in query.parameters.items()),
            query.description,
        )
        for name, query in queries.items()
    )
    table(("name", "parameters", "description"), rows)
