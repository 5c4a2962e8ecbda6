"""Match people across all staged sources, run by run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from lakb.settings import Settings
from lakb.sources.aliases import Aliases
from lakb.sources.faults import Fault
from lakb.sources.matching import KINDS, MIN_TO_EXPECT_OVERLAP, Export, Joined, Person, join_people
from lakb.sources.staging import Staged


def match_people(
    groups: Sequence[Staged], aliases: Aliases, forgotten: Mapping[int, pl.DataFrame] | None = None
) -> dict[str, Joined]:
    """The matches in each run that has several exports. `forgotten` adds to some groups' rosters."""
    tables: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for index, group in enumerate(groups):
        for part in group.parts:
            tables[part.run][index].add(part.table)
    for index, roster in (forgotten or {}).items():
        for run in roster["run"].unique():
            tables[run][index].add(KINDS[-1])
    shared = {run for run, found in tables.items() if len(found) > 1}
    canonical = set(aliases.values())
    exports = defaultdict(list)
    for index in sorted({index for run in shared for index in tables[run]}):
        tally, roster = groups[index].tallies[0], groups[index].people()
        if forgotten and index in forgotten:
            roster = pl.concat([roster, forgotten[index]])
        for (run,), rows in roster.partition_by("run", as_dict=True, include_key=False).items():
            if run not in shared:
                continue
            people = [
                Person(
                    id_,
                    name,
                    keys,
                    staff,
                    groups,
                    borrowed=tally.borrowed_ids and id_ not in canonical,
                    same_as=next((aliases[key] for key in keys if key in aliases), None) if keys else None,
                )
                for id_, name, keys, staff, groups in rows.iter_rows()
            ]
            kind = next((kind for kind in KINDS if kind in tables[run][index]), KINDS[-1])
            exports[run].append(Export(index, tally.file, tally.format, kind, people))
    return {run: join_people(run, found) for run, found in sorted(exports.items()) if len(found) > 1}


def runs_apart(joins: Mapping[str, Joined], settings: Settings) -> Iterator[Fault]:
    """The runs whose files have nobody in common, unless these are small and other runs' files do match."""
    others_match = any(not joined.apart for joined in joins.values())
    for run, joined in joins.items():
        if not joined.apart or (settings.runs and run not in settings.runs):
            continue
        if others_match and min(len(export.people) for export in joined.apart) < MIN_TO_EXPECT_OVERLAP:
            continue
        one, other = (f"{export.file} has {_examples(export)}" for export in joined.apart)
        yield Fault(
            f"In run {run!r}, nobody in {joined.apart[0].file} matches anybody in {joined.apart[1].file}: "
            f"{one}; {other}. Check that they are of one course, "
            "or list who is who in an alias file (reading.aliases).",
            files=(),
            runs=[run],
        )


def _examples(export: Export) -> str:
    people = sorted(export.people, key=lambda person: (person.staff, person.id))[:3]
    return ", ".join(repr(p.id) + (f" ({p.name})" if p.name and p.name != p.id else "") for p in people)
