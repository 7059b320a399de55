"""Calibrating a model for new sources, by holding out its training sources in turn."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hcrf.data.sampling import by_source, sample
from hcrf.data.tables import regroup, to_batch
from hcrf.settings.training import Settings
from hcrf.training.fitting import Fit, carry_over, fitter_of
from hcrf_core.base.arrays import Bools, Floats
from hcrf_core.crf.metrics import compare
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict_with_signs
from hcrf_core.sources.confidence import DEFAULT_TRUST, fit_trust
from hcrf_core.sources.evidence import ORDERS, Profile
from hcrf_core.sources.reference import Reference
from hcrf_core.text.batch import Batch

_FOLDS = 3
_ITERATIONS = 20
_ROWS = 1500  # Calibration uses this many rows, shared equally between the sources.
_BYTES_PER_SOURCE = 20_000


def learn_reference(fit: Fit, rows: list[pa.Table], settings: Settings) -> Reference:
    """Describe each label's values, then fit the weight of field order and the confidences.

    `rows` is a sample of the training rows.
    """
    model = fit.model
    count = sum(1 for _ in by_source(rows[0]))
    sources = {
        source: next(regroup([table], _BYTES_PER_SOURCE * max(1, 8 // count)))
        for source, table in by_source(sample(rows, _ROWS // count)[0])
    }
    reference = _reference(model, list(sources.values()))
    named = [source for source in sources if source is not None]
    if not settings.calibrate or (len(named) < 2 and model.graph.segment):
        return reference
    if len(named) < 2:
        return replace(reference, trust=DEFAULT_TRUST)

    folds: list[tuple[CoreModel, Batch]] = []
    for held_out in (named[i::_FOLDS] for i in range(min(_FOLDS, len(named)))):
        rest = [table for source, table in sources.items() if source not in held_out]
        if fold_model := _fit_fold(fit, rest, settings):
            folds += [(fold_model, to_batch(sources[source], labelled=True)) for source in held_out]
    order = 1.0
    if model.graph.link and not model.graph.segment:
        accuracy: Counter[float] = Counter()
        for order in ORDERS[::-1]:
            for fold_model, batch in folds:
                accuracy[order] += _outcomes(fold_model, batch, order, None)[2].mean()
        order = max(ORDERS[::-1], key=accuracy.__getitem__)
    outcomes = [_outcomes(fold_model, batch, order, None) for fold_model, batch in folds]
    for fold_model, batch in () if model.graph.segment else folds:
        if profile := fold_model.profile(batch):
            outcomes.append(_outcomes(fold_model, batch, order, profile))
    return replace(reference, order=order, trust=fit_trust(outcomes) if outcomes else DEFAULT_TRUST)


def _reference(model: CoreModel, tables: list[pa.Table]) -> Reference:
    batch = to_batch(pa.concat_tables(tables), labelled=True)
    return Reference.learn(batch, model.states, segment=model.graph.segment)


def _fit_fold(fit: Fit, tables: list[pa.Table], settings: Settings) -> CoreModel | None:
    """Fit a model to these rows alone, starting from the full model's weights."""
    full = fit.model.layout
    with fitter_of(tables, settings) as fitter:
        if not fitter.summary.labels.fields:
            return None
        layout = fitter.choose_layout(full.design.features)
        start = carry_over(fit.model.weights, full, layout)
        model = fitter.fit(layout, start, fitter.penalty(layout), iterations=_ITERATIONS).model
    return replace(model, reference=_reference(model, tables))


def _outcomes(
    model: CoreModel, batch: Batch, order: float, profile: Profile | None
) -> tuple[Floats, Floats, Bools]:
    """Return the calibration inputs, probability and correctness of each scored field."""
    assert model.reference is not None
    ordered = replace(model, reference=replace(model.reference, order=order))
    prediction, signs = predict_with_signs(ordered, batch, model.graph.segment, profile, 1, True)
    comparison = compare(batch, prediction, model.states)
    made = comparison.guesses >= 0
    fields, right = comparison.guesses[made], comparison.fields.gold == comparison.fields.predicted
    return np.asarray(signs)[fields], prediction.fields.confidences[fields], right[made]
