"""Why each column of a source gets its label."""

from dataclasses import dataclass

import numpy as np

from hcrf.cluster.in_process import InProcessCluster
from hcrf.data import Plan
from hcrf.data.memory import telling_name
from hcrf.data.tables import GoodRows, to_batch
from hcrf.errors import InputError
from hcrf.inference.labeller import sample_sources
from hcrf.schemas import Schema
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.model import CoreModel
from hcrf_core.sources.coefficients import FEATURES, GROUPS
from hcrf_core.sources.pins import FREE, Pins, pinned_labels, without_ignored
from hcrf_core.sources.profiling import column_labels, observe
from hcrf_core.text.batch import Batch


@dataclass(frozen=True)
class ColumnExplanation:
    """`gap` is the log odds of `label` against `runner_up`. None stands for none of the labels.

    `shares` add up to it. They are those of the CRF's scores, the column's values, the rest of its
    table, its source's own training rows, its name, the label's meaning, the label's prior, and the
    claims of rival columns.
    """

    source: str | None
    column: str  # Its name, or its position from 1.
    examples: list[str]
    label: str | None
    probability: float
    runner_up: str | None
    gap: float
    shares: dict[str, float]
    pinned: bool


def explain_columns(model: CoreModel, found: Plan, schema: Schema) -> list[ColumnExplanation]:
    if model.columns is None:
        raise InputError("This model has no column model: it segments, or must be trained again.")
    samples = sample_sources(InProcessCluster(), list(map(GoodRows, found.units)))
    return [
        explanation
        for source, rows in samples.items()
        for explanation in _explain(model, source, to_batch(rows), schema.for_source(source).pin)
    ]


def _explain(
    model: CoreModel, source: str | None, batch: Batch, pins: Pins
) -> list[ColumnExplanation]:
    model = model.with_labels(pins.values())
    known, profile = model.columns, model.profile(batch, pins, telling_name(source))
    if not (known and profile):
        return []
    split = SplitRows(model.potentials, without_ignored(batch, pins))
    pinned = pinned_labels(batch, pins, model.states.field_labels)[split.located.origin]
    names: list[str | None] = [*model.states.field_labels, None]
    groups = np.array([np.isin(FEATURES, group) for group in GROUPS.values()])
    observed, explained = (
        observe(model.potentials, model.reference, split, telling_name(source))[1],
        [],
    )
    for (layout, columns, _), labelled in zip(observed, profile.layouts, strict=True):
        by_group = (
            known.features(columns) * (known.regimes @ known.coefficients.scores.T)
        ) @ groups.T
        by_group = np.pad(by_group, [(0, 0), (0, len(names) - len(known.labels)), (0, 0)])
        is_pinned = column_labels(layout, pinned, FREE) != FREE
        for i, beliefs in enumerate(labelled.labels):
            best, second = np.argsort(-beliefs)[:2]
            gap = float(np.log(beliefs[best] / max(beliefs[second], 1e-300)))
            shares = dict(
                zip(GROUPS, (by_group[i, best] - by_group[i, second]).tolist(), strict=True)
            )
            shares["rivals"] = gap - sum(shares.values())
            column, examples = (
                columns.names[i] or str(i + 1),
                [*dict.fromkeys(columns.values[i])][:3],
            )
            outcome = names[best], float(beliefs[best]), names[second], gap
            if is_pinned[i]:
                outcome, shares = (names[best], 1.0, None, 0.0), {}
            if examples:
                explained.append(
                    ColumnExplanation(
                        source, column, examples, *outcome, shares, bool(is_pinned[i])
                    )
                )
    return explained
