"""Learn which coming pages were mastered from earlier days of runs, and forecast them in live runs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from lakb.mining.learning_graph.card import model_card, probabilities
from lakb.mining.learning_graph.cuts import present, training_days
from lakb.mining.learning_graph.graph import remaining
from lakb.mining.learning_graph.metrics import BLEND, LEFT_OUT, NOBODY, has_torch
from lakb.mining.learning_graph.pages import PAGE, page_results
from lakb.mining.mastery.links import Links
from lakb.mining.mastery.model import FEWEST_OF_EACH, Trained, train
from lakb.mining.mastery.options import MasteryOptions
from lakb.mining.miner import Context, Institution
from lakb.records import Run, rewind
from lakb.records.findings import Findings, Result, Skipped, Table
from lakb.settings import Settings

NOTHING_COMING = "No assessment or page is still to come. Add the run's assessments with their due dates."
NOTHING_TO_LEARN = (
    f"There are too few scores to learn from yet. Add a finished run with scores, or {FEWEST_OF_EACH} scores "
    f"in this one on each side of the bar that miners.mastery.above sets."
)


def forecast_mastery(institution: Institution, context: Context) -> Mapping[str | None, Result]:
    settings, options = context.settings, context.options
    live = [run for run in institution.runs if run.live]
    plan = training_days([run for run in institution.runs if not run.live], live)

    def learn() -> Trained | None:
        past = (
            training_links(institution.load(run), days, options, settings)
            for run, days in plan.items()
            if days
        )
        return train([links for run in past for links in run], options, settings.seed)

    trained = institution.remember(f"model {plan} {has_torch()}", list(plan), learn)
    results: dict[str | None, Result] = {}
    for outline in live:
        run = present(institution.load(outline.id), settings)
        if remaining(run).is_empty():
            results[run.id] = Skipped(NOBODY)
        elif (coming := _coming(run, options.ahead)).pairs.is_empty():
            results[run.id] = Skipped(NOTHING_COMING)
        elif trained:
            results[None] = card = _card(trained, options)
            results[run.id] = Findings(
                _forecasts(run, coming, trained, options.above), card.measures, card.notes
            )
        elif own := train(
            training_links(run, {run.day // 3, run.day * 2 // 3}, options, settings), options, settings.seed
        ):
            card = _card(own, options)
            results[run.id] = Findings(
                [*_forecasts(run, coming, own, options.above), *card.tables], card.measures, own.notes
            )
        else:
            results[run.id] = Skipped(NOTHING_TO_LEARN)
    return results


def training_links(run: Run, days: Iterable[int], options: MasteryOptions, settings: Settings) -> list[Links]:
    """The run as it stood on each of the days, with the scores since given on the pages then to come."""
    results = page_results(run)
    # A gradebook lists its items only from the day of its download, though the course had them all along.
    views = (
        replace(rewind(run, day, settings), assessments=run.assessments)
        for day in sorted(days)
        if run.dated and results["score"].count()
    )
    coming = (Links.of(view, remaining(view)).coming(options.ahead) for view in views if len(remaining(view)))
    return [scored for links in coming if len((scored := links.scored(results)).pairs)]


def _coming(run: Run, ahead: int) -> Links:
    """The pairs to forecast. A page's due date is not that of a student with an extension or an exemption."""
    coming = Links.of(run, remaining(run)).coming(ahead)
    exceptions = run.deadlines.join(run.assessments.select("assessment", PAGE), on="assessment")
    pairs = pl.DataFrame({"person": coming.people, "id": coming.pages["id"].gather(coming.pairs["page"])})
    return coming.where(
        ~pairs.to_struct().is_in(exceptions.select("person", "id").to_struct().implode()).to_numpy()
    )


def _forecasts(run: Run, coming: Links, trained: Trained, above: float) -> list[Table]:
    page = coming.pages["id"].gather(coming.pairs["page"])
    forecasts = pl.DataFrame(
        {
            "person": coming.people,
            "id": page,
            "forPage": page,
            "mastery": probabilities(trained.forecasts([coming])[BLEND]),
        }
    )
    expected = forecasts.group_by("id").agg(
        expectedMastery=pl.col("mastery").sort().mean().round(4), groupSize=pl.len()
    )
    held = run.assessments.group_by(PAGE).agg(holdsAssessment=pl.col("assessment").sort())
    bar = (
        pl.when(kind="video")
        .then(pl.lit(f"watching over {above:g}% of it"))
        .otherwise(pl.lit(f"scoring above {above:g}"))
    )
    pages = coming.pages.select(
        "id", "title", "due", daysUntilDue=pl.col("due_day") - run.day, masteredBy=bar
    )
    pages = pages.join(expected, on="id").join(held, on="id", how="left").sort("id")
    nearest = forecasts.filter(coming.pairs["student"].is_first_distinct())
    return [
        Table("MasteryForecast", forecasts),
        Table("Page", pages),
        Table("Enrolment", nearest.select("person", nextPage="id", nextMastery="mastery")),
    ]


def _card(trained: Trained, options: MasteryOptions) -> Findings:
    predicts = f"The chance of scoring above {options.above:g} on a coming page, if it is attempted"
    card = model_card("mastery", predicts, trained.blend.shares, trained.runs, trained.students, LEFT_OUT)
    return Findings(
        [card], {name: round(value, 4) for name, value in trained.measures.items()}, trained.notes
    )
