"""From records to traits and groups, after Tsoni, Panagiotakopoulos and Verykios (2021)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from lakb.mining.miner import Context, UnsupportedError
from lakb.mining.network.views import forum_events
from lakb.mining.scaling import standardise
from lakb.mining.standing import STAYING
from lakb.mining.traits import OBSERVED
from lakb.mining.traits import variables as observe
from lakb.mining.traits.components import SALIENT, Components, independent_columns, principal_components
from lakb.mining.traits.groups import learner_groups
from lakb.mining.traits.participation import group_tables, own_figures
from lakb.mining.traits.variables import NETWORK, PERFORMANCE, PRESENCE, Variable
from lakb.mining.weeks import described_until
from lakb.records import Run
from lakb.records.findings import Findings, Table

SCORE = {NETWORK: "networkPosition", PERFORMANCE: "academicPerformance", PRESENCE: "onlinePresence"}
LOWEST_ADEQUATE_KMO = 0.5
STUDENTS_PER_VARIABLE = 2


def analyse(run: Run, context: Context) -> Findings:
    options, settings = context.options, context.settings
    students = run.students.filter(STAYING).select("person", "grade", "outcome")
    if len(students) < 2 * settings.minimum_group:
        raise UnsupportedError(
            f"Learner groups take {2 * settings.minimum_group} students who have not withdrawn, twice the "
            f"setting minimum_group, and this run has {len(students)}."
        )
    variables, notes = _observe(run, students, context)
    analysed, left_out = _within_limit(variables, len(students) // STUDENTS_PER_VARIABLE)
    if left_out:
        notes.append(f"{len(students)} students are too few for every variable, so {left_out} are left out.")
    observed = np.column_stack([variable.values for variable in analysed])

    components = principal_components(observed, options.significance, settings.seed)
    used = [analysed[column] for column in components.used]
    traits = _name_components(components, used)
    figures = own_figures(students, variables)
    scores = _trait_scores(components, traits, figures["has_mark"])
    placed = ~np.isnan(components.scores).any(axis=1)
    grouping = learner_groups(
        components.scores[placed], options.most_groups, settings.minimum_group, settings.seed
    )

    tables = [
        Table("Enrolment", students.select("person").with_columns(scores)),
        described_until(run),
        *_component_tables(components, traits, used),
    ]
    measures = {
        "variance_explained": components.variance.sum(),
        "components": len(traits),
        "kmo": components.kmo,
        "bartlett_chi_square": components.chi_square,
        "bartlett_p": components.p_value,
    }
    if components.kmo < LOWEST_ADEQUATE_KMO:
        notes.append(
            f"The Kaiser-Meyer-Olkin measure is below {LOWEST_ADEQUATE_KMO}, so the components are weak."
        )
    if grouping:
        tables += group_tables(figures.filter(placed), scores.filter(placed), grouping.labels, run.pass_mark)
        measures |= {
            "groups": grouping.labels.max() + 1,
            "silhouette": grouping.silhouette,
            "mean_squared_error": grouping.mean_squared_error,
        }
    else:
        notes.append(
            f"The {placed.sum()} students with every trait known do not fall into two groups of "
            f"{settings.minimum_group} or more (the setting minimum_group)."
        )
    return Findings(tables, {name: round(float(value), 4) for name, value in measures.items()}, notes)


def _observe(run: Run, students: pl.DataFrame, context: Context) -> tuple[list[Variable], list[str]]:
    """The variables that the run has, and a note for each kind that it lacks."""
    variables, notes = [], []
    if "network" not in context.earlier or "people" not in context.earlier["network"].handover:
        notes.append("No forum network, so no network measures.")
    else:
        people = context.earlier["network"].handover["people"].join(students, on="person").sort("person")
        if observe.posts_differ(people, context.options.significance):
            variables += observe.network_measures(people)
        else:
            notes.append("Students' numbers of posts differ no more than by chance, so no network measures.")
    if context.options.views == "forum":
        presence = observe.views(run, forum_events(run, context), students)
    else:
        presence = observe.views(run, run.events, students)
        presence += observe.forum_views(forum_events(run, context), students) if len(run.posts) else []
    for found, lack in (
        (observe.scores(run, students), "No marks yet, so no academic performance."),
        (presence, "No views, so no online presence."),
    ):
        variables += found
        notes += [] if found else [lack]
    if not variables:
        raise UnsupportedError(OBSERVED.otherwise)
    return variables, notes


def _within_limit(variables: list[Variable], most: int) -> tuple[list[Variable], int]:
    """At most `most` variables that do not repeat each other, and how many more there were.

    The trait with the most variables gives up its last, so the weightiest assessments stay.
    """
    distinct = independent_columns(standardise(np.column_stack([variable.values for variable in variables])))
    kept = [variables[column] for column in distinct] or variables[:1]
    while len(kept) > max(most, 1):
        [(trait, _)] = Counter(variable.trait for variable in kept).most_common(1)
        kept.pop(max(place for place, variable in enumerate(kept) if variable.trait == trait))
    return kept, max(len(distinct) - len(kept), 0)


def _name_components(components: Components, used: Sequence[Variable]) -> list[str]:
    """For each component, the trait whose variables have the highest mean squared loading on it."""
    belongs = np.array([[variable.trait == trait for variable in used] for trait in SCORE])
    strength = belongs @ components.loadings**2 / belongs.sum(axis=1, keepdims=True).clip(1)
    return [list(SCORE)[best] for best in strength.argmax(axis=0)]


def _trait_scores(components: Components, traits: list[str], has_mark: pl.Series) -> pl.DataFrame:
    """Each student's score on each trait, from all its components. Performance needs a mark of their own."""
    named = np.array(traits)
    scores = pl.DataFrame(
        {SCORE[trait]: components.combined(named == trait).round(3) for trait in dict.fromkeys(traits)}
    ).fill_nan(None)
    return (
        scores.with_columns(pl.when(has_mark).then(SCORE[PERFORMANCE])) if PERFORMANCE in traits else scores
    )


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
