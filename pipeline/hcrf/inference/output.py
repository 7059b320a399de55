"""The layout of labelled rows, written once and rendered as Arrow arrays or as Python objects."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hcrf_core.base.arrays import Bools, Floats, Ints, offsets_of, select
from hcrf_core.base.strings import Strings
from hcrf_core.crf.prediction import OutputFields, Prediction, output_fields, output_spans
from hcrf_core.crf.states import UNKNOWN
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import Batch


@dataclass(frozen=True)
class LabelColumn:
    """Labels or field names by number, `UNKNOWN` for null."""

    names: list[str]
    numbers: Ints


@dataclass(frozen=True)
class ListColumn:
    offsets: Ints
    items: "OutputColumn"


@dataclass(frozen=True)
class NullableColumn:
    values: "OutputColumn"
    valid: Bools


if TYPE_CHECKING:
    OutputColumn = (
        NDArray[Any]
        | Strings
        | LabelColumn
        | ListColumn
        | NullableColumn
        | dict[str, "OutputColumn"]
    )
else:
    OutputColumn = Any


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
        "start": spans.starts,
        "end": spans.ends,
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
    return shown.texts if shown.starts is not None else NullableColumn(shown.texts, has_text)


def _names(batch: Batch, shown: OutputFields) -> LabelColumn:
    """A field that was cut from a raw string has no name."""
    if batch.names is None or shown.starts is not None:
        return LabelColumn([], np.full(len(shown.labels), UNKNOWN))
    return LabelColumn(*batch.names)


def _bounds(shown: OutputFields) -> dict[str, OutputColumn]:
    if shown.starts is None or shown.ends is None:
        nothing = NullableColumn(
            np.zeros(len(shown.labels), np.int64), np.zeros(len(shown.labels), bool)
        )
        return {"start": nothing, "end": nothing}
    return {"start": shown.starts, "end": shown.ends}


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


def to_python(column: OutputColumn) -> list[Any]:
    if isinstance(column, dict):
        return [
            dict(zip(column, row, strict=True))
            for row in zip(*map(to_python, column.values()), strict=True)
        ]
    if isinstance(column, LabelColumn):
        return [column.names[i] if i >= 0 else None for i in column.numbers.tolist()]
    if isinstance(column, ListColumn):
        items = to_python(column.items)
        return [items[low:high] for low, high in pairwise(column.offsets.tolist())]
    if isinstance(column, NullableColumn):
        pairs = zip(to_python(column.values), column.valid.tolist(), strict=True)
        return [value if valid else None for value, valid in pairs]
    return list(column.tolist())


def to_arrow(column: OutputColumn, valid: Bools | None = None) -> Any:
    import pyarrow as pa  # Labelling Python lists does not need PyArrow.

    from hcrf.data import arrays

    if isinstance(column, dict):
        return arrays.structs(**{name: to_arrow(member) for name, member in column.items()})
    if isinstance(column, NullableColumn):
        return to_arrow(column.values, column.valid)
    if isinstance(column, LabelColumn):
        if not column.names:
            return pa.nulls(len(column.numbers), pa.string())
        names = Strings.of([*column.names, ""]).take(column.numbers % (len(column.names) + 1))
        return to_arrow(names, column.numbers >= 0)
    if isinstance(column, np.ndarray):
        return arrays.from_numpy(
            column.astype(np.int32) if column.dtype.kind == "i" else column, valid
        )
    bits = None if valid is None else arrays.from_numpy(valid).buffers()[1]
    size, offsets = len(column.offsets) - 1, pa.py_buffer(column.offsets.astype(np.int32))
    if isinstance(column, Strings):
        return pa.Array.from_buffers(pa.string(), size, [bits, offsets, pa.py_buffer(column.data)])
    items = to_arrow(column.items)
    return pa.Array.from_buffers(pa.list_(items.type), size, [bits, offsets], children=[items])
