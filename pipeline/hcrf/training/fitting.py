"""Fitting weights to the rows that some shards hold."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from hcrf.cluster import Shards
from hcrf.cluster.in_process import InProcessCluster
from hcrf.data import limits
from hcrf.errors import HcrfError, InputError
from hcrf.settings.training import Settings
from hcrf.training.shard import Shard, Survey
from hcrf_core.base.arrays import Floats, owners
from hcrf_core.crf.design import Design, Graph
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.states import LabelCounts, States
from hcrf_core.crf.vocabulary import FeatureCounts, Vocabulary
from hcrf_core.features.templates import FeatureSet
from hcrf_core.learning.optimiser import NotFiniteError, Step, minimise
from hcrf_core.learning.priors import Penalty
from hcrf_core.model import CoreModel

log = logging.getLogger("hcrf")

# With our features, this share of a tuple's cost is taken as if its fields were not linked.
UNLINKED = 0.3
_LINK_VARIANCE = 5.0  # When segmenting: a link competes with the sum of many features.
_SCALING_POWER = 0.35

Watch = Callable[[Step], str | None]


@dataclass(frozen=True)
class Fit:
    model: CoreModel
    penalty: Penalty
    step: Step
    reason: str


class Fitter:
    """Loads the shards, and then fits any number of models to their rows."""

    def __init__(self, shards: Shards, settings: Settings, held_out: str | None = None) -> None:
        self.shards, self.settings, self.survey = shards, settings, Survey()
        for survey in shards.configure("load", settings.segment, held_out):
            self.survey.add(survey)
        self._encoded: WeightLayout | None = None
        self._doubt = 0.0

    def lay_out(self, features: FeatureSet, old: CoreModel | None = None) -> WeightLayout:
        """Choose states and features: all that the rows show, and all that an `old` model has."""
        settings, labels = self.settings, LabelCounts()
        labels.update(self.survey.labels)
        if old:
            labels.update(_labels_of(old.states))
        _check_labels(self.survey, labels)
        inner = settings.structure != "fields"
        states = States.choose(labels, tokens=inner, full_product=settings.full_product)
        plain = settings.features == "paper"
        graph = Graph(
            settings.structure, settings.link, settings.segment, plain, settings.exact_lengths
        )
        design = Design(graph, features, states)
        counts = list(
            chain.from_iterable(self.shards.call("count", design, 2 * settings.max_features))
        )
        if old:
            counts.append(old.layout.features_for(design))
        chosen = FeatureCounts.merge(counts).commonest(settings.max_features, settings.min_count)
        return WeightLayout(design, Vocabulary.of(chosen, len(design.tags)))

    def guess(self, model: CoreModel | None) -> int:
        """Add the target's rows that `model` is sure of to the training rows; returns how many."""
        self._encoded = None
        return sum(self.shards.configure("guess", model))

    def doubt(self, cost: float) -> None:
        """From now on, each nat of entropy in the target's labellings adds this to the loss."""
        self._doubt, self._encoded = cost, None

    def penalty(self, layout: WeightLayout) -> Penalty:
        variances = np.ones(layout.size)
        if power := self.settings.power:
            variances[: layout.feature_weights] = _counts(layout)[: layout.feature_weights] ** power
        if self.settings.segment and not layout.design.graph.plain:
            variances[layout.feature_weights :] = _LINK_VARIANCE
        return Penalty(
            self.settings.prior, self.settings.strength / variances, np.zeros(layout.size)
        )

    def encode(self, layout: WeightLayout) -> None:
        if layout is not self._encoded:
            bare = WeightLayout(replace(layout.design), layout.vocabulary.unnamed())
            ours = not layout.design.graph.plain
            self.shards.configure("encode", bare, UNLINKED * ours, ours, self._doubt)
            self._encoded = layout
            # The loss curves along a weight about as its uses do, or its feature's while it errs.
            (uses,) = self.shards.sum("uses")
            self._curvature = ((np.abs(uses) + 1) * _counts(layout)) ** _SCALING_POWER

    def fit(
        self,
        layout: WeightLayout,
        start: Floats,
        penalty: Penalty,
        *,
        iterations: int | None = None,
        watch: Watch = lambda step: None,
    ) -> Fit:
        self.encode(layout)
        finite = np.where(np.isinf(penalty.strengths), 0.0, penalty.strengths)
        try:
            with threadpool_limits(1):  # So that sums do not depend on the number of cores.
                step, reason = minimise(
                    lambda weights: self.shards.sum("evaluate", weights),
                    penalty,
                    start,
                    scales=(self._curvature + 4 * finite) ** -0.5,
                    max_iterations=self.settings.max_iterations
                    if iterations is None
                    else iterations,
                    tolerance=self.settings.tolerance,
                    watch=watch,
                )
        except NotFiniteError as error:
            raise HcrfError(f"Training failed: {error}.") from None
        return Fit(CoreModel(layout, step.weights), penalty, step, reason)


@contextmanager
def fitter_of(tables: list[pa.Table], settings: Settings) -> Iterator[Fitter]:
    """For a few rows, in this process."""
    with InProcessCluster().hold(Shard, [([tables],)]) as shards:
        yield Fitter(shards, settings)


def carry_over(
    values: Floats, old: WeightLayout, new: WeightLayout, default: Floats | float = 0.0
) -> Floats:
    """Values by weight, moved to the weights of the same names."""
    at = new.matching(old)
    return np.where(at >= 0, values[at], default)


def carry_penalty(
    penalty: Penalty, old: WeightLayout, new: WeightLayout, default: Floats | float
) -> Penalty:
    strengths = carry_over(penalty.strengths, old, new, default)
    return Penalty(penalty.prior, strengths, carry_over(penalty.centre, old, new))


def _counts(layout: WeightLayout) -> Floats:
    """How often each weight's feature occurred; for a link, a guess."""
    vocabulary = layout.vocabulary
    links = np.full(layout.size - layout.feature_weights, vocabulary.counts.max(initial=10) / 10)
    return np.append(vocabulary.counts[owners(vocabulary.offsets)], links)


def _labels_of(states: States) -> LabelCounts:
    pairs = [
        (states.field_labels[f], states.token_labels[k])
        for f, k in zip(states.field_of, states.token_of, strict=True)
        if states.has_spans[f]
    ]
    return LabelCounts(Counter(states.field_labels), Counter(pairs))


def _check_labels(survey: Survey, labels: LabelCounts) -> None:
    if not survey.rows_read:
        raise InputError("There are no rows to train on.")
    if not survey.labels.fields:
        raise InputError(
            f"None of the {survey.rows_read:,} rows has a field with both text and a label. Give "
            "each field a `label`, or give a table a header."
        )
    if set(labels.fields) == {"text"}:
        raise InputError(
            "The rows have raw `text` but no labelled fields. Give each row its `fields`, with "
            "their labels, and train with --segment."
        )
    tokens = {token for _, token in labels.pairs}.union(*labels.orphans)
    for kind, count, limit in [
        ("field", len(labels.fields), limits.MAX_FIELD_LABELS),
        ("token", len(tokens), limits.MAX_TOKEN_LABELS),
    ]:
        if count > limit:
            raise InputError(f"The data has {count:,} {kind} labels; the limit is {limit}.")
