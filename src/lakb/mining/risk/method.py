"""Learn from finished runs, cut at the days that live runs have reached, and predict for those."""

from collections.abc import Mapping

import polars as pl

from lakb.mining.learning_graph.cuts import present, reaches, training_days
from lakb.mining.learning_graph.graph import remaining
from lakb.mining.learning_graph.metrics import NOBODY, has_torch
from lakb.mining.miner import LIVE, Context, Institution
from lakb.mining.risk.archive import archived, examples_of
from lakb.mining.risk.background import with_background
from lakb.mining.risk.deadlines import deadline_labels, past_deadlines
from lakb.mining.risk.examples import FEWEST, FEWEST_OF_EACH, Evidence
from lakb.mining.risk.findings import DEADLINE, OUTCOME, card, findings
from lakb.mining.risk.model import Trained, train
from lakb.mining.risk.outcome_targets import enrolment_history
from lakb.mining.risk.standing import graph_to_predict
from lakb.records import Run
from lakb.records.findings import Result, Skipped
from lakb.text import counted

FEWEST_FOR_DEADLINES, FEWEST_OF_EACH_FOR_DEADLINES = 40, 8


def predict_risk(institution: Institution, context: Context) -> Mapping[str | None, Result]:
    settings, options = context.settings, context.options
    live = [run for run in institution.runs if run.live]
    finished = [run for run in institution.runs if not run.live]
    results: dict[str | None, Result] = {run.id: Skipped(LIVE.otherwise) for run in finished}
    plan = training_days(finished, live)

    def learn() -> tuple[Trained | None, Evidence, list[pl.DataFrame]]:
        past = [archived(institution.load(run), days, settings) for run, days in plan.items()]
        examples = examples_of(past, options.attributes)
        histories = [run.enrolment_history for run in past]
        return train(examples, options, settings.seed), Evidence.of(examples), histories

    trained, evidence, histories = institution.remember(f"model {plan} {has_torch()}", list(plan), learn)
    learnt_from = [run for run in finished if trained and run.id in trained.runs]
    graphs, histories = {}, list(histories)
    for outline in live:
        run = present(institution.load(outline.id), settings)
        histories.append(enrolment_history(run))
        if remaining(run).is_empty():
            results[run.id] = Skipped(NOBODY)
        elif any(reaches(earlier, outline) for earlier in learnt_from):
            graphs[run.id] = graph_to_predict(run)
    history = pl.concat(histories)
    for outline in (run for run in live if run.id not in results):
        if trained and (graph := graphs.pop(outline.id, None)):
            results[None] = card(trained, OUTCOME)
            graph = with_background(graph, options.attributes, history)
            results[outline.id] = findings(graph, trained, OUTCOME, options.reasons)
        else:
            outcomes = Evidence(0, 0, 0) if trained else evidence
            results[outline.id] = _cold_start(institution.load(outline.id), history, outcomes, context)
    return results


def _cold_start(run: Run, history: pl.DataFrame, outcomes: Evidence, context: Context) -> Result:
    """Predict the next assessment from the run's own past deadlines, since `outcomes` are too few."""
    settings, options = context.settings, context.options
    labels = deadline_labels(run)
    deadlines = Evidence.of_labels(labels.group_by("person").agg(pl.mean("missed"))["missed"])
    if deadlines.reaches(FEWEST_FOR_DEADLINES, FEWEST_OF_EACH_FOR_DEADLINES):
        examples = past_deadlines(run, labels, settings, options.attributes, history)
        trained = train(examples, options, settings.seed, cold_start=True)
        if trained and (graph := graph_to_predict(run)):
            return findings(
                with_background(graph, options.attributes, history), trained, DEADLINE, options.reasons
            )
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
