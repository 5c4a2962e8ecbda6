import numpy as np
import polars as pl
import pytest
from activity import events_of, mine, people, rows, run_of
from factories import at, make_run
from scipy.integrate import trapezoid
from scipy.stats import gaussian_kde

from lakb.demo import generate
from lakb.mining.scaling import standardise
from lakb.mining.styles.coherence import coherent_patterns
from lakb.mining.styles.nonparametric import BANDWIDTH, negentropy
from lakb.settings import Settings

# Table 13 of the paper. Columns: course access, agenda, news, content, e-mail, chat, workgroup documents,
# exercises, achievement, forum.
MIXING = {
    "perception": [1, 0, 0, 0, 0, 1, 0, 0, 0, 1],
    "input": [0, 0, 1, 0, 1, 1, 0, 0, 0, 1],
    "organization": [0, 0, 1, 1, 0, 0, 1, 0, 1, 0],
    "processing": [0, 0, 0, 1, 1, 0, 1, 1, 0, 0],
    "understanding": [1, 1, 0, 1, 0, 0, 0, 0, 1, 0],
}


def planted(dimensions, shape, students=1000, seed=0):
    random = np.random.default_rng(seed)
    sources = shape(random, (students, len(dimensions)))
    sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    counts = 400 + 25 * sources @ [MIXING[name] for name in dimensions] + random.normal(0, 4, (students, 10))
    return dict(zip(dimensions, sources.T, strict=True)), counts


def peaked(random, size):
    return random.laplace(size=size)


def flat(random, size):
    return random.uniform(size=size)


def gaussian(random, size):
    return random.normal(size=size)


def two_poles(random, size):
    return random.choice([-1, 1], size) + random.normal(0, 0.1, size)


def scores_of(findings):
    students = rows(findings, "Enrolment")
    return {name: students[f"{name}Score"] for name in MIXING if f"{name}Score" in students.columns}


def skewed(random, size):
    return random.gamma(4, size=size)


def zero_heavy(random, size):
    return random.exponential(size=size) * (random.random(size) < 0.4)


def unequal_modes(random, size):
    return 3 * (random.random(size) < 0.25) + random.normal(0, 0.6, size)


@pytest.mark.parametrize(
    ("algorithm", "shape"),
    [
        *(("nonparametric", shape) for shape in (peaked, flat, skewed, zero_heavy, unequal_modes)),
        ("fastica", peaked),
        ("fastica", flat),
        ("infomax", flat),
    ],
)
@pytest.mark.parametrize("dimensions", [list(MIXING), ["input", "understanding"]], ids=len)
def test_planted_sources_are_recovered_named_and_signed_for_any_seed(dimensions, shape, algorithm):
    sources, counts = planted(dimensions, shape)
    run = run_of(counts)
    for seed in range(2):
        scores = scores_of(mine("styles", [run], Settings(seed=seed), algorithm=algorithm)["R"])
        assert list(scores) == dimensions
        assert min(np.corrcoef(scores[name], sources[name])[0, 1] for name in dimensions) > 0.95


@pytest.mark.parametrize("students", [40, 150, 1000])
def test_gaussian_sources_give_no_style_even_in_the_right_mixture(students):
    for seed in range(8):
        findings = mine("styles", [run_of(planted(MIXING, gaussian, students, seed)[1])])["R"]
        assert (findings.measures, findings.tables) == ({"dimensions": 0}, [])


def test_the_amount_of_activity_is_no_style():
    random = np.random.default_rng(0)
    counts = random.poisson(random.choice([2, 20], (500, 1)) * np.arange(1, 11))
    assert mine("styles", [run_of(counts)])["R"].measures == {"dimensions": 0}


@pytest.mark.parametrize("seed", range(3))
def test_activities_are_coherent_only_if_more_than_the_amount_links_them(seed):
    random, patterns = (
        np.random.default_rng(seed),
        {name: np.array(row, bool) for name, row in MIXING.items()},
    )
    usual = np.array([40, 10, 2, 60, 1, 0.3, 0.5, 2, 20, 3])
    rates = usual * random.lognormal(0, 1, (1000, 1)) * random.lognormal(0, 0.5, (1000, 10))
    assert coherent_patterns(random.poisson(rates), patterns) == set()
    styled = rates * random.lognormal(0, 0.7, (1000, 1)) ** patterns["processing"]
    assert "processing" in coherent_patterns(random.poisson(styled), patterns)


@pytest.mark.parametrize("shape", [gaussian, skewed, zero_heavy, two_poles])
def test_binned_negentropy_is_that_of_scipys_kernel_estimate(shape):
    source = standardise(shape(np.random.default_rng(0), (500, 1)))
    width, grid = BANDWIDTH * 500**-0.2, np.linspace(-10, 10, 801)
    density = gaussian_kde(source[:, 0], width)(grid) + 1e-300
    exact = np.log(2 * np.pi * np.e * (1 + width**2)) / 2 + trapezoid(density * np.log(density), grid)
    assert negentropy(source)[0] == pytest.approx(exact, rel=0.05, abs=0.001)


@pytest.mark.parametrize("follows_activity", [False, True])
def test_the_grade_and_connection_time_are_independent_unless_they_follow_activity(follows_activity):
    random = np.random.default_rng(0)
    amount, grade, lateness = random.random((3, 600))
    if follows_activity:
        grade = lateness = amount
    counts = 50 + 100 * amount[:, None] + random.normal(0, 5, (600, 4))
    events = events_of(counts).with_columns(
        late=pl.col("person").str.slice(1).cast(int).replace_strict(range(600), lateness)
    )
    by_hour = [
        events.with_columns(count=(pl.col("count") * share).round().cast(int), time=at(1, hour)).drop("late")
        for hour, share in ((9, 1 - pl.col("late")), (15, pl.col("late")))
    ]
    graded = {"person": people(600), "grade": [None] * 50 + list(100 * grade[50:])}
    found = rows(
        mine("styles", [make_run(200, events=pl.concat(by_hour), enrolments=graded)])["R"], "CourseRun"
    )
    assert found.to_dicts() == (
        [] if follows_activity else [{"independentVariable": ["AverageGrade", "ConnectionTime"]}]
    )


def test_an_activity_with_a_source_of_its_own_is_independent():
    random = np.random.default_rng(0)
    counts = 50 + 100 * random.random((1000, 1)) + random.normal(0, 5, (1000, 6))
    counts[:, 2] = 50 + 100 * random.random(1000)
    findings = mine("styles", [run_of(counts)])["R"]
    assert rows(findings, "CourseRun")["independentActivity"].to_list() == [["News"]]
    assert scores_of(findings) == {}


def test_an_activity_with_many_zeros_is_not_independent_of_what_it_goes_with():
    random = np.random.default_rng(0)
    counts = 50 + 100 * random.random((1000, 1)) + random.normal(0, 5, (1000, 4))
    counts[:, 2] = 20 * (random.random(1000) < 0.2)
    counts[:, 3] = random.normal(100, 15, 1000) + counts[:, 2]
    assert mine("styles", [run_of(counts)])["R"].tables == []


def test_poles_and_groups_follow_the_planted_corners():
    sources, counts = planted(["input", "processing"], two_poles, 400)
    findings = mine("styles", [run_of(counts)], leaning=0.3)["R"]
    students = rows(findings, "Enrolment").join(
        rows(findings, "StyleGroup"), left_on="inStyleGroup", right_on="id", maintain_order="left"
    )
    corners = [
        ["AuditoryStyle" if hears > 0 else "VisualStyle", "ActiveStyle" if does > 0 else "ReflectiveStyle"]
        for hears, does in zip(*sources.values(), strict=True)
    ]
    assert students["groupLeansTo"].to_list() == corners
    assert students["leansTo"].list.set_difference(students["groupLeansTo"]).list.len().max() == 0
    assert students["leansTo"].list.len().mean() > 1.5
    assert students["inStyleGroup"].n_unique() == 4


def test_a_source_with_some_of_the_classes_works_with_those():
    sources, counts = planted(["understanding"], flat)
    scores = scores_of(mine("styles", [run_of(counts[:, :5])])["R"])
    assert list(scores) == ["understanding"]
    assert np.corrcoef(scores["understanding"], sources["understanding"])[0, 1] > 0.95


def test_a_stratum_pools_finished_runs_that_are_graded_alike():
    counts = [planted(["processing"], flat, 25, seed)[1] for seed in range(14)]
    runs = [run_of(counts[n], run=f"graded-{n:02}", grade=[60.0] * 25) for n in range(12)]
    results = mine("styles", [*runs, run_of(counts[12], run="ungraded"), run_of(counts[13], 30, "live")])
    assert "It takes 30" in results["graded-00"].reason
    [stratum] = rows(results[None], "Stratum").to_dicts()
    assert (stratum["poolsRun"], stratum["groupSize"]) == ([run.id for run in runs], 300)
    assert rows(results[None], "StyleSource")["styleDimension"].to_list() == ["ProcessingDimension"]


def test_the_demos_styles_are_found():
    demo = generate(courses=1)
    results = mine("styles", demo.runs())
    for run in demo.runs():
        both = rows(results[run.id], "Enrolment").join(demo.truth.filter(run=run.id), on="person")
        for name in ("input", "processing", "understanding"):
            assert both.select(pl.corr(name, f"{name}Score")).item() > 0.8


def test_a_student_leans_only_where_their_own_mix_of_enough_clicks_agrees():
    _, counts = planted(["input", "processing"], flat)
    counts[0] = 3 * np.array(MIXING["input"])
    students = rows(mine("styles", [run_of(counts)])["R"], "Enrolment")
    share = counts.round() @ MIXING["input"] / counts.round().sum(axis=1)
    auditory, visual = (students["leansTo"].list.contains(f"{pole}Style") for pole in ("Auditory", "Visual"))
    assert share[auditory].min() > np.median(share) > share[visual].max()
    assert students["leansTo"][0].to_list() == []


@pytest.mark.parametrize(("first_day", "dimensions"), [(1, 1), (15, 0)])
def test_a_live_run_has_a_style_only_once_it_has_lasted_a_week(first_day, dimensions):
    noise = np.random.default_rng(0).normal(50, 1, (1000, 10))
    styled = planted(["input"], flat)[1]
    events = [events_of(noise, 0), events_of(styled, first_day), events_of([[1]], 22)]
    assert mine("styles", [make_run(22, events=pl.concat(events))])["R"].measures["dimensions"] == dimensions
