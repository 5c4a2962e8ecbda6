"""Train the models, blend them as held-out students suggest, and calibrate the blend."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl
from scipy.special import expit, logit

from lakb.mining.learning_graph.graph import Graph
from lakb.mining.learning_graph.inputs import Scaler
from lakb.mining.learning_graph.metrics import (
    LEFT_OUT,
    NO_EXTRA,
    auc,
    auc_error,
    calibration_error,
    fold,
    has_torch,
)
from lakb.mining.learning_graph.quality import described, quality_by_group
from lakb.mining.risk.background import attributes_among
from lakb.mining.risk.examples import Example, enough, enrolments, stacked
from lakb.mining.risk.options import RiskOptions
from lakb.mining.risk.soft_targets import with_soft_targets
from lakb.mining.risk.standing import FEATURES as STANDING_FEATURES
from lakb.mining.risk.standing import Standing, standing_share
from lakb.mining.risk.tabular import Logistic, Trees

STANDING = "standing"
COLD_START_STANDING = 0.8
HALVINGS, HALVING_COST = 2, 2.0
"""Standing's share is halved, at most twice, only if each halving gains this much held-out log likelihood."""
TREE_SHARES = (0.0, 0.25, 0.5)
SLOPES = np.linspace(0.5, 1.5, 21)
SLOPE_PRIOR = 0.2
"""The standard deviation of a prior on the slope, which keeps a small held-out set from moving it far."""
FEWEST_HELD_OUT, MOST_HELD_OUT = 0.2, 0.6
FOLDS, ONE_FOLD_FROM = 3, 5000
SIGNIFICANT = 1.645
NO_BETTER = "The model did no better than chance on held-out students, so everyone's risk is the base rate."

LogOdds = Callable[[np.ndarray], np.ndarray]
Split = tuple[list[Example], list[Example]]


class Member(Protocol):
    def on(self, graph: Graph) -> LogOdds: ...


@dataclass(frozen=True)
class Mix:
    """A weighted mean of models' log odds, stretched by `slope` around those of the base rate."""

    shares: Mapping[str, float]
    base_rate: float
    slope: float = 1.0

    @classmethod
    def equal(cls, names: Sequence[str], base_rate: float) -> "Mix":
        return cls(dict.fromkeys(names, 1 / len(names)), base_rate)

    def __call__(self, log_odds: Mapping[str, np.ndarray]) -> np.ndarray:
        mean = sum(share * log_odds[name].astype(float) for name, share in self.shares.items() if share)
        return logit(self.base_rate) + self.slope * (mean - logit(self.base_rate))


@dataclass(frozen=True)
class Blend:
    scaler: Scaler
    members: Mapping[str, Member]
    standing: Standing
    mix: Mix

    @property
    def names(self) -> list[str]:
        """The columns of `features`."""
        return [*self.scaler.names, *STANDING_FEATURES]

    def features(self, graph: Graph) -> np.ndarray:
        """The trained models' inputs, followed by standing's."""
        return np.hstack([self.scaler(graph.students), graph.standing], dtype=np.float32)

    def each_on(self, graph: Graph) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        """A function from `features` to every member's own log odds, given the graph's edges."""
        members, split = (
            {name: member.on(graph) for name, member in self.members.items()},
            len(self.scaler.names),
        )
        return lambda features: {
            **{name: member(features[:, :split]) for name, member in members.items()},
            STANDING: self.standing(features[:, split:]),
        }

    def on(self, graph: Graph) -> LogOdds:
        """A function from `features` to the blend's log odds."""
        each = self.each_on(graph)
        return lambda features: self.mix(each(features))


@dataclass(frozen=True)
class Trained:
    """A blend, and what its model card says."""

    blend: Blend
    runs: Sequence[str]
    students: int
    attributes: Sequence[str]
    validation: str
    measures: Mapping[str, float]
    notes: Sequence[str]
    quality: pl.DataFrame | None
    """As `quality_by_group` gives it, if any students were held out."""


def train(
    examples: Sequence[Example], options: RiskOptions, seed: int, cold_start: bool = False
) -> Trained | None:
    """Try the models on students whom they did not see, and then train them on everyone.

    Args:
        examples: What to learn from. With too few students, the result is None.
        options: The miner's settings.
        seed: The seed of every random choice.
        cold_start: The labels are of one run's deadlines, and not outcomes. They are too few for the network,
            and since the risks also order the worklist, standing keeps most of the weight.
    """
    if not enough(examples):
        return None
    students = enrolments(examples)
    network = not cold_start and len(students) >= options.network_from
    names = ["network" if network and has_torch() else "logistic", "trees"]
    notes = [f"{NO_EXTRA} Boosted trees and logistic regression ran without it."] * (
        network and not has_torch()
    )

    validation, splits = _splits(examples)
    trials = [held_out(fit(seen, names, range(seed, seed + 1)), unseen) for seen, unseen in splits]
    base_rate = _base_rate(examples)
    prior = standing_share(len(students))
    standing = (
        [COLD_START_STANDING] if cold_start else [prior / 2**halvings for halvings in range(HALVINGS + 1)]
    )
    candidates = [shares for share in standing for shares in _shares(names[0], share)]
    mix, measures = (
        _tuned(pl.concat(trials), candidates, base_rate) if trials else (Mix(candidates[0], base_rate), {})
    )
    used = [name for name in names if mix.shares[name]]
    blend = replace(fit(examples, used, range(seed, seed + options.trainings)), mix=mix)
    if not mix.slope:
        notes.append(NO_BETTER)
    return Trained(
        blend,
        students["run"].unique().sort().to_list(),
        len(students),
        attributes_among(blend.scaler.names, options.attributes),
        validation if trials else "nobody, since too few students would have been left to learn from",
        measures | {"base_rate": base_rate},
        notes,
        _quality(pl.concat(trials), splits, mix) if trials else None,
    )


def fit(examples: Sequence[Example], names: Sequence[str], seeds: range) -> Blend:
    """The named models, trained on all labelled students and blended equally."""
    scaler = Scaler.fit([example.graph.students for example in examples])
    on_the_day = [example for example in examples if not example.companion]
    features, labels = stacked(on_the_day, scaler)

    def member(name: str) -> Member:
        if name == "trees":
            return Trees.fit(features, labels, scaler.names, seeds[0])
        if name == "logistic":
            return Logistic.fit(features, labels, len(enrolments(on_the_day)))
        from lakb.mining.risk.network import KINDS, Network

        return Network.fit(with_soft_targets(examples), scaler, seeds, KINDS if name == "network" else ())

    return Blend(
        scaler,
        {name: member(name) for name in names},
        Standing.fit(on_the_day),
        Mix.equal(names, _base_rate(examples)),
    )


def held_out(blend: Blend, examples: Sequence[Example]) -> pl.DataFrame:
    """Each labelled student's `run`, `person` and `label`, with every member's log odds."""
    return pl.concat(
        pl.DataFrame(
            {
                "person": example.graph.people,
                "label": example.labels,
                **blend.each_on(example.graph)(blend.features(example.graph)),
            }
        )
        .with_columns(run=pl.lit(example.graph.run))
        .drop_nans("label")
        for example in examples
        if not example.companion
    )


def by_folds(examples: Sequence[Example]) -> list[Split]:
    """Hold out each third of the students in turn, where enough are left to learn from."""
    folds = [(example, fold(example.graph.people, FOLDS)) for example in examples]
    splits = (
        (
            [example.only(own != n) for example, own in folds],
            [example.only(own == n) for example, own in folds],
        )
        for n in range(FOLDS)
    )
    return [(seen, unseen) for seen, unseen in splits if enough(seen, 0.5)]


def _splits(examples: Sequence[Example]) -> tuple[str, list[Split]]:
    """Hold out the latest runs where earlier ones can be learnt from, else students of every run."""
    total = len(enrolments(examples))
    for start in sorted({example.graph.start for example in examples}, reverse=True)[:-1]:
        earlier = [example for example in examples if example.graph.start < start]
        later = [example for example in examples if example.graph.start >= start]
        if (share := len(enrolments(later)) / total) >= FEWEST_HELD_OUT:
            if share <= MOST_HELD_OUT and enough(earlier) and enough(later):
                return f"the runs that started from {start}, after training on earlier ones", [
                    (earlier, later)
                ]
            break
    return LEFT_OUT, by_folds(examples)[: FOLDS if total < ONE_FOLD_FROM else 1]


def _quality(trial: pl.DataFrame, splits: Sequence[Split], mix: Mix) -> pl.DataFrame:
    """`trial` has the rows that `held_out` gave for each of the `splits`, in order."""
    tested = (example for _, unseen in splits for example in unseen if not example.companion)
    cases = pl.concat((described(example.graph).filter(example.known) for example in tested), how="diagonal")
    risk = expit(mix({name: trial[name].to_numpy() for name in mix.shares}))
    return quality_by_group(cases.with_columns(trial["label"], prediction=risk), more_clicks=-1)


def _base_rate(examples: Sequence[Example]) -> float:
    return float(np.nanmean(np.concatenate([e.labels for e in examples if not e.companion]), dtype=float))


def _shares(main: str, standing: float) -> list[dict[str, float]]:
    """The blends to choose from. The trained models divide up what standing leaves."""
    rest = 1 - standing
    return [{main: rest * (1 - trees), "trees": rest * trees, STANDING: standing} for trees in TREE_SHARES]


def _tuned(
    trial: pl.DataFrame, shares: Sequence[dict[str, float]], base_rate: float
) -> tuple[Mix, dict[str, float]]:
    """The shares and the slope under which the held-out outcomes are likeliest, and the quality then.

    The level is not tuned: one term's pass rate is a worse guide to the next than all terms' together.
    """
    labels, log_odds = trial["label"].to_numpy(), {name: trial[name].to_numpy() for name in shares[0]}
    students, most_standing = trial.n_unique(["run", "person"]), shares[0][STANDING]

    def penalised_log_loss(candidate: Mix) -> float:
        mixed = candidate(log_odds)
        loss = np.mean(np.logaddexp(0, mixed) - labels * mixed)
        halvings = np.log2(most_standing / candidate.shares[STANDING]) if most_standing else 0
        return students * loss + ((candidate.slope - 1) / SLOPE_PRIOR) ** 2 / 2 + HALVING_COST * halvings

    mix = min((Mix(s, base_rate, float(slope)) for s in shares for slope in SLOPES), key=penalised_log_loss)
    risk = expit(mix(log_odds))
    area, error = auc(labels, risk), auc_error(labels, risk) * np.sqrt(len(labels) / students)
    measures = {
        "auc": area,
        "calibration_error": calibration_error(labels, risk),
        **{f"auc_{name}": auc(labels, values) for name, values in log_odds.items()},
    }
    return replace(mix, slope=0) if area - SIGNIFICANT * error <= 0.5 else mix, measures
