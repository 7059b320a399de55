"""Calibrating a model for new sources, by holding out its training sources in turn."""

from collections import Counter
from dataclasses import replace

import numpy as np

from hcrf.data.tables import to_batch
from hcrf.training.folds import Fold, SourceRows, reference_of
from hcrf_core.base.arrays import Bools, Floats
from hcrf_core.crf.metrics import compare
from hcrf_core.model import CoreModel
from hcrf_core.predicting import decode
from hcrf_core.sources.confidence import DEFAULT_TRUST, fit_trust
from hcrf_core.sources.profiling import ORDERS
from hcrf_core.sources.reference import Reference
from hcrf_core.text.batch import Batch


def learn_reference(model: CoreModel, sources: SourceRows, all_folds: list[Fold]) -> Reference:
    """Describe each label's values, then fit the weight of field order and the confidences."""
    reference = reference_of(model, sources)
    folds = [
        (fold.model, to_batch(table, labelled=True))
        for fold in all_folds
        for table in fold.unseen.values()
    ]
    if not all_folds or (not folds and model.graph.segment):
        return reference
    if not folds:
        return replace(reference, trust=DEFAULT_TRUST)

    order = 1.0
    if model.graph.link and not model.graph.segment:
        accuracy: Counter[float] = Counter()
        for order in ORDERS[::-1]:
            for fold_model, batch in folds:
                accuracy[order] += _outcomes(fold_model, batch, order)[2].mean()
        order = max(ORDERS[::-1], key=accuracy.__getitem__)
    outcomes = [_outcomes(fold_model, batch, order) for fold_model, batch in folds]
    return replace(reference, order=order, trust=fit_trust(outcomes) if outcomes else DEFAULT_TRUST)


def _outcomes(model: CoreModel, batch: Batch, order: float) -> tuple[Floats, Floats, Bools]:
    """Return the calibration inputs, probability and correctness of each scored field."""
    assert model.reference is not None
    ordered = replace(model, reference=replace(model.reference, order=order))
    prediction, signs, _ = decode(ordered, batch, model.graph.segment)
    comparison = compare(batch, prediction, model.states, min_confidence=0.0)
    made = comparison.guesses >= 0
    fields, right = comparison.guesses[made], comparison.fields.gold == comparison.fields.predicted
    return np.asarray(signs)[fields], prediction.fields.confidences[fields], right[made]
