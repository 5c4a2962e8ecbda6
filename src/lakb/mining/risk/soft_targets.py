"""Distillation: the network's target is a later model's prediction, which is less noisy than the outcome.

That model sees the same students further into the run. Its predictions have the outcome's expected value.
The later day reaches the network only through the target, so nothing of it is needed to predict.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

from lakb.mining.learning_graph.edges import numbers
from lakb.mining.learning_graph.inputs import Scaler
from lakb.mining.risk.examples import Example, enough, enrolments, stacked
from lakb.mining.risk.tabular import Logistic


def with_soft_targets(examples: Sequence[Example]) -> list[Example]:
    """The examples with soft targets. A student who had left by the later day keeps their outcome."""
    outcomes = enrolments(examples)
    later = {example.graph.run: example.later for example in examples if example.later}
    later_examples = [Example.of(graph, outcomes.filter(run=run).drop("run")) for run, graph in later.items()]
    if not enough(later_examples):
        return list(examples)
    scaler = Scaler.fit([example.graph.students for example in later_examples])
    later_model = Logistic.fit(*stacked(later_examples, scaler), len(enrolments(later_examples)))

    def with_later_risk(example: Example) -> Example:
        if not example.later:
            return example
        risks = expit(later_model.on(example.later)(scaler(example.later.students)))
        risk = example.graph.people.replace_strict(example.later.people, pl.Series(risks), default=None)
        targets = example.targets.copy()
        targets[:, 0] = np.where(example.known & risk.is_not_null().to_numpy(), numbers(risk), example.labels)
        return replace(example, targets=targets)

    return [with_later_risk(example) for example in examples]
