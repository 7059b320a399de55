"""Labelling a batch with all that a model and a source's profile know."""

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, sigmoid
from hcrf_core.crf.decoding import SplitRows, decode_raw
from hcrf_core.crf.prediction import Prediction
from hcrf_core.model import CoreModel
from hcrf_core.sources import confidence
from hcrf_core.sources.evidence import Profile, weigh
from hcrf_core.sources.pins import FREE, Pins, force, pinned_labels, without_ignored
from hcrf_core.sources.similarity import describe, describe_values
from hcrf_core.text.batch import Batch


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
    prediction, signs = predict_with_signs(model, batch, raw, profile, k, judged, pinned)
    if reference is None or signs is None:
        return prediction
    trust = sigmoid(signs @ reference.trust)
    if pinned is not None:
        trust[pinned[prediction.origin] != FREE] = 1.0
    return confidence.discount(prediction, trust)


def predict_with_signs(
    model: CoreModel,
    batch: Batch,
    raw: bool,
    profile: Profile | None,
    k: int,
    judged: bool,
    pinned: Ints | None = None,
) -> tuple[Prediction, Floats | None]:
    """The CRF's own probabilities and, if they are to be `judged`, the signs to judge them by."""
    reference, evidence = model.reference, None
    if raw:
        prediction = decode_raw(model.potentials, batch, k)
    else:
        split = SplitRows(model.potentials, batch)
        described = describe_values(split)
        evidence = weigh(profile, split, described) if profile and len(split.sequence_of) else None
        order = profile.order if profile else reference.order if reference else 1.0
        scores = evidence.scores if evidence else split.field_scores()
        if pinned is not None:
            force(scores, pinned[split.located.origin])
        prediction = split.decode(scores, model.potentials.field_chain(order), k)
    if not judged or reference is None:
        return prediction, None

    fields = prediction.fields
    if raw:
        rows = reference.similarity.rows(describe(prediction.tokens, fields.firsts, fields.stops))
        own = np.log(np.maximum(fields.confidences, 1e-9))
    else:
        rows = reference.similarity.rows(described).take(split.sequence_of, axis=1)
        own = split.log_probabilities[split.sequence_of, fields.labels]
    from_source = evidence[1:] if evidence else np.zeros((2, len(own)))
    return prediction, confidence.signs(
        reference.similarity.to_one(rows, fields.labels), own, *from_source
    )
