"""Name sources: as one activity that is independent of the rest, or as a dimension of learning style."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lakb.mining.styles.ica import Source

INDEPENDENT = 0.9
"""The least mixing weight of an independent activity in its source."""
ALONE = 0.8
"""The least size of that weight, as a share of the length of all the source's weights."""
GOOD_MATCH = 0.75
"""The least correlation between a source's weights and a dimension's row of the table."""
GENERAL = 0.95
"""A source whose weights have this cosine with equal weights is activity in general."""


@dataclass(frozen=True)
class Match:
    source: Source
    """Signed so that it rises with the dimension's activities."""
    likeness: float
    """The correlation between its mixing weights and the dimension's row of the table."""


def independent_activities(sources: Sequence[Source], activities: Sequence[str]) -> list[str]:
    """The activities that have a source to themselves: its weight is large for them and small for the rest."""
    sizes = (np.abs(source.weights) for source in sources)
    alone = {int(w.argmax()) for w in sizes if w.max() >= max(INDEPENDENT, ALONE * np.linalg.norm(w))}
    return [activities[position] for position in sorted(alone)]


def patterns(activities: Sequence[str], table: Mapping[str, set[str]]) -> dict[str, np.ndarray]:
    """For each dimension of the `table` that could show in these `activities`, which of them it shows in."""
    rows = {name: np.array([a in used for a in activities]) for name, used in sorted(table.items())}
    return {name: row for name, row in rows.items() if 2 <= row.sum() < len(row)}


def match_dimensions(
    sources: Sequence[Source], activities: Sequence[str], table: Mapping[str, set[str]]
) -> dict[str, Match]:
    """Give each dimension the source most like it, unless that source is more like something else.

    A source is compared with every dimension and every single activity, by the sum of two similarities. The
    correlation ignores the overall amount of activity, which is no style. The cosine tells more use of some
    activities from less use of all the others, which the correlation cannot.
    """
    rows = patterns(activities, table)
    names = list(rows)
    single_activities = np.eye(len(activities))
    candidates = np.vstack([single_activities, *rows.values()])
    matches: dict[str, Match] = {}
    for source in sources:
        if abs(source.weights.mean()) >= GENERAL * np.sqrt(np.mean(source.weights**2)):
            continue
        correlations = np.corrcoef(source.weights, candidates)[0, 1:]
        cosines = (
            candidates @ source.weights / np.sqrt(candidates.sum(axis=1)) / np.linalg.norm(source.weights)
        )
        best = int(np.abs(correlations + cosines).round(9).argmax())
        sign, likeness = np.sign(correlations[best]), float(abs(correlations[best]))
        if best < len(single_activities) or likeness < GOOD_MATCH:
            continue
        name = names[best - len(single_activities)]
        if name not in matches or likeness > matches[name].likeness:
            matches[name] = Match(
                replace(source, scores=sign * source.scores, weights=sign * source.weights), likeness
            )
    return dict(sorted(matches.items()))
