"""What miners return, and what the triple writer takes: data frames whose columns are ontology terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

ATTRIBUTE = "attribute:"
"""A column whose name starts with this holds one of the source's own attributes."""


@dataclass(frozen=True)
class Table:
    """Things of one ontology class, one a row.

    The key columns name the row's subject:

    - `Enrolment` tables have `person`, and add properties to that person's enrolment in the run.
    - `CourseRun` tables have no key, and add properties to the run. `Resource` and `Assessment` tables
      have `id`, and add to those.
    - Any other class makes new nodes, each with its type and `prov:wasGeneratedBy`. With `id` alone a node
      is `lakb:inRun` the run; with `person`, and `id` if there are several, it is `lakb:about` the
      enrolment. An `id` becomes part of an IRI, so it must never hold a person's id.

    Every other column is the local name of a property, whose `rdfs:range` says how values are written: as
    literals; as the local name of a `skos:Concept`; as a person's id for `Enrolment`; as a run's id for
    `CourseRun`; else as the `id` of a node of that class. A list gives a triple for each item. Null, NaN
    and infinity give none.
    """

    of: str
    rows: pl.DataFrame
    across: tuple[str, ...] = ()
    """Columns whose ids name nodes of the whole institution, and not of this run."""
    adds: bool = False
    """Among a run's own records, it only adds to things that another table gives. A miner need not say so."""


@dataclass(frozen=True)
class Findings:
    """What one miner found in one run, or in the whole institution."""

    tables: Sequence[Table] = ()
    measures: Mapping[str, float] = field(default_factory=dict)
    """Quality figures, such as `silhouette_k2`. The first is the one that explanations quote."""
    notes: Sequence[str] = ()
    """What a reader of the findings should know, such as "No posts, so no network measures"."""
    handover: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Frames for later miners. They never reach the graph."""


@dataclass(frozen=True)
class Skipped:
    """Why a miner gave no findings, and which input would change that."""

    reason: str
    failed: bool = False
    """The miner raised an error, as opposed to the data not supporting it."""
    traceback: str | None = None


Result = Findings | Skipped
