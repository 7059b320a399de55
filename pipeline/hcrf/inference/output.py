"""The layout of labelled rows, which is the same in Arrow and in Python objects."""

from typing import Any

import numpy as np

from hcrf.inference.nested import LabelColumn, ListColumn, NullableColumn, OutputColumn
from hcrf_core.base.arrays import Bools, Floats, offsets_of, select
from hcrf_core.base.strings import Strings
from hcrf_core.crf.prediction import OutputFields, Prediction, output_fields, output_spans
from hcrf_core.crf.states import UNKNOWN
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import Batch


def output_columns(
    model: CoreModel,
    batch: Batch,
    prediction: Prediction,
    min_confidence: float | None,
    has_text: Bools,
) -> dict[str, OutputColumn]:
    """Build the columns that labelling adds. `has_text` flags the fields that are not null."""
    states = model.states
    shown = output_fields(batch, prediction, prediction.fields, states)
    confident = shown._replace(labels=shown.labels.copy())
    alone = shown.output_index[prediction.left_alone(min_confidence)]
    confident.labels[alone[alone >= 0]] = UNKNOWN
    spans = output_spans(prediction, confident, states)
    tokens: dict[str, OutputColumn] = {
        "text": spans.texts,
        "start": spans.starts.astype(np.int32),
        "end": spans.ends.astype(np.int32),
        "label": LabelColumn(states.shown_labels, spans.labels),
        "confidence": _rounded(spans.confidences),
    }
    fields = {
        "text": _texts(shown, has_text),
        "label": LabelColumn(states.field_labels, confident.labels),
        "confidence": NullableColumn(_rounded(shown.confidences), shown.labels != UNKNOWN),
        "spans": NullableColumn(ListColumn(spans.offsets, tokens), spans.present),
        **(_bounds(shown) if model.graph.segment else {}),
        "name": _names(batch, shown),
    }
    columns: dict[str, OutputColumn] = {
        "confidence": prediction.confidences,
        "fields": ListColumn(shown.offsets, fields),
    }
    if prediction.others:
        columns["alternatives"] = _alternatives(model, batch, prediction, shown, has_text)
    return columns


def _rounded(confidences: Floats) -> Floats:
    """Round down to four decimals, which halves the size of the output.

    Rounding down keeps a confidence on its side of `--min-confidence`. The small addition stops a
    confidence of 1 from losing a step to floating-point error.
    """
    return np.floor(confidences * 1e4 + 1e-6) / 1e4


def _texts(shown: OutputFields, has_text: Bools) -> OutputColumn:
    """A field that was cut from a raw string is never null."""
    given = shown.starts is None
    return NullableColumn(shown.texts, has_text if given else np.ones(len(shown.texts), bool))


def _names(batch: Batch, shown: OutputFields) -> LabelColumn:
    """A field that was cut from a raw string has no name."""
    if batch.names is None or shown.starts is not None:
        return LabelColumn([], np.full(len(shown.labels), UNKNOWN))
    return LabelColumn(*batch.names)


def _bounds(shown: OutputFields) -> dict[str, OutputColumn]:
    """A field that was given has no place in a raw string."""
    cut, nothing = np.full(len(shown.labels), shown.starts is not None), np.zeros_like(shown.labels)
    bounds = {"start": shown.starts, "end": shown.ends}
    return {name: NullableColumn(nothing if at is None else at, cut) for name, at in bounds.items()}


def _alternatives(
    model: CoreModel, batch: Batch, prediction: Prediction, best: OutputFields, has_text: Bools
) -> OutputColumn:
    """List each row's labellings, the best first."""
    ranked = [
        best,
        *(output_fields(batch, prediction, f, model.states) for f, _ in prediction.others),
    ]
    probabilities = np.column_stack([prediction.confidences, *(p for _, p in prediction.others)])
    exists = probabilities > 0
    exists[:, 0] = True
    row, rank = np.nonzero(exists)
    sizes = np.concatenate([np.diff(shown.offsets) for shown in ranked])
    at, offsets = select(offsets_of(sizes), rank * len(batch) + row)

    def gather(name: str) -> Any:
        parts = [getattr(shown, name) for shown in ranked]
        return None if parts[0] is None else np.concatenate(parts)[at]

    merged = best._replace(
        texts=Strings.concatenate([shown.texts for shown in ranked]).take(at),
        labels=gather("labels"),
        starts=gather("starts"),
        ends=gather("ends"),
    )
    if best.starts is None:
        has_text = np.tile(has_text, len(ranked))[at]
    fields: dict[str, OutputColumn] = {
        "text": _texts(merged, has_text),
        "label": LabelColumn(model.states.field_labels, merged.labels),
        **(_bounds(merged) if model.graph.segment else {}),
    }
    labellings: OutputColumn = {
        "probability": probabilities[exists],
        "fields": ListColumn(offsets, fields),
    }
    return ListColumn(offsets_of(exists.sum(axis=1)), labellings)
