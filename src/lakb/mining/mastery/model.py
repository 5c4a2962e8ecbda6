"""Train a link predictor, and measure it on students whom it did not see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit

from lakb.mining.learning_graph.metrics import BLEND, NO_EXTRA, auc, calibration_error, fold, has_torch
from lakb.mining.learning_graph.quality import described, quality_by_group
from lakb.mining.mastery.links import Links, tally, with_ease
from lakb.mining.mastery.logistic import Logistic
from lakb.mining.mastery.options import MasteryOptions

FEWEST_OF_EACH = 15
FOLDS = 8
WITH_NETWORK = {"network": 0.7, "logistic": 0.3}
"""The network can overfit a run's few pages. The regression sees only their ease, and regularises it."""


@dataclass(frozen=True)
class Blend:
    """A weighted mean of models' log odds."""

    members: dict[str, Callable[[Links], np.ndarray]]
    shares: dict[str, float]

    @classmethod
    def fit(cls, links: Sequence[Links], above: float, seed: int, network: bool) -> "Blend":
        labels = labels_of(links, above)
        logistic = Logistic.fit(links, labels)
        if not network:
            return cls({"logistic": logistic}, {"logistic": 1})
        from lakb.mining.mastery.network import Network

        return cls({"logistic": logistic, "network": Network.fit(links, labels, seed)}, WITH_NETWORK)

    def forecasts(self, links: Sequence[Links]) -> dict[str, np.ndarray]:
        """The probability of each pair, from each member and from their blend."""
        each = {name: np.concatenate([member(one) for one in links]) for name, member in self.members.items()}
        each[BLEND] = np.sum([share * each[name] for name, share in self.shares.items()], axis=0)
        return {name: expit(log_odds) for name, log_odds in each.items()}


@dataclass(frozen=True)
class Trained:
    """A blend, and what its model card says."""

    blend: Blend
    tallies: pl.DataFrame
    runs: Sequence[str]
    students: int
    measures: dict[str, float]
    notes: Sequence[str]
    quality: pl.DataFrame | None = None
    """As `quality_by_group` gives it, if any students were held out."""

    def forecasts(self, links: Sequence[Links]) -> dict[str, np.ndarray]:
        return self.blend.forecasts([with_ease(one, self.tallies) for one in links])


def train(links: Sequence[Links], options: MasteryOptions, seed: int) -> Trained | None:
    """None if there are too few scores on either side of the bar."""
    held = [fold(one.graph.people, FOLDS)[one.pairs["student"].to_numpy()] == 0 for one in links]
    seen = [one.where(~out) for one, out in zip(links, held, strict=True) if not out.all()]
    unseen = [one.where(out) for one, out in zip(links, held, strict=True) if out.any()]
    if not enough(seen, options.above):
        return None
    students = len({(one.graph.run, person) for one in seen for person in one.people.unique()})
    network, tallies = students >= options.network_from, tally(seen, options.above)
    blend = Blend.fit([with_ease(one, tallies) for one in seen], options.above, seed, network and has_torch())
    notes = [f"{NO_EXTRA} Logistic regression ran alone."] * (network and not has_torch())
    trained = Trained(blend, tallies, sorted({one.graph.run for one in seen}), students, {}, notes)
    if not unseen:
        return trained
    labels, forecasts = labels_of(unseen, options.above), trained.forecasts(unseen)[BLEND]
    measures = {"auc": auc(labels, forecasts), "calibration_error": calibration_error(labels, forecasts)}
    cases = pl.concat((described(one.graph)[one.pairs["student"]] for one in unseen), how="diagonal")
    quality = quality_by_group(cases.with_columns(label=labels, prediction=forecasts), more_clicks=1)
    return replace(trained, measures=measures, quality=quality)


def labels_of(links: Sequence[Links], above: float) -> np.ndarray:
    return np.concatenate([np.zeros(0), *(one.mastered(above) for one in links)])


def enough(links: Sequence[Links], above: float) -> bool:
    labels = labels_of(links, above)
    return bool(min(labels.sum(), (1 - labels).sum()) >= FEWEST_OF_EACH)
