"""The effect of being reached, from rows that are compared only within their strata.

This is instrumental-variable regression with a fixed effect for each stratum. The instrument is the assignment:
being drawn, or being tried on the stratum's day. Nobody is dropped for what happened after that, such as not
answering or being contacted later. Those things only narrow the gap in contact between the two sides, by which the
gap in outcomes is divided. The interval is Anderson and Rubin's, so it excludes zero just when the two sides'
outcomes differ.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

LEVEL, POWER = 0.95, 0.8
FEWEST_STUDENTS = 20
"""On each side. With fewer, the interval's large-sample theory fails."""
FEWEST_EXCEPTIONS = 5
"""Students with the rarer outcome."""
MOST_SEPARATION = 0.9
"""The concordance from which standing all but decides the assignment, so that adjusting for it is extrapolation."""
SMALLEST_GAP, SMALLEST_F = 0.1, 10
"""The gap in contact between the sides, and its F statistic, below which dividing by it is unsafe."""

NOT_KNOWN = "This outcome is not known yet, or is not in the sources."
TOO_FEW = "Too few students: a figure needs {} on each side."
NO_OVERLAP = (
    "Those contacted have no comparable others: among like students, staff tried all or the neediest."
)
NO_VARIATION = "Nearly everyone on both sides had the same outcome."
NO_GAP = "Those compared were reached about as much, if a little later, so contact is not what sets the sides apart."


@dataclass(frozen=True)
class Sample:
    """Arrays with an entry for each row. A student has a row in each stratum that they are part of."""

    stratum: np.ndarray
    student: np.ndarray
    assigned: np.ndarray
    exposure: np.ndarray
    """From 0 to 1: how much contact came in time to affect the outcome."""
    outcome: np.ndarray
    """0 or 1, or NaN if it is not known."""
    covariates: np.ndarray
    """A column for each measure of standing that was fixed before the assignment."""

    def where(self, kept: np.ndarray) -> "Sample":
        return Sample(*(column[kept] for column in vars(self).values()))


@dataclass(frozen=True)
class Estimate:
    """Effects are differences of shares. They are None if there is a `reason` for giving no figure."""

    contacted: int
    """Students on the assigned side who have someone to be compared with."""
    compared: int
    reason: str | None = None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    detectable: float | None = None
    """The smallest true effect that would be found four times in five."""
    difference: float | None = None
    """Between the sides as they were assigned, whoever was then reached: the intention-to-treat effect."""
    difference_low: float | None = None
    difference_high: float | None = None


def estimate_effect(sample: Sample, randomised: bool, fewest: int = FEWEST_STUDENTS) -> Estimate:
    """The effect of contact on the outcome, or why none can be given.

    Args:
        sample: The rows. Whether an outcome is known must not depend on what it is.
        randomised: The assignment was by lot, so the sides are known to be comparable.
        fewest: The fewest students that each side must have.
    """
    known = sample.where(~np.isnan(sample.outcome))
    rows = _with_both_sides(known)
    counts = Estimate(_students(rows, rows.assigned), _students(rows, ~rows.assigned))
    if min(counts.contacted, counts.compared) < fewest:
        return replace(counts, reason=_why_few(sample, known, counts, randomised, fewest))
    stratum = np.unique(rows.stratum, return_inverse=True)[1]
    covariates = _within(rows.covariates, stratum)
    centred = _within(np.column_stack([rows.assigned, rows.outcome, rows.exposure]), stratum)
    slopes, _, rank, _ = np.linalg.lstsq(covariates, centred, rcond=1e-9)
    fitted = covariates @ slopes
    if not randomised and _concordance(fitted[:, 0], rows.assigned, stratum) > MOST_SEPARATION:
        return replace(counts, reason=NO_OVERLAP)
    assigned, responses = np.hsplit(centred - fitted, [1])
    exceptions = min(_students(rows, rows.outcome == value) for value in (0, 1))
    if exceptions < FEWEST_EXCEPTIONS or np.allclose(responses[:, 0], 0):
        return replace(counts, reason=NO_VARIATION)

    gaps, covariance = _gaps(assigned, responses, stratum, rows.student, int(rank) + 1)
    critical = float(stdtrit(min(counts.contacted, counts.compared) - 1, (1 + LEVEL) / 2))
    margin = critical * covariance[0, 0] ** 0.5
    difference, gap = gaps.tolist()
    found = replace(
        counts,
        difference=difference,
        difference_low=float(difference - margin),
        difference_high=float(difference + margin),
    )
    if gap < SMALLEST_GAP or gap**2 < SMALLEST_F * covariance[1, 1]:
        # A lottery still shows what a place on the list did.
        return replace(found if randomised else counts, reason=NO_GAP)
    low, high = _anderson_rubin(gaps, covariance, critical)
    estimate, low, high = np.clip([difference / gap, low, high], -1, 1).tolist()
    detectable = margin * (1 + ndtri(POWER) / critical) / gap
    return replace(found, estimate=estimate, low=low, high=high, detectable=min(float(detectable), 1.0))


def _students(sample: Sample, chosen: np.ndarray) -> int:
    return len(np.unique(sample.student[chosen]))


def _with_both_sides(sample: Sample) -> Sample:
    both = np.intersect1d(sample.stratum[sample.assigned], sample.stratum[~sample.assigned])
    return sample.where(np.isin(sample.stratum, both))


def _why_few(sample: Sample, known: Sample, counts: Estimate, randomised: bool, fewest: int) -> str:
    assigned, with_outcomes = (_students(rows, rows.assigned) for rows in (sample, known))
    if assigned and not with_outcomes:
        return NOT_KNOWN
    lacks_others = with_outcomes > 2 * counts.contacted
    return NO_OVERLAP if lacks_others and not randomised else TOO_FEW.format(fewest)


def _means(columns: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each row, the mean of its group."""
    return (_sums(columns, group) / np.bincount(group)[:, None])[group]


def _sums(columns: np.ndarray, group: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(group, column) for column in columns.T])


def _within(columns: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    # Rounding makes a column that is constant in each stratum exactly zero, so that it is not fitted as noise.
    return (columns - _means(columns, stratum)).round(12)


def _concordance(propensity: np.ndarray, assigned: np.ndarray, stratum: np.ndarray) -> float:
    """For the average assigned row, the share of its stratum's other side that has a lower propensity."""
    scaled = propensity.round(9) / (4 * np.abs(propensity).max() or 1)
    position, others = stratum + scaled, np.sort((stratum + scaled)[~assigned])
    ties = (np.searchsorted(others, position[assigned], side) for side in ("left", "right"))
    first, last = (np.searchsorted(others, stratum[assigned] + edge) for edge in (-0.5, 0.5))
    return float(np.mean((sum(ties) / 2 - first) / (last - first)))


def _gaps(
    assigned: np.ndarray, responses: np.ndarray, stratum: np.ndarray, student: np.ndarray, slopes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The gaps between the sides in outcome and in exposure, and their covariance, clustered by student."""
    information = (assigned**2).sum()
    gaps = (assigned * responses).sum(0) / information
    cluster = np.unique(student, return_inverse=True)[1]
    rows, clusters, sizes = len(stratum), cluster.max() + 1, np.bincount(stratum)
    free = rows - len(sizes)
    # Residuals are too small by the parameters that were fitted, of which each stratum's mean matters most.
    inflation = sizes / (sizes - 1) * free / (free - slopes) * clusters / (clusters - 1) * (rows - 1) / rows
    residuals = (responses - assigned * gaps) * np.sqrt(inflation)[stratum, None]
    scores = _sums(assigned * residuals, cluster)
    covariance = scores.T @ scores
    # If a small side happens to be all alike, its own residuals understate its variance, and its strata's do not.
    squares = residuals[:, :1] ** 2
    covariance[0, 0] += max((assigned**2 * (_means(squares, stratum) - squares)).sum(), 0)
    return gaps, covariance / information**2


def _anderson_rubin(gaps: np.ndarray, covariance: np.ndarray, critical: float) -> tuple[float, float]:
    """The limits of the effects whose removal from the outcome would leave no significant gap between the sides."""
    (constant, linear), (_, quadratic) = np.outer(gaps, gaps) - critical**2 * covariance
    root = np.sqrt(max(linear**2 - constant * quadratic, 0))
    return (linear - root) / quadratic, (linear + root) / quadratic
