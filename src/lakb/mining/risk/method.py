"""Learn from finished runs, cut at the days that live runs have reached, and predict for those."""

from collections.abc import Mapping, Sequence

import polars as pl

from lakb.mining.learning_graph.cuts import present, reaches, training_days
from lakb.mining.learning_graph.graph import graph_of
from lakb.mining.learning_graph.metrics import NOBODY, has_torch
from lakb.mining.miner import LIVE, Context, Institution
from lakb.mining.risk.archive import archived, examples_of
from lakb.mining.risk.background import with_background
from lakb.mining.risk.deadlines import past_deadlines
from lakb.mining.risk.examples import FEWEST, FEWEST_OF_EACH
from lakb.mining.risk.findings import DEADLINE, OUTCOME, card, findings
from lakb.mining.risk.model import Trained, train
from lakb.mining.risk.outcome_targets import enrolment_history
from lakb.records import Run
from lakb.records.findings import Result, Skipped

NOTHING_TO_LEARN = (
    f"There is nothing to learn from yet, so students get flags and no probability. Add a finished run with "
    f"outcomes, or deadlines that have passed, for {FEWEST} students, {FEWEST_OF_EACH} of whom fell short."
)


def predict_risk(institution: Institution, context: Context) -> Mapping[str | None, Result]:
    settings, options = context.settings, context.options
    live = [run for run in institution.runs if run.live]
    finished = [run for run in institution.runs if not run.live]
    results: dict[str | None, Result] = {run.id: Skipped(LIVE.otherwise) for run in finished}
    plan = training_days(finished, live)

    def learn() -> tuple[Trained | None, list[pl.DataFrame]]:
        past = [archived(institution.load(run), days, settings) for run, days in plan.items()]
        trained = train(examples_of(past, options.attributes), options, settings.seed)
        return trained, [run.enrolment_history for run in past]

    trained, histories = institution.remember(f"model {plan} {has_torch()}", list(plan), learn)
    learnt_from = [run for run in finished if trained and run.id in trained.runs]
    graphs = {}
    for outline in live:
        run = present(institution.load(outline.id), settings)
        graphs[run.id], histories = graph_of(run), [*histories, enrolment_history(run)]
    for outline in live:
        if not (graph := graphs.pop(outline.id)):
            results[outline.id] = Skipped(NOBODY)
            continue
        graph = with_background(graph, options.attributes, histories)
        if trained and any(reaches(run, outline) for run in learnt_from):
            results[None] = card(trained, OUTCOME)
            results[outline.id] = findings(graph, trained, OUTCOME, options.reasons)
        elif first := _cold_start(institution.load(outline.id), histories, context):
            results[outline.id] = findings(graph, first, DEADLINE, options.reasons)
        else:
            results[outline.id] = Skipped(NOTHING_TO_LEARN)
    return results


def _cold_start(run: Run, histories: Sequence[pl.DataFrame], context: Context) -> Trained | None:
    """A few deadlines of one run are too little for the network, whatever the size of the class."""
    examples = past_deadlines(run, context.settings, context.options.attributes, histories)
    return train(examples, context.options, context.settings.seed, network=False)
