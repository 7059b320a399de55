"""Calibrating a model on the rows and the sources that its folds hold out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hcrf.data.tables import to_batch
from hcrf.training.folds import Fold, SourceRows, reference_of
from hcrf_core.crf.metrics import compare
from hcrf_core.model import CoreModel
from hcrf_core.predicting import decode
from hcrf_core.sources.confidence import Calibration, HeldOut, calibrate
from hcrf_core.sources.profiling import ORDERS
from hcrf_core.sources.reference import Reference
from hcrf_core.text.batch import Batch

_UNSEEN_FIELDS = 30  # Fields of one source err together: all count as about this many.


def learn_reference(model: CoreModel, sources: SourceRows, folds: list[Fold]) -> Reference:
    """Describe each label's values, then fit the weight of field order and the confidences."""
    reference, order = reference_of(model, sources), 1.0
    if model.graph.link and not model.graph.segment:
        accuracy: Counter[float] = Counter()
        for fold in folds:
            if fold.unseen:
                batch = _batch(fold.unseen)
                accuracy.update(
                    {x: score_held_out(fold.model, batch, x).right.sum() for x in ORDERS}
                )
        order = max(ORDERS[::-1], key=accuracy.__getitem__)
    held_out = [each for fold in folds if fold.familiar for each in _outcomes(fold, order)]
    if not held_out:
        return replace(reference, order=order)
    usual = float(np.mean([each.usual for each in held_out]))
    return replace(
        reference,
        order=order,
        trust=Calibration(usual, *calibrate(held_out, model.graph.segment)).stored(),
    )


def _outcomes(fold: Fold, order: float) -> Iterator[HeldOut]:
    familiar = score_held_out(fold.model, _batch(fold.familiar), order)
    yield familiar
    if fold.unseen:
        found = score_held_out(fold.model, _batch(fold.unseen), order)
        weight = min(1.0, _UNSEEN_FIELDS * len(fold.unseen) / max(len(found.right), 1))
        yield found._replace(weight=weight, usual=familiar.usual)


def _batch(sources: SourceRows) -> Batch:
    return to_batch(pa.concat_tables(sources.values()), labelled=True)


def score_held_out(model: CoreModel, batch: Batch, order: float) -> HeldOut:
    """Label each row by itself, and see which fields and rows are right."""
    assert model.reference is not None
    ordered = replace(model, reference=replace(model.reference, order=order))
    prediction, signs, _ = decode(ordered, batch, model.graph.segment)
    assert signs is not None
    found = compare(batch, prediction, model.states, min_confidence=0.0)
    made, right = found.guesses >= 0, found.fields.gold == found.fields.predicted
    usual = max(float(signs.known.mean()), 1.0) if len(signs.known) else 1.0
    return HeldOut(signs, found.guesses[made], right[made], found.scored, found.right, 1.0, usual)
