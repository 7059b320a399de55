"""Fitting weights to the rows that some shards hold."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from hcrf.cluster import Shards
from hcrf.cluster.in_process import InProcessCluster
from hcrf.data import limits
from hcrf.errors import HcrfError, InputError
from hcrf.schemas import Schema
from hcrf.settings.training import Settings
from hcrf.training.shard import Shard
from hcrf.training.summary import DataSummary
from hcrf_core.base.arrays import Floats, owners
from hcrf_core.base.threads import one_blas_thread
from hcrf_core.crf.design import Design, Graph
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.likelihood import STRIDES
from hcrf_core.crf.states import LabelCounts, States
from hcrf_core.crf.vocabulary import FeatureCounts, Vocabulary
from hcrf_core.features.templates import FeatureSet
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.learning.lbfgs import Curvature
from hcrf_core.learning.optimiser import NotFiniteError, Step, minimise
from hcrf_core.learning.priors import Penalty
from hcrf_core.model import CoreModel

log = logging.getLogger("hcrf")

# With the default features, this share of a tuple's loss is computed without field transitions,
# so that the model also learns to label a field from its text alone.
UNLINKED = 0.3
# A segmenting model's transitions get a wider prior, since each competes with many features.
_LINK_VARIANCE = 20.0
_SCALING_POWER = 0.35  # This power of the counts estimates the curvature of the loss.
_VECTOR_CURVATURE = 0.1  # A vector's components are small, so their weights need longer steps.
# In a correction, a weight's penalty is multiplied by the first, plus the second for each old use.
_NEW_FIRMNESS, _FIRMNESS = 0.05, 0.1
_GROWTH = 2.5  # A sample is fitted only if the next one is at least this many times its size.

Watch = Callable[[Step], str | None]


@dataclass(frozen=True)
class Fit:
    """A fitted model, with its penalty, the optimiser's last step and why it stopped."""

    model: CoreModel
    penalty: Penalty
    step: Step
    reason: str


class Fitter:
    """Loads the shards, and then fits any number of models to their rows.

    schema: its patterns give spans to the fields that they match.
    gaps: learn a `GAP` state after each token label. Weights of release 0.1.0 have none.
    """

    def __init__(
        self,
        shards: Shards,
        settings: Settings,
        held_out: str | None = None,
        schema: Schema | None = None,
        gaps: bool = True,
    ) -> None:
        labels = schema.labels if schema else {}
        patterns = {name: label.parts for name, label in labels.items() if label.parts}
        self.gaps = gaps = gaps and settings.features != "paper" and settings.structure == "chain"
        self.shards, self.settings, self.summary = shards, settings, DataSummary()
        for summary in shards.configure("load", settings.segment, held_out, patterns, gaps):
            self.summary.add(summary)
        self._encoded: WeightLayout | None = None
        self._entropy_weight = 0.0

    def choose_layout(
        self, features: FeatureSet, old: CoreModel | None = None, vectors: WordVectors | None = None
    ) -> WeightLayout:
        """Choose states and features: all that the rows show, and all that an `old` model has."""
        settings, labels = self.settings, LabelCounts()
        labels.update(self.summary.labels)
        if old:
            labels.update(_labels_of(old.states))
        _check_labels(self.summary, labels)
        inner = settings.structure != "fields"
        states = States.choose(labels, tokens=inner, full_product=settings.full_product)
        plain = settings.features == "paper"
        graph = Graph(
            settings.structure, settings.link, settings.segment, plain, settings.exact_lengths
        )
        features = features if vectors else replace(features, vectors={})
        design = Design(graph, features, states, vectors if features.vectors else None)
        counts = list(
            chain.from_iterable(self.shards.call("count", design, 2 * settings.max_features))
        )
        if old:
            counts.append(old.layout.features_for(design))
        chosen = FeatureCounts.merge(counts).commonest(settings.max_features, settings.min_count)
        return WeightLayout(design, Vocabulary.of(chosen, len(design.tags)))

    def pseudo_label(self, model: CoreModel | None) -> int:
        """Also train on the target rows that `model` labels confidently, and count them."""
        self._encoded = None
        return sum(self.shards.configure("pseudo_label", model))

    def set_entropy_weight(self, weight: float) -> None:
        """From now on, each nat of entropy in the target's labellings adds this to the loss."""
        self._entropy_weight, self._encoded = weight, None

    def penalty(self, layout: WeightLayout) -> Penalty:
        variances = np.ones(layout.size)
        if power := self.settings.power:
            variances[: layout.feature_weights] = _counts(layout)[: layout.feature_weights] ** power
        if self.settings.segment and not layout.design.graph.plain:
            variances[layout.feature_weights : layout.size - layout.vector_weights] = _LINK_VARIANCE
        return Penalty(
            self.settings.prior, self.settings.strength / variances, np.zeros(layout.size)
        )

    def correction_penalty(self, layout: WeightLayout, old: CoreModel) -> Penalty:
        """Hold each weight at its old value, the more firmly the more often its feature was seen.

        A correction is then learnt by what is particular to its rows, and other rows keep their
        labels. This is a Laplace approximation of the old model's posterior, with counts for its
        curvature.
        """
        vocabulary, known = layout.vocabulary, old.layout.vocabulary
        seen = np.append(known.counts, 0)[known.index.find(vocabulary.keys)]
        counts = np.full(layout.size, float(known.counts.max(initial=1)))
        counts[: layout.feature_weights] = seen[owners(vocabulary.offsets)]
        usual, centre = self.penalty(layout), carry_over(old.weights, old.layout, layout)
        firmness = _NEW_FIRMNESS + _FIRMNESS * counts
        return Penalty(usual.prior, usual.strengths * firmness, centre)

    def encode(self, layout: WeightLayout) -> None:
        if layout is not self._encoded:
            bare = WeightLayout(replace(layout.design), layout.vocabulary.unnamed())
            default_features = not layout.design.graph.plain
            self.shards.configure(
                "encode", bare, UNLINKED * default_features, default_features, self._entropy_weight
            )
            self._encoded = layout
            # The optimiser is preconditioned with an estimate of the Hessian's diagonal. For a
            # weight, that grows with its count under the gold labels and, while the model still
            # makes mistakes, with its feature's count under any label. The estimate uses both.
            uses, *tokens = self.shards.sum("uses")
            self._shares = {s: n / max(tokens[-1], 1) for s, n in zip(STRIDES, tokens, strict=True)}
            self._curvature = ((np.abs(uses) + 1) * _counts(layout)) ** _SCALING_POWER
            self._curvature[layout.size - layout.vector_weights :] *= _VECTOR_CURVATURE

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
        limit = self.settings.max_iterations if iterations is None else iterations
        search = partial(
            minimise,
            scales=(self._curvature + 4 * finite) ** -0.5,
            max_iterations=limit,
            tolerance=self.settings.tolerance,
            curvature=Curvature(layout.size),
        )
        try:
            with one_blas_thread():
                for stride in self._sample_strides() if limit and not start.any() else ():
                    share = self._shares[stride]
                    log.info("Starting from %.0f%% of the rows.", 100 * share)
                    scaled = replace(penalty, strengths=penalty.strengths / share)
                    start = search(partial(self._evaluate, stride), scaled, start)[0].weights
                step, reason = search(partial(self._evaluate, 1), penalty, start, watch=watch)
        except NotFiniteError as error:
            raise HcrfError(f"Training failed: {error}.") from None
        return Fit(CoreModel(layout, step.weights), penalty, step, reason)

    def _sample_strides(self) -> list[int]:
        """List the growing samples to fit before all the rows. Small data has none.

        A tolerance of 0 asks for an exact number of iterations, so it has none either.
        """
        return [
            stride
            for stride, larger in pairwise(STRIDES)
            if self.settings.tolerance and _GROWTH * self._shares[stride] <= self._shares[larger]
        ]

    def _evaluate(self, stride: int, weights: Floats) -> tuple[float, Floats]:
        """A sample's loss is scaled up to all the rows, so that its curvature is like theirs."""
        loss, gradient = self.shards.sum("evaluate", weights, stride)
        if stride == 1:
            return loss, gradient
        return loss / self._shares[stride], gradient / self._shares[stride]


@contextmanager
def fitter_of(tables: list[pa.Table], settings: Settings) -> Iterator[Fitter]:
    """Make a fitter that holds a few rows in this process."""
    with InProcessCluster().hold(Shard, [([tables],)]) as shards:
        yield Fitter(shards, settings)


def carry_over(
    values: Floats, old: WeightLayout, new: WeightLayout, default: Floats | float = 0.0
) -> Floats:
    """Move one value per weight from the `old` layout to the `new`, matching weights by name."""
    at = new.matching(old)
    return np.where(at >= 0, values[at], default)


def carry_penalty(
    penalty: Penalty, old: WeightLayout, new: WeightLayout, default: Floats | float
) -> Penalty:
    strengths = carry_over(penalty.strengths, old, new, default)
    return Penalty(penalty.prior, strengths, carry_over(penalty.centre, old, new))


def _counts(layout: WeightLayout) -> Floats:
    """Return how often each weight's feature occurred. Transitions get a rough estimate."""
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


def _check_labels(summary: DataSummary, labels: LabelCounts) -> None:
    if not summary.rows_read:
        raise InputError("There are no rows to train on.")
    if not summary.labels.fields:
        raise InputError(
            f"None of the {summary.rows_read:,} rows has a field with both text and a label. Give "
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
