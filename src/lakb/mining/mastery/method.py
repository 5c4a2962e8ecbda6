"""Learn which coming pages were mastered from earlier days of runs, and forecast them in live runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from lakb.mining.learning_graph.card import model_card, probabilities, with_card
from lakb.mining.learning_graph.cuts import MANY_RUNS, MOST_POOLED, pools, present, sample, training_days
from lakb.mining.learning_graph.graph import remaining
from lakb.mining.learning_graph.metrics import BLEND, LEFT_OUT, NOBODY, has_torch
from lakb.mining.learning_graph.pages import PAGE, page_results
from lakb.mining.learning_graph.quality import quality_tables
from lakb.mining.mastery.links import Links, tally_of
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


@dataclass(frozen=True)
class Coming:
    """What is kept of a live run until there is a model."""

    links: Links
    assessments: pl.DataFrame
    """The assessments that each page holds."""


def forecast_mastery(institution: Institution, context: Context) -> Mapping[str | None, Result]:
    settings, options = context.settings, context.options
    live = [run for run in institution.runs if run.live]
    finished = [run for run in institution.runs if not run.live]
    plan = training_days(finished, live)

    def learn() -> Trained | None:
        past = (
            training_links(institution.load(run), days, options, settings)
            for run, days in plan.items()
            if days
        )
        return train([links for run in past for links in run], options, settings.seed)

    def ease_in(run: str) -> pl.DataFrame:
        return institution.remember("tally", [run], lambda: tally_of(institution.load(run), options.above))

    if trained := institution.remember(f"model {plan} {has_torch()}", list(plan), learn):
        # How hard a course's pages were counts even where its last run was left out of the sample.
        courses = {run.course for run in live} - set(trained.tallies["course"])
        others = [ease_in(run.id) for run in finished if run.course in courses and not plan[run.id]]
        trained = replace(trained, tallies=pl.concat([trained.tallies, *others], rechunk=True))

    results: dict[str | None, Result] = {}
    wanted: dict[str, Coming] = {}
    for outline in live:
        run = present(institution.load(outline.id), settings)
        if remaining(run).is_empty():
            results[run.id] = Skipped(NOBODY)
        elif (coming := _coming(run, options.ahead)).links.pairs.is_empty():
            results[run.id] = Skipped(NOTHING_COMING)
        else:
            wanted[run.id], results[run.id] = coming, Skipped(NOTHING_TO_LEARN)
    sizes = {run: len(coming.links.graph.people) for run, coming in wanted.items()}
    for pool in [list(wanted)] if trained else pools(sizes):
        if model := trained or _learn_from_live(institution, pool, context):
            card = _card(model, options, settings.minimum_group)
            forecasts = {
                run: replace(card, tables=_forecasts(wanted[run], model, options.above)) for run in pool
            }
            results |= with_card(forecasts, card, shared=bool(trained) or len(pool) > 1)
    return results


def _learn_from_live(institution: Institution, pool: Sequence[str], context: Context) -> Trained | None:
    """With no finished run, learn from the runs in `pool` as they stood a third and two thirds of the way here."""
    settings, options, links = context.settings, context.options, []
    for name in sample(pool, MOST_POOLED):
        run = present(institution.load(name), settings)
        thirds = (1, 2) if len(pool) < MANY_RUNS else (2,)
        links += training_links(run, {run.day * third // 3 for third in thirds}, options, settings)
    return train(links, options, settings.seed)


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


def _coming(run: Run, ahead: int) -> Coming:
    """The pairs to forecast. A page's due date is not that of a student with an extension or an exemption."""
    coming = Links.of(run, remaining(run)).coming(ahead)
    exceptions = run.deadlines.join(run.assessments.select("assessment", PAGE), on="assessment")
    pairs = pl.DataFrame({"person": coming.people, "id": coming.pages["id"].gather(coming.pairs["page"])})
    excepted = pairs.to_struct().is_in(exceptions.select("person", "id").to_struct().implode())
    held = run.assessments.group_by(PAGE).agg(holdsAssessment=pl.col("assessment").sort())
    return Coming(coming.where(~excepted.to_numpy()), held)


def _forecasts(wanted: Coming, trained: Trained, above: float) -> list[Table]:
    coming = wanted.links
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
    bar = (
        pl.when(kind="video")
        .then(pl.lit(f"watching over {above:g}% of it"))
        .otherwise(pl.lit(f"scoring above {above:g}"))
    )
    pages = coming.pages.select(
        "id", "title", "due", daysUntilDue=pl.col("due_day") - coming.graph.day, masteredBy=bar
    )
    pages = pages.join(expected, on="id").join(wanted.assessments, on="id", how="left").sort("id")
    nearest = forecasts.filter(coming.pairs["student"].is_first_distinct())
    return [
        Table("MasteryForecast", forecasts),
        Table("Page", pages),
        Table("Enrolment", nearest.select("person", nextPage="id", nextMastery="mastery")),
    ]


def _card(trained: Trained, options: MasteryOptions, minimum_group: int) -> Findings:
    predicts = f"The chance of scoring above {options.above:g} on a coming page, if it is attempted"
    card = model_card("mastery", predicts, trained.blend.shares, trained.runs, trained.students, LEFT_OUT)
    tests = [] if trained.quality is None else quality_tables("mastery", trained.quality, minimum_group)
    return Findings(
        [card, *tests], {name: round(value, 4) for name, value in trained.measures.items()}, trained.notes
    )
