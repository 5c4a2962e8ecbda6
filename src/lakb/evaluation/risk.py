"""Predict the outcomes of finished runs as a build would have on one of their days."""

from collections.abc import Iterator, Sequence

import polars as pl
from scipy.special import expit

from lakb.evaluation.past import Past, Trial
from lakb.mining.learning_graph.metrics import BLEND
from lakb.mining.risk.archive import archived, examples_of
from lakb.mining.risk.examples import Example
from lakb.mining.risk.model import FOLDS, STANDING, Split, by_folds, fit, held_out, train
from lakb.mining.risk.options import RiskOptions
from lakb.records.findings import ATTRIBUTE
from lakb.records.tables import attribute_columns


def predictions(past: Past, trials: Sequence[Trial], day: int) -> pl.DataFrame:
    """A row for each tested student: `run`, `modality`, `person`, `label`, attributes, and each model's risk."""
    options = past.options("risk", RiskOptions)
    frames = [predicted(*split, options, past.settings.seed) for split in splits(past, trials, day, options)]
    # Without one of its folds, cross-validation would report on only part of a class.
    if not all(trial.trained for trial in trials) and sum(len(frame) > 0 for frame in frames) < FOLDS:
        return pl.DataFrame()
    if not (frames := [frame for frame in frames if len(frame)]):
        return pl.DataFrame()
    modalities = {name: run.modality for name, run in past.runs.items()}
    modality = pl.col("run").replace_strict(modalities, return_dtype=pl.String)
    return pl.concat(frames, how="diagonal").with_columns(modality=modality).sort("run", "person")


def splits(past: Past, trials: Sequence[Trial], day: int, options: RiskOptions) -> Iterator[Split]:
    """Each trial's examples to learn from and to predict."""
    days = past.cuts({run for trial in trials for run in (*trial.trained, *trial.tested)}, day)
    runs = {run: archived(past.load(run), days.get(run, []), past.settings) for run in past.runs}
    # A student's other runs count as far as they were known on the day, whether or not they are learnt from.
    everyone = examples_of(list(runs.values()), options.attributes)
    for trial in trials:
        tested = [example for example in everyone if example.graph.run in trial.tested]
        if trial.trained:
            yield examples_of([runs[run] for run in trial.trained], options.attributes), tested
        else:
            yield from by_folds(tested)


def predicted(
    seen: Sequence[Example], unseen: Sequence[Example], options: RiskOptions, seed: int
) -> pl.DataFrame:
    """The risks from the model that a build would train, from its members, and from the baselines."""
    if not (unseen and (trained := train(seen, options, seed))):
        return pl.DataFrame()
    rows, names = held_out(trained.blend, unseen), [*trained.blend.members, STANDING]
    rows = rows.with_columns(pl.Series(BLEND, trained.blend.mix({n: rows[n].to_numpy() for n in names})))
    wanted = ["trees", "logistic", "plain"] if "network" in names else ["trees"]
    if others := [name for name in wanted if name not in names]:
        baselines = fit(seen, others, range(seed, seed + options.trainings))
        rows = rows.hstack(held_out(baselines, unseen).select(others))
    models = rows.drop("run", "person", "label")
    rows = rows.with_columns(pl.Series(m.name, expit(m.cast(pl.Float64).to_numpy())) for m in models)
    attributes = pl.concat(
        (
            example.graph.enrolments.select(
                "person",
                *(
                    example.graph.enrolments[name].alias(ATTRIBUTE + name)
                    for name in attribute_columns(example.graph.enrolments)
                ),
                run=pl.lit(example.graph.run),
            )
            for example in unseen
            if not example.companion
        ),
        how="diagonal",
    )
    return rows.join(attributes, on=["run", "person"])
