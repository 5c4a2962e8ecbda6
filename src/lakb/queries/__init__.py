"""Read a knowledge base: queries, profiles, changes and exports."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any

from lakb.casework.database import Casework
from lakb.casework.erasure import once_applied
from lakb.casework.migration import convert, upgrade
from lakb.errors import LakbError as LakbError
from lakb.kb.folder import FORMAT, Folder
from lakb.kb.names import Names
from lakb.ontology import read_text
from lakb.ontology import stored_knowledge as stored_knowledge
from lakb.queries.library import Query, parse_query
from lakb.queries.library import named_queries as named_queries
from lakb.queries.results import tabulated, value_of
from lakb.queries.snapshot import Snapshot, open_snapshot

if TYPE_CHECKING:
    import networkx
    import pandas
    import rdflib

    from lakb.kb.validation import Report


class KnowledgeBase:
    """A knowledge base, open for reading. Each call answers from the latest build and the latest contacts."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.casework = folder, Casework(folder.casework)
        if folder.built()["lakb_format"] < FORMAT and not os.access(folder.path, os.W_OK):
            # An archived folder cannot be migrated, so its casework is converted for as long as it is open.
            self._converted = TemporaryDirectory()
            self.casework = Casework(Path(self._converted.name, folder.casework.name))
            convert(folder, self.casework.path)
        else:
            upgrade(folder)
        self.casework.enforce(once_applied(folder))
        self._snapshot = open_snapshot(folder, self.casework)

    def __repr__(self) -> str:
        return f"<KnowledgeBase {str(self.folder.path)!r} as of {self.now().manifest['as_of']}>"

    @property
    def names(self) -> Names:
        return Names(self.now().manifest["base_iri"], self.folder.key())

    def now(self) -> Snapshot:
        """The current build. Hold on to it to ask several questions of the same one."""
        self.casework.enforce(once_applied(self.folder))
        if self.folder.built()["checksum"] != self._snapshot.manifest["checksum"]:
            self._snapshot = open_snapshot(self.folder, self.casework)
        return self._snapshot

    def query(self, query: str | os.PathLike[str], /, **parameters: Any) -> pandas.DataFrame:
        """Run a named query, a `.rq` file or SPARQL text. A CONSTRUCT gives a row for each triple.

        Dates and times are `datetime64`, and times that have a zone are in UTC.

        Args:
            query: The name, the path or the text.
            parameters: A value for any of the query's parameters or, if it declares none, of its variables.
        """
        from lakb.queries.frames import data_frame

        columns, rows = tabulated(self.now().solve(self.find(query), parameters))
        return data_frame(columns, [list(map(value_of, row)) for row in rows])

    def rows(self, query: str | os.PathLike[str], /, **parameters: Any) -> list[dict[str, Any]]:
        """As `query`, but a list of dicts with dates as `datetime.date`, and without loading pandas."""
        return self.now().rows(self.find(query), **parameters)

    def profile(self, student: str, run: str | None = None) -> dict[str, Any]:
        """One student's standing, findings, actions and evidence, as `lakb profile --format json` gives them.

        Args:
            student: The student's id, in any letter case.
            run: Only their enrolment in this run.
        """
        from lakb.queries.profile import profile_of

        return profile_of(self.now(), str(student), run)

    def diff(self, run: str | None = None, since: date | str | None = None) -> list[dict[str, Any]]:
        """Who is newly flagged, who recovered, and whose risk moved since the build before.

        Args:
            run: Only this run.
            since: Compare with the last build for this date or an earlier one.
        """
        from lakb.queries.changes import changes

        return changes(self.now(), run, since).rows

    def effect(self, run: str | None = None) -> list[dict[str, Any]]:
        """Whether contact helped, as `lakb effect --format json` gives it. Its notes come as warnings.

        Args:
            run: Only this run. The default is all runs together.
        """
        import warnings

        from lakb.queries.effect import effect_report

        report = effect_report(self.now(), run)
        for note in report.notes:
            warnings.warn(note, stacklevel=2)
        return report.effects

    def validate(self, shapes: Sequence[str | os.PathLike[str]] = ()) -> Report:
        """Check the build's graph against its shapes.

        Args:
            shapes: Turtle files with more shapes to check.
        """
        from lakb.queries.checks import validate_build

        with self.folder.naming_damage():
            return validate_build(self.folder, self.now().manifest, list(map(Path, shapes)))

    def export(
        self,
        target: str | os.PathLike[str] | IO[bytes],
        format: str | None = None,
        *,
        run: str | None = None,
        identified: bool = False,
        aggregate: bool = False,
        named_graph: bool = False,
    ) -> None:
        """Write linked data, tables, or the forum network. By default people go by pseudonyms.

        Args:
            target: A path or a binary stream. For tables, a folder.
            format: turtle, ntriples, nquads, trig, jsonld or rdfxml; csv or parquet, for tables; or gexf, for
                the network. The default goes by the path's suffix, and is otherwise turtle.
            run: Only this run.
            identified: Write everything, and not only what the ontology marks as shareable.
            aggregate: Leave out individuals, and groups below the minimum size.
            named_graph: Put the triples in a graph of their own, so that one store can hold several nights.
        """
        from lakb.queries.export import export, scope_of

        export(self, target, format, run, scope_of(identified, aggregate), named_graph)

    def tables(self, run: str | None = None, identified: bool = True) -> dict[str, pandas.DataFrame]:
        """The findings as data frames by name, as `lakb export --format parquet` writes them.

        Args:
            run: Only this run's.
            identified: Hold everything, as a query would. Otherwise they are those of the default export.
        """
        from lakb.queries.export import scope_of
        from lakb.queries.tables import tables_in

        return {
            name: rows.to_pandas() for name, rows in tables_in(self, run, scope_of(identified, False)).items()
        }

    def history(self, run: str | None = None, student: str | None = None) -> pandas.DataFrame:
        """Each current student's rank, risk and rules on each date that has been built, up to this build's.

        Args:
            run: Only this run.
            student: Only this student.
        """
        from lakb.queries.history import history_of

        return history_of(self, run, None if student is None else str(student)).to_pandas()

    def to_rdflib(self, run: str | None = None, identified: bool = True) -> rdflib.Graph:
        """The graph, in memory.

        Args:
            run: Only this run's part.
            identified: Hold everything, as a query would. Otherwise it is the default export.
        """
        from lakb.queries.export import scope_of, to_rdflib

        return to_rdflib(self, run, scope_of(identified, False))

    def to_networkx(self, run: str | None = None, identified: bool = True) -> networkx.Graph:
        """The forum network, with each person's measures.

        Args:
            run: Only this run's. With several runs, a node is a pair of the run and the person.
            identified: Name people by their ids. Otherwise they go by pseudonyms.
        """
        from lakb.queries.network import to_networkx

        return to_networkx(self, run, identified)

    def find(self, query: str | os.PathLike[str]) -> Query:
        """The query with this name, in this file, or with this text."""
        snapshot = self.now()
        if query not in snapshot.queries and (
            not isinstance(query, str) or os.path.isfile(query) or query.lower().endswith((".rq", ".sparql"))  # noqa: PTH113
        ):
            return parse_query(read_text(Path(query)), str(query))
        return snapshot.find(str(query))
