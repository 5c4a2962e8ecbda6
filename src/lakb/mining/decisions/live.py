"""Rules for live runs. Rules about whole runs would overstate what early habits show, so these are learnt apart."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import polars as pl

from lakb.mining.decisions.cases import COLUMNS
from lakb.mining.decisions.history import History, Pool, comparable, shares_unused
from lakb.mining.decisions.learning import RuleSet
from lakb.mining.decisions.tables import changes, covered, rule_tables
from lakb.mining.miner import Outline
from lakb.records.findings import Findings, Table


class LiveRules:
    """Runs that learn from the same pool, in the same columns, share one set of rules."""

    def __init__(self, history: History, learn: Callable[[Sequence[pl.DataFrame]], RuleSet | None]) -> None:
        self.history, self.learn = history, learn
        self.learnt: dict[tuple[str | None, int, tuple[str, ...]], RuleSet | None] = {}
        self.shared: dict[str, tuple[Pool, RuleSet]] = {}
        """By id, the sets that were learnt from any course. They belong to the institution."""
        self.applied_in: dict[str, list[str]] = defaultdict(list)

    def findings(self, run: Outline, weeks: int, cases: pl.DataFrame) -> Findings | None:
        """What the first pool that has any rules says of the `cases` of a `run` that has lasted `weeks`."""
        unused = shares_unused(cases)
        for pool in self.history.pools(run.course, weeks):
            columns = comparable(unused, pool.usual_unused)
            if not (rules := self._rules(pool, columns)):
                continue
            if across := pool.course is None:
                name, tables = f"live-{weeks}-{sum(1 << COLUMNS.index(column) for column in columns)}", []
                self.shared[name] = pool, rules
                self.applied_in[name].append(run.id)
            else:
                name, tables = "live", _tables("live", pool, rules, [run.id])
            tables += [covered(name, rules, cases, across), changes(name, rules, cases, across)]
            return Findings(tables, rules.measures)
        return None

    def shared_tables(self) -> list[Table]:
        return [
            table
            for name, found in self.shared.items()
            for table in _tables(name, *found, self.applied_in[name])
        ]

    def _rules(self, pool: Pool, columns: tuple[str, ...]) -> RuleSet | None:
        key = pool.course, pool.weeks, columns
        if key not in self.learnt:
            # The label stays the same all week, so the rules are learnt once a week.
            self.learnt[key] = pool.institution.remember(
                f"live {pool.weeks} {columns}", pool.runs, lambda: self.learn(pool.cases(columns))
            )
        return self.learnt[key]


def _tables(name: str, pool: Pool, rules: RuleSet, runs: list[str]) -> list[Table]:
    scope = {
        "ruleScope": "LiveScope",
        "appliesInRun": runs,
        "afterWeeks": pool.weeks,
        "learntFromRun": pool.runs,
    }
    return rule_tables(name, rules, scope)
