"""From records to traits and groups, after Tsoni, Panagiotakopoulos and Verykios (2021)."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.scaling import standardise
from lakb.mining.standing import STAYING
from lakb.mining.traits import OBSERVED
from lakb.mining.traits import variables as observe
from lakb.mining.traits.components import Components, principal_components
from lakb.mining.traits.groups import OUTLIER, Grouping, learner_groups
from lakb.mining.traits.variables import NETWORK, PERFORMANCE, PRESENCE, Variable
from lakb.records import Run
from lakb.records.findings import Findings, Table

SCORE = {NETWORK: "networkPosition", PERFORMANCE: "academicPerformance", PRESENCE: "onlinePresence"}
SALIENT = 0.3
MISERABLE_KMO = 0.5


def analyse(run: Run, context: Context) -> Findings:
    options, settings = context.options, context.settings
    students = run.students.filter(STAYING).select("person", "grade")
    if len(students) < 2 * settings.minimum_group:
        raise UnsupportedError(
            f"{len(students)} students have not withdrawn, and it takes {2 * settings.minimum_group}."
        )
    variables, notes = _observe(run, students, context)
    observed = np.column_stack([variable.values for variable in variables])

    components = principal_components(observed, options.significance, settings.seed)
    used = [variables[column] for column in components.used]
    traits = _name(components, used)
    grouping = learner_groups(components.scores, options.most_groups, settings.minimum_group, settings.seed)

    # Where several components bear on one trait, the strongest stands for it.
    scores = students.select("person").with_columns(
        pl.Series(SCORE[trait], components.scores[:, traits.index(trait)].round(3))
        for trait in dict.fromkeys(traits)
    )
    tables = [Table("Enrolment", scores), *_component_tables(components, traits, used)]
    measures = {
        "variance_explained": components.variance.sum(),
        "components": len(traits),
        "kmo": components.kmo,
        "bartlett_chi_square": components.chi_square,
        "bartlett_p": components.p_value,
    }
    if components.kmo < MISERABLE_KMO:
        notes.append(f"The Kaiser-Meyer-Olkin measure is below {MISERABLE_KMO}, so the components are weak.")
    if grouping:
        tables += _group_tables(grouping, scores, variables, run.pass_mark)
        measures |= {
            "groups": grouping.labels.max() + 1,
            "silhouette": grouping.silhouette,
            "mean_squared_error": grouping.mean_squared_error,
        }
    else:
        notes.append(f"No two groups of at least {settings.minimum_group} students stand apart.")
    return Findings(tables, {name: round(float(value), 4) for name, value in measures.items()}, notes)


def _observe(run: Run, students: pl.DataFrame, context: Context) -> tuple[list[Variable], list[str]]:
    """The variables that the run has, and a note for each kind that it lacks."""
    variables, notes = [], []
    if "network" not in context.earlier:
        notes.append("No forum network, so no network measures.")
    else:
        people = context.earlier["network"].handover["people"].join(students, on="person").sort("person")
        if observe.posts_differ(people, context.options.significance):
            variables += observe.network_measures(people)
        else:
            notes.append("Students' numbers of posts differ no more than by chance, so no network measures.")
    for found, lack in (
        (observe.scores(run, students), "No marks yet, so no academic performance."),
        (observe.views(run, students), "No events, so no online presence."),
    ):
        variables += found
        notes += [] if found else [lack]
    if not variables:
        raise UnsupportedError(OBSERVED.otherwise)
    return variables, notes


def _name(components: Components, used: Sequence[Variable]) -> list[str]:
    """For each component, the trait whose variables have the highest mean squared loading on it."""
    belongs = np.array([[variable.trait == trait for variable in used] for trait in SCORE])
    strength = belongs @ components.loadings**2 / belongs.sum(axis=1, keepdims=True).clip(1)
    return [list(SCORE)[best] for best in strength.argmax(axis=0)]


def _component_tables(components: Components, traits: list[str], used: Sequence[Variable]) -> list[Table]:
    numbers = np.arange(len(traits)) + 1
    described = pl.DataFrame(
        {
            "id": numbers.astype(str),
            "componentNumber": numbers,
            "trait": traits,
            "varianceExplained": components.variance.round(4),
            "groupSize": len(components.scores),
        }
    )
    rows, columns = np.nonzero(np.abs(components.loadings) >= SALIENT)
    loadings = pl.DataFrame(
        {
            "id": [f"{column + 1}-{row + 1}" for row, column in zip(rows, columns, strict=True)],
            "onComponent": numbers[columns].astype(str),
            "loadedVariable": [used[row].name for row in rows.tolist()],
            "loading": components.loadings[rows, columns].round(3),
        }
    )
    return [Table("TraitComponent", described), Table("TraitLoading", loadings)]


def _group_tables(
    grouping: Grouping, scores: pl.DataFrame, variables: Sequence[Variable], pass_mark: float
) -> list[Table]:
    """Groups, numbered by falling mean score, then by size, with the levels that the ontology classifies.

    Levels come from what was observed. Rotation can give two traits to one component, or one to none.
    """
    members = scores.with_columns(
        label=grouping.labels,
        meanMark=_mean_of(variables, PERFORMANCE, standard=False),
        forum=_mean_of(variables, NETWORK, standard=True),
        presence=_mean_of(variables, PRESENCE, standard=True),
    )
    groups = (
        members.filter(pl.col("label") != OUTLIER)
        .group_by("label")
        .agg(pl.col(pl.Float64).mean().round(3), groupSize=pl.len())
        .sort("meanMark", "groupSize", "label", descending=True, nulls_last=True)
        .with_row_index("learnerGroupNumber", offset=1)
        .with_columns(
            id=pl.col("learnerGroupNumber").cast(pl.String),
            markLevel=_level(pl.col("meanMark") >= pass_mark),
            forumLevel=_level(pl.col("forum") > 0),
            presenceLevel=_level(pl.col("presence") > 0),
        )
    )
    members = members.join(groups.select("label", "id"), on="label", how="left", maintain_order="left")
    outlier = pl.when(pl.col("label") == OUTLIER).then(True)
    return [
        Table("LearnerGroup", groups.drop("label", "forum", "presence")),
        Table("Enrolment", members.select("person", inLearnerGroup="id", traitOutlier=outlier)),
    ]


def _mean_of(variables: Sequence[Variable], trait: str, standard: bool) -> pl.Expr:
    """Each student's mean over one trait's variables; null if it has none."""
    columns = [variable.values for variable in variables if variable.trait == trait]
    if not columns:
        return pl.lit(None, pl.Float64)
    values = standardise(np.column_stack(columns)) if standard else np.column_stack(columns)
    return pl.lit(pl.from_numpy(values, orient="row").fill_nan(None).mean_horizontal())


def _level(high: pl.Expr) -> pl.Expr:
    return high.replace_strict({True: "HighLevel", False: "LowLevel"}, default="UnmeasuredLevel")
