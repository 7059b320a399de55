"""From lists of rows to the engine: batches, log Z, labelling, and training to another loss."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

import hcrf
from benchmarks.corpora import Row
from hcrf.cluster.in_process import InProcessCluster
from hcrf.data import plan
from hcrf.data.tables import UnitShare, to_batch
from hcrf.training.fitting import Fitter
from hcrf.training.shard import Shard
from hcrf_core.base.arrays import Floats
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.likelihood import Likelihood
from hcrf_core.crf.prediction import Prediction
from hcrf_core.learning.optimiser import Objective
from hcrf_core.learning.shift import Shift
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict
from hcrf_core.sources.profile import Profile
from hcrf_core.text.batch import Batch

Loss = Callable[[Objective, Floats], tuple[float, Floats]]  # It takes the likelihood and weights.


def train(rows: list[Row], **options: Any) -> CoreModel:
    return hcrf.train(rows, track=False, workers=1, **options).model.engine


def label(model: CoreModel, batch: Batch, profile: Profile | None = None) -> Prediction:
    return predict(model, batch, raw=model.graph.segment, profile=profile)


def table_of(rows: list[Row]) -> pa.Table:
    units = plan(rows, hcrf.Reading(), labelled=True, segments=False, labels=[]).units
    return pa.concat_tables(table for unit in units for table in UnitShare(unit))


def batch_of(rows: list[Row]) -> Batch:
    return to_batch(table_of(rows), labelled=True)


def unlabelled(rows: list[Row], raw: bool) -> list[Row]:
    """Hide the target's labels and, for `raw` strings, its field boundaries."""
    return [
        {**row, "fields": [{"text": part["text"]} for part in ([row] if raw else row["fields"])]}
        for row in rows
    ]


def partition(layout: WeightLayout, rows: list[Row]) -> Likelihood:
    """Its `evaluate` gives the rows' summed log Z, and each weight's expected uses."""
    likelihood = Likelihood(layout)
    likelihood.add_unlabelled(batch_of(rows))
    return likelihood


def shift(model: CoreModel, rows: list[Row], target: list[Row]) -> Shift:
    ours, theirs = (partition(model.layout, side) for side in (rows, target))
    uses, target_uses = (side.expectations(model.weights) for side in (ours, theirs))
    return Shift(model.layout, model.weights, ours.tokens, uses, theirs.tokens, target_uses)


@contextmanager
def fitter_for(model: CoreModel, rows: list[Row], loss: Loss | None = None) -> Iterator[Fitter]:
    """A fitter with the model's settings, which minimises `loss` in place of the likelihood."""

    class Reshaped(Shard):
        def evaluate(self, weights: Floats, stride: int = 1) -> tuple[float, Floats]:
            likelihood = partial(super().evaluate, stride=stride)
            return loss(likelihood, weights) if loss else likelihood(weights)

    with InProcessCluster().hold(Reshaped, [([[table_of(rows)]],)]) as shards:
        yield Fitter(shards, hcrf.Settings(**model.about["settings"]))


def refit(model: CoreModel, rows: list[Row], loss: Loss, iterations: int) -> CoreModel:
    """Train on from the model's weights, with its prior, to another loss."""
    with fitter_for(model, rows, loss) as fitter:
        penalty = fitter.penalty(model.layout)
        fit = fitter.fit(model.layout, model.weights, penalty, iterations=iterations)
    return replace(model, weights=fit.model.weights)
