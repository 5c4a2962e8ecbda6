"""Learn from finished runs, cut at the days that live runs have reached, and predict for those."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from lakb.mining.learning_graph.card import with_card
from lakb.mining.learning_graph.cuts import CUTS, MOST_POOLED, pools, present, reaches, sample, training_days
from lakb.mining.learning_graph.graph import Graph, remaining
from lakb.mining.learning_graph.metrics import NOBODY, has_torch
from lakb.mining.miner import LIVE, Context, Institution
from lakb.mining.risk.archive import archived, examples_of
from lakb.mining.risk.background import History, with_background
from lakb.mining.risk.deadlines import DEADLINES, deadline_labels, past_deadlines
from lakb.mining.risk.examples import FEWEST, FEWEST_OF_EACH, Evidence
from lakb.mining.risk.findings import DEADLINE, OUTCOME, card, findings
from lakb.mining.risk.model import Trained, train
from lakb.mining.risk.outcome_targets import enrolment_history
from lakb.mining.risk.standing import graph_to_predict
from lakb.records.findings import Result, Skipped
from lakb.text import counted

FEWEST_FOR_DEADLINES, FEWEST_OF_EACH_FOR_DEADLINES = 40, 8


def predict_risk(institution: Institution, context: Context) -> Mapping[str | None, Result]:
    settings, options = context.settings, context.options
    live = [run for run in institution.runs if run.live]
    finished = [run for run in institution.runs if not run.live]
    results: dict[str | None, Result] = {run.id: Skipped(LIVE.otherwise) for run in finished}
    trained, evidence, histories = _learn_outcomes(institution, training_days(finished, live), context)
    longest = trained and max((run for run in finished if run.id in trained.runs), key=lambda run: run.day)

    reached, beyond, labels = [], {}, {}
    for outline in live:
        run = present(institution.load(outline.id), settings)
        histories.append(enrolment_history(run))
        if remaining(run).is_empty():
            results[run.id] = Skipped(NOBODY)
        elif longest and reaches(longest, outline):
            reached.append(graph_to_predict(run))
        else:
            labels[run.id] = deadline_labels(run)
            beyond[run.id] = graph_to_predict(run) if len(labels[run.id]) else None
    history = History(histories)

    def predict(graphs: Iterable[Graph | None], model: Trained, target: str, shared: bool) -> None:
        predictions = {
            graph.run: findings(
                with_background(graph, options.attributes, history), model, target, options.reasons
            )
            for graph in filter(None, graphs)
        }
        results.update(with_card(predictions, card(model, target, settings.minimum_group), shared))

    if trained:
        predict(reached, trained, OUTCOME, shared=True)
    sizes = {run: len(graph.people) for run, graph in beyond.items() if graph}
    # The institution has one card, so runs share a model of deadlines only where there is none of outcomes.
    for pool in [[run] for run in sizes] if reached else pools(sizes):
        deadlines = _evidence([labels[run] for run in pool])
        if model := _learn_deadlines(institution, pool, deadlines, history, context):
            predict((beyond[run] for run in pool), model, DEADLINE, shared=len(pool) > 1)
    for name in (run for run in beyond if run not in results):
        results[name] = _too_little(Evidence(0, 0, 0) if trained else evidence, _evidence([labels[name]]))
    return results


def _learn_outcomes(
    institution: Institution, plan: Mapping[str, list[int]], context: Context
) -> tuple[Trained | None, Evidence, list[pl.DataFrame]]:
    """The model, what it had to learn from, and the enrolment history of every finished run in `plan`."""
    settings, options = context.settings, context.options

    def history_of(run: str) -> pl.DataFrame:
        return institution.remember("history", [run], lambda: enrolment_history(institution.load(run)))

    others = [history_of(run) for run, days in plan.items() if not days]

    def learn() -> tuple[Trained | None, Evidence, list[pl.DataFrame]]:
        past = [archived(institution.load(run), days, settings) for run, days in plan.items() if days]
        examples = examples_of(past, options.attributes, others)
        histories = [run.enrolment_history for run in past]
        return train(examples, options, settings.seed), Evidence.of(examples), histories

    trained, evidence, histories = institution.remember(f"model {plan} {has_torch()}", list(plan), learn)
    return trained, evidence, [*histories, *others]


def _learn_deadlines(
    institution: Institution, pool: Sequence[str], evidence: Evidence, history: History, context: Context
) -> Trained | None:
    """A model of the next assessment, from the past deadlines of the live runs in `pool`."""
    if not evidence.reaches(FEWEST_FOR_DEADLINES, FEWEST_OF_EACH_FOR_DEADLINES):
        return None
    settings, options, examples = context.settings, context.options, []
    for name in sample(pool, MOST_POOLED):
        run = institution.load(name)
        labels = deadline_labels(run, most=min(max(CUTS // len(pool), 1), DEADLINES))
        examples += past_deadlines(run, labels, settings, options.attributes, history)
    return train(examples, options, settings.seed, cold_start=True)


def _evidence(labels: Sequence[pl.DataFrame]) -> Evidence:
    """From each run's `deadline_labels`."""
    return Evidence.of_labels(
        pl.concat(own.group_by("person").agg(pl.mean("missed"))["missed"] for own in labels)
    )


def _too_little(outcomes: Evidence, deadlines: Evidence) -> Skipped:
    return Skipped(
        "There is too little to learn from, so students are ranked by standing, with flags and no probability. "
        f"Finished runs have {_found(outcomes, FEWEST, FEWEST_OF_EACH)}. "
        f"This run's past deadlines have {_found(deadlines, FEWEST_FOR_DEADLINES, FEWEST_OF_EACH_FOR_DEADLINES)}. "
        "Add a finished run with outcomes."
    )


def _found(evidence: Evidence, students: int, of_each: int) -> str:
    return (
        f"{counted(evidence.students, 'student')}, of whom {evidence.fell_short} fell short and "
        f"{evidence.succeeded} did not; {students} are needed, with {of_each} of each"
    )
