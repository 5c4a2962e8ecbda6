"""Predict links between students and pages: at random as the paper does, and forward in time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from lakb.evaluation.past import Past, Trial
from lakb.mining.learning_graph.metrics import has_torch
from lakb.mining.learning_graph.pages import PAGE, page_results, pages_of, videos_on_pages
from lakb.mining.mastery.links import Links, tally, with_ease
from lakb.mining.mastery.method import training_links
from lakb.mining.mastery.model import Blend, enough, labels_of, train
from lakb.mining.mastery.options import MasteryOptions
from lakb.records import Run

TRAINING, VALIDATION = 0.8, 0.1


def link_split(past: Past) -> pl.DataFrame:
    """Each test link's `label` and forecasts, after a random 80/10/10 split of the finished runs' coursework.

    Nothing is tuned, so the validation links are only hidden.
    """
    above, random = past.options("mastery", MasteryOptions).above, np.random.default_rng(past.settings.seed)
    seen, unseen = [], []
    for run in (past.load(name) for name, dated in past.runs.items() if not dated.outline.live):
        results = page_results(run).join(run.students, on="person", how="semi", maintain_order="left")
        exams = pages_of(run).filter(kind="exam")["id"].implode()
        links = results.filter(pl.col("score").is_not_null(), ~pl.col("id").is_in(exams))
        draw = random.permutation(len(links)) / max(len(links), 1)
        if len(training := links.filter(draw < TRAINING)):
            graph = Links.of(
                without(run, results.join(training, on=["person", "id"], how="anti")), run.students
            )
            graph = with_ease(graph, tally([graph], above))
            seen.append(graph.showing(training))
            unseen.append(graph.showing(links.filter(draw >= TRAINING + VALIDATION)))
    if not (enough(seen, above) and (unseen := [links for links in unseen if len(links.pairs)])):
        return pl.DataFrame()
    forecasts = Blend.fit(seen, above, past.settings.seed, has_torch()).forecasts(unseen)
    return _tested(unseen, above, forecasts)


def without(run: Run, links: pl.DataFrame) -> Run:
    """The run with no trace of these `person` and page `id` links: no submission, and no play of a video."""
    hidden = links.select("person", "id")
    work = hidden.join(run.assessments.select("assessment", PAGE), on="id")
    plays = hidden.join(work, on="id", how="anti").join(videos_on_pages(run), on="id")
    return replace(
        run,
        submissions=run.submissions.join(
            work, on=["person", "assessment"], how="anti", maintain_order="left"
        ),
        events=run.events.join(plays, on=["person", "resource"], how="anti") if len(plays) else run.events,
    )


def forward(past: Past, trials: Sequence[Trial], day: int) -> pl.DataFrame:
    """The `label` and forecasts of each page that was to come on `day`, and was then attempted and marked."""
    options, frames = past.options("mastery", MasteryOptions), []

    def links_of(runs: Sequence[str]) -> list[Links]:
        cuts = past.cuts(runs, day).items()
        return [
            links
            for run, days in cuts
            for links in training_links(past.load(run), days, options, past.settings)
        ]

    for trial in (trial for trial in trials if trial.trained):
        seen, unseen = links_of(trial.trained), links_of(trial.tested)
        if unseen and (trained := train(seen, options, past.settings.seed)):
            frames.append(_tested(unseen, options.above, trained.forecasts(unseen)))
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def _tested(links: Sequence[Links], above: float, forecasts: Mapping[str, np.ndarray]) -> pl.DataFrame:
    places = (
        one.people.to_frame().with_columns(
            run=pl.lit(one.graph.run), modality=pl.lit(one.graph.modality, pl.String)
        )
        for one in links
    )
    return pl.concat(places).with_columns(label=labels_of(links, above), **forecasts)
