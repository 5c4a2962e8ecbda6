"""Write the pages in docs/reference from the code: python docs/generate.py"""

import inspect
import json
import re
from pathlib import Path

import click

import lakb
from lakb.cli import main
from lakb.mining import BUILT_IN, load_miner
from lakb.ontology import HOME, load_ontology, parse_turtle, shipped_outlines
from lakb.ontology.terms import LAKB, OWL, RDF, RDFS, SKOS, short
from lakb.queries import KnowledgeBase
from lakb.queries.library import named_queries
from lakb.settings import Settings
from lakb.settings.moodle import Moodle
from lakb.settings.reading import ColumnMap, Reading
from lakb.settings.section import Section

FOLDER = Path(__file__).parent / "reference"
METHODS = [
    name
    for name, member in vars(KnowledgeBase).items()
    if inspect.isfunction(member) and not name.startswith("_") and name not in ("now", "find")
]
NOTICE = "<!-- Written by docs/generate.py. Change the source, and run that. -->"


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    cells = ([" ".join(str(cell or "").split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def commands():
    yield "# Commands"
    yield "Results go to stdout, and progress and notes to stderr. Ids match in any letter case."
    statuses = [
        ("0", "Done."),
        ("1", "The graph does not conform to its shapes, or contradicts its ontology."),
        ("2", "A wrong call, or unreadable input. The last build stays as it was."),
        ("3", "A miner failed. The build was finished without its findings for those runs."),
        ("4", "Some runs were held: their sources have shrunk or cannot be read. The rest were built."),
        ("130", "Interrupted."),
    ]
    yield table(["Exit status", "Meaning"], statuses)
    root = click.Context(
        main, info_name="lakb", terminal_width=110, max_content_width=110, **main.context_settings
    )
    for name in main.list_commands(root):
        yield f"## {name}"
        command = main.get_command(root, name)
        context = click.Context(command, root, name)
        inner = [click.Context(sub, context, word) for word, sub in getattr(command, "commands", {}).items()]
        yield from (f"```text\n{each.get_help()}\n```" for each in (context, *inner))


def fields(section):
    def default(field):
        value = field.get_default(call_default_factory=True)
        return (
            "required" if field.is_required() else "" if value in (None, (), {}) else f"`{json.dumps(value)}`"
        )

    own = {
        name: field for name, field in section.model_fields.items() if not isinstance(field.default, Section)
    }
    return table(
        ["Key", "Default", "Meaning"], [(f"`{n}`", default(f), f.description) for n, f in own.items()]
    )


def settings():
    yield "# Settings"
    yield (
        "Settings come from `--config FILE` or `./lakb.toml`, laid over any `lakb.toml` in a source folder.\n"
        "That one may set only `reading`, `timezone`, `start`, `marking_days` and `pass_mark`.\n"
        "Options on the command line override them. Paths are relative to the file. An unknown key is an error."
    )
    yield fields(Settings)
    yield from (
        "## [reading]",
        fields(Reading),
        "## [[reading.tables]]",
        fields(ColumnMap),
        "## [moodle]",
        fields(Moodle),
    )
    for miner in map(load_miner, BUILT_IN):
        if miner.options.model_fields:
            yield from (f"## [miners.{miner.name}]", fields(miner.options))
    ontology = load_ontology()
    yield "## [thresholds]"
    rows = (
        (
            f"`{short(term.value)[5:]}`",
            f"`{ontology.text(term, RDF.value)}`",
            ontology.text(term, SKOS.definition),
        )
        for term in ontology.subjects(RDF.type, LAKB.Threshold)
    )
    yield table(["Key", "Default", "Meaning"], rows)


def python():
    def described(prefix, function):
        signature = re.sub(r"self(, )?", "", str(inspect.signature(function)).replace("'", ""))
        signature = re.sub(r"<function <lambda> at \w+>", "...", signature)
        yield f"### {prefix}{function.__name__}"
        yield f"```text\n{function.__name__}{signature}\n```"
        summary, _, arguments = inspect.getdoc(function).partition("\n\nArgs:\n")
        yield summary
        if arguments:
            rows = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE)
            yield table(["Parameter", "Meaning"], [(f"`{name}`", text) for name, text in rows])

    yield "# Python"
    yield (
        '```python\nimport lakb\n\nkb = lakb.open("kb")\nworklist = kb.query("worklist", run="HIST101-2025-09")\n'
        'profile = kb.profile(worklist["student"][0])\n```'
    )
    members = [getattr(lakb, name) for name in lakb.__all__]
    yield "## Functions"
    for function in filter(inspect.isfunction, members):
        yield from described("lakb.", function)
    yield from ("## KnowledgeBase", inspect.getdoc(KnowledgeBase))
    for name in METHODS:
        yield from described("kb.", getattr(KnowledgeBase, name))
    yield "## Errors"
    yield table(
        ["Class", "Raised for"],
        [(f"`lakb.{e.__name__}`", e.__doc__) for e in filter(inspect.isclass, members)],
    )


def queries():
    from pyoxigraph import Store

    yield "# Named queries"
    yield "Every parameter is optional. `lakb query NAME --show` prints a query, to start your own from."
    for name, query in named_queries({}).items():
        columns = ", ".join(f"`{variable.value}`" for variable in Store().query(query.text).variables)
        parameters = (
            f"- `{key}` ({p.type}{f', default {p.default}' if p.default else ''}): {p.description}"
            for key, p in query.parameters.items()
        )
        yield from (f"## {name}", f"{query.description} Columns: {columns}.", "\n".join(parameters))
        yield f"```console\n$ lakb query {name}{' --param run=HIST101-2025-09' * ('run' in query.parameters)}\n```"


def terms():
    ontology = load_ontology()
    yield "# Terms"
    yield "The last column says which exports hold a class or property: the default one, or only the aggregate one."
    for file in sorted(HOME.glob("vocabulary/*.ttl")):
        typed = {
            q.subject: q.object for q in parse_turtle(file.read_text("utf-8"), "") if q.predicate == RDF.type
        }
        rows = []
        for term, kind in typed.items():
            if term in LAKB:
                values = ontology.one(term, RDFS.range)
                defined = "defined class" if ontology.one(term, OWL.equivalentClass) else "class"
                what = (
                    defined
                    if kind == OWL.Class
                    else f"to {short(values.value)}"
                    if values
                    else short(kind.value)
                )
                shared = "default" if ontology.one(term, LAKB.shareable) else ""
                shared = "aggregate" if ontology.one(term, LAKB.shareableInAggregate) else shared
                rows.append((f"`{short(term.value)}`", what, ontology.text(term, SKOS.definition), shared))
        yield from (f"## {file.stem}", table(["Term", "Kind", "Definition", "Export"], rows))


def pages():
    writers = (commands, settings, python, queries, terms)
    return {
        FOLDER / f"{write.__name__}.md": "\n\n".join(filter(None, [NOTICE, *write()])) + "\n"
        for write in writers
    }


if __name__ == "__main__":
    shipped_outlines.write()
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
