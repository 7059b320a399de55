"""Why a model labels one row as it does."""

import csv
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from hcrf.errors import InputError
from hcrf.inference.model import Model
from hcrf.inspecting.weights import LINKS, NamedWeight
from hcrf_core.base.strings import Strings
from hcrf_core.crf.layout import WeightLayout, WeightName
from hcrf_core.crf.prediction import output_fields
from hcrf_core.explaining import Contrast, contrast
from hcrf_core.predicting import predict
from hcrf_core.text.batch import Batch

MAX_FIELDS, MAX_CHARACTERS = 200, 100_000  # Each field's explanation runs the whole row again.


@dataclass(frozen=True)
class FieldExplanation:
    """`gap` is the log odds of `label` against `runner_up`, with the row's other labels fixed.

    `shares` add up to it: those of `features`, of `token_labels` and of `field_order`, and
    `token_entropy`, which favours a label under which many token labellings fit. `reasons` are
    the largest single contributions; a negative one speaks for the runner-up.
    """

    text: str
    label: str
    confidence: float
    spans: list[dict[str, Any]] | None
    runner_up: str | None
    gap: float | None
    shares: dict[str, float]
    reasons: list[NamedWeight]


@dataclass(frozen=True)
class Explanation:
    confidence: float
    fields: list[FieldExplanation]
    next_best: dict[str, Any] | None  # The whole row's second labelling, as `--top-k` gives it.


def parse_row(row: str | Sequence[str | None], segments: bool) -> Any:
    if sum(len(str(field)) for field in row) > MAX_CHARACTERS:
        raise InputError(f"A row to explain may have at most {MAX_CHARACTERS:,} characters.")
    if not isinstance(row, str):
        return list(row)
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(row, parse_float=str, parse_int=str), list):
            return fields
    lines = csv.reader(row.splitlines(keepends=True), skipinitialspace=True)
    return row if segments else [cell for line in lines for cell in line]


def explain(model: Model, row: Any, links: list[WeightName], top: int) -> Explanation:
    engine, raw = model.engine, isinstance(row, str)
    labelled = model.label([row], top_k=2)[0]
    texts = [] if raw else [field["text"] or "" for field in labelled["fields"]]
    batch = Batch(np.array([0, len(texts)]), Strings.of(texts), Strings.of([row]) if raw else None)
    prediction = predict(engine, batch, raw=raw)
    if not 0 < (count := len(prediction.fields.labels)) <= MAX_FIELDS:
        raise InputError(f"A row to explain needs 1 to {MAX_FIELDS} fields with text, not {count}.")
    places = output_fields(batch, prediction, prediction.fields, engine.states).output_index
    fields = []
    for position, found in zip(places.tolist(), contrast(engine, prediction), strict=True):
        if position >= 0:
            shown = (
                labelled["fields"][position][k] for k in ("text", "label", "confidence", "spans")
            )
            text, label, confidence, spans = shown
            rival = engine.states.field_labels[found.rival] if found else None
            shares, reasons = _contributions(engine.layout, links, found) if found else ({}, [])
            gap = found.gap if found else None
            fields.append(
                FieldExplanation(text, label, confidence, spans, rival, gap, shares, reasons[:top])
            )
    return Explanation(labelled["confidence"], fields, [*labelled["alternatives"], None][1])


def _contributions(
    layout: WeightLayout, links: list[WeightName], found: Contrast
) -> tuple[dict[str, float], list[NamedWeight]]:
    """Split the gap by kind of weight, and by single feature or link with the largest first."""
    count = int(np.count_nonzero(found.weights < layout.feature_weights))
    names = [("features", name[0]) for name in layout.feature_names(found.weights[:count])]
    for part, *labels in (links[i] for i in found.weights[count:] - layout.feature_weights):
        names.append((LINKS[part][0], LINKS[part][1].format(*labels)))
    shares = dict.fromkeys(["features", "token_labels", "field_order"], 0.0)
    by_name: dict[str, float] = defaultdict(float)
    for (share, name), contribution in zip(names, found.contributions.tolist(), strict=True):
        shares[share] += contribution
        by_name[name] += contribution
    shares["token_entropy"] = found.gap - sum(shares.values())
    reasons = [NamedWeight(*item) for item in by_name.items()]
    return shares, sorted(reasons, key=lambda reason: -abs(reason.weight))
