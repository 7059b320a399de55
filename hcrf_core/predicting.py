"""Labelling a batch with all that a model and a source's profile know."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Ints, offsets_of
from hcrf_core.crf.decoding import SplitRows, decode_raw
from hcrf_core.crf.prediction import Prediction
from hcrf_core.model import CoreModel
from hcrf_core.sources import confidence
from hcrf_core.sources.evidence import Evidence, weigh
from hcrf_core.sources.layouts import RowFields
from hcrf_core.sources.pins import FREE, Pins, force, pinned_labels, without_ignored
from hcrf_core.sources.profile import Profile
from hcrf_core.sources.similarity import describe, describe_values
from hcrf_core.text.batch import Batch


class Decoded(NamedTuple):
    """A prediction before it is calibrated."""

    prediction: Prediction
    signs: confidence.Signs | None  # What its trust is a function of, if that was asked for.
    evidence: Evidence | None = None


def predict(
    model: CoreModel,
    batch: Batch,
    *,
    raw: bool,
    profile: Profile | None = None,
    pins: Pins | None = None,
    k: int = 1,
) -> Prediction:
    """Label the batch's raw strings, or else its fields; `k` labellings are kept for each row.

    The model must have the labels of the `pins`: see `CoreModel.with_labels`. Raw strings have no
    columns, so pins do not apply to them.
    """
    pinned = None
    if pins and not raw:
        batch = without_ignored(batch, pins)
        pinned = pinned_labels(batch, pins, model.states.field_labels)
    reference = model.reference
    judged = reference is not None and len(reference.trust) > 0
    prediction, signs, evidence = decode(model, batch, raw, profile, k, judged, pinned)
    if signs is None and evidence is None:
        return prediction
    trust, rows, unknown = np.ones(len(prediction.fields.labels)), None, None
    if reference and signs is not None:
        trust, rows = confidence.trust_of(reference.trust, signs)
    if evidence or pinned is not None:
        trust, rows = np.minimum(trust, 1.0), None
    if evidence:
        trust += evidence.share * (evidence.known - trust)
        unknown = evidence.share * evidence.unknown if model.finds_unknown else None
    if pinned is not None:
        free = pinned[prediction.origin] == FREE
        trust, unknown = np.where(free, trust, 1.0), None if unknown is None else unknown * free
    return replace(confidence.discount(prediction, trust, rows), unknown=unknown)


def decode(
    model: CoreModel,
    batch: Batch,
    raw: bool,
    profile: Profile | None = None,
    k: int = 1,
    judged: bool = True,
    pinned: Ints | None = None,
) -> Decoded:
    """Return the probabilities among the labels and, if they are `judged`, the signs for that."""
    reference, evidence = model.reference, None
    if raw:
        prediction = decode_raw(model.potentials, batch, k)
    else:
        split = SplitRows(model.potentials, batch)
        if profile and len(split.sequence_of):
            fields = RowFields.of(split)
            evidence = weigh(model.potentials, reference, model.gate, profile, split, fields)
            described = fields.described
        else:
            described = describe_values(split)
        pins = None if pinned is None else pinned[split.located.origin]
        prediction = _decode_fields(model, split, evidence, pins, k)
    if not judged or reference is None:
        return Decoded(prediction, None, evidence)

    best = prediction.fields
    if raw:
        rows = reference.similarity.rows(describe(prediction.tokens, best.firsts, best.stops))
        similarity = reference.similarity.to_one(rows, best.labels)
        own = np.log(np.maximum(best.confidences, 1e-9))
    else:
        rows = reference.similarity.rows(described)
        similarity = reference.similarity.to_one(rows, best.labels, split.sequence_of)
        own = split.log_probabilities[split.sequence_of, best.labels]
    before = offsets_of(np.asarray(prediction.known))
    known = (before[best.stops] - before[best.firsts]) / np.maximum(best.stops - best.firsts, 1)
    signs = confidence.Signs(
        best.confidences, similarity, own, known, best.offsets, prediction.confidences
    )
    return Decoded(prediction, signs, evidence)


def _decode_fields(
    model: CoreModel, split: SplitRows, evidence: Evidence | None, pinned: Ints | None, k: int
) -> Prediction:
    """Evidence has allowed for the order of the fields already, so they are then independent."""
    if evidence and k == 1:
        labels, probabilities = evidence.mixture.best()
        if pinned is not None:
            labels, probabilities = (
                np.where(pinned == FREE, labels, pinned),
                np.where(pinned == FREE, probabilities, 1.0),
            )
        return split.with_labels(labels, probabilities)
    scores = evidence.mixture.scores() if evidence else split.field_scores()
    if pinned is not None:
        force(scores, pinned)
    order = 0.0 if evidence else model.reference.order if model.reference else 1.0
    return split.decode(scores, model.potentials.field_chain(order), k)
