"""`inspect`: what a model has learnt, and why it labels a row as it does."""

import csv
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hcrf.errors import InputError
from hcrf.inference.model import Model, ModelLike, load
from hcrf_core.base.strings import Strings
from hcrf_core.crf.layout import WeightLayout, WeightName
from hcrf_core.crf.prediction import output_fields
from hcrf_core.explaining import Contrast, contrast
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict
from hcrf_core.text.batch import Batch

MAX_FIELDS, MAX_CHARACTERS = 200, 100_000  # Each field's explanation runs the whole row again.

# By kind of link: its share of an explanation, and how it reads.
_LINKS = {
    "pair": ("token_labels", "{1} inside {0}"),
    "token_start": ("token_labels", "{0} starts a field"),
    "token_end": ("token_labels", "{0} ends a field"),
    "token_step": ("token_labels", "token {0} then {1}"),
    "field_start": ("field_order", "{0} starts the row"),
    "field_end": ("field_order", "{0} ends the row"),
    "field_step": ("field_order", "{0} then {1}"),
    "segment": ("features", "whole field ({0}) as {1}"),
}


@dataclass(frozen=True)
class Weighted:
    name: str
    weight: float


@dataclass(frozen=True)
class FieldExplanation:
    """`gap` is the log of the odds of `label` against `runner_up`, all else in the row held.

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
    reasons: list[Weighted]


@dataclass(frozen=True)
class Explanation:
    confidence: float
    fields: list[FieldExplanation]
    next_best: dict[str, Any] | None  # The whole row's second labelling, as `--top-k` gives it.


@dataclass(frozen=True)
class Inspection:
    """A model's labels, settings and largest weights, and the explanation of a row if asked for."""

    field_labels: dict[str, list[str]]  # Each with the token labels that it may hold.
    token_labels: list[str]
    settings: dict[str, Any]
    rows: int | None  # That it was trained on.
    weights: int
    order_weight: float  # Of the field chain, for split rows that are labelled by themselves.
    features: dict[str, dict[str, list[Weighted]]]  # By role (field, token, begin, end) and label.
    field_transitions: list[Weighted]
    token_transitions: list[Weighted]
    row: Explanation | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def inspect(
    model: ModelLike, row: str | Sequence[str | None] | None = None, *, top: int = 5
) -> Inspection:
    """Describe `model`, and explain how it labels `row` without evidence from a source.

    row: a list of fields, or that list as JSON. Any other string is a raw string to a model that
        segments, and otherwise a line of CSV.
    top: how many features to give for each label, and reasons for each field.
    """
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    loaded = load(model)
    engine, states = loaded.engine, loaded.engine.states
    inside: dict[str, list[str]] = {label: [] for label in loaded.field_labels}
    for f, k in zip(states.field_of, states.token_of, strict=True):
        if states.has_spans[f] and states.field_labels[f] in inside:
            inside[states.field_labels[f]].append(states.token_labels[k])
    links = engine.layout.link_names()
    return Inspection(
        inside,
        loaded.token_labels,
        dict(engine.about.get("settings", {})),
        engine.about.get("rows"),
        engine.layout.size,
        engine.reference.order if engine.reference else 1.0,
        _strongest_features(engine, top),
        _strongest_links(engine, links, "field_", 2 * top),
        _strongest_links(engine, links, "token_", 2 * top),
        None if row is None else _explain(loaded, _parse(row, loaded.segments), links, top),
    )


def _strongest_features(engine: CoreModel, top: int) -> dict[str, dict[str, list[Weighted]]]:
    layout, weights = engine.layout, engine.weights
    found: dict[str, dict[str, list[Weighted]]] = {}
    for column, (role, label) in enumerate(layout.design.tags):
        own = np.flatnonzero(layout.vocabulary.tags == column)
        best = own[np.argsort(-weights[own], kind="stable")[:top]]
        best = best[weights[best] > 0]
        found.setdefault(role, {})[label] = [
            Weighted(name[0], float(weights[i]))
            for i, name in zip(best, layout.feature_names(best), strict=True)
        ]
    return found


def _strongest_links(
    engine: CoreModel, links: list[WeightName], kind: str, top: int
) -> list[Weighted]:
    weights = engine.weights[engine.layout.feature_weights :].tolist()
    found = [
        Weighted(_LINKS[part][1].format(*labels), weight)
        for (part, *labels), weight in zip(links, weights, strict=True)
        if part.startswith(kind) and weight > 0
    ]
    return sorted(found, key=lambda link: -link.weight)[:top]


def _parse(row: str | Sequence[str | None], segments: bool) -> Any:
    if sum(len(str(field)) for field in row) > MAX_CHARACTERS:
        raise InputError(f"A row to explain may have at most {MAX_CHARACTERS:,} characters.")
    if not isinstance(row, str):
        return list(row)
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(row, parse_float=str, parse_int=str), list):
            return fields
    lines = csv.reader(row.splitlines(keepends=True), skipinitialspace=True)
    return row if segments else [cell for line in lines for cell in line]


def _explain(model: Model, row: Any, links: list[WeightName], top: int) -> Explanation:
    engine, raw = model.engine, isinstance(row, str)
    labelled = model.label([row], top_k=2)[0]
    texts = [] if raw else [field["text"] or "" for field in labelled["fields"]]
    batch = Batch(np.array([0, len(texts)]), Strings.of(texts), Strings.of([row]) if raw else None)
    prediction = predict(engine, batch, raw=raw)
    if not 0 < (count := len(prediction.fields.labels)) <= MAX_FIELDS:
        raise InputError(f"A row to explain needs 1 to {MAX_FIELDS} fields with text, not {count}.")
    places = output_fields(batch, prediction, prediction.fields, engine.states).output_index
    fields = []
    for place, found in zip(places.tolist(), contrast(engine, prediction), strict=True):
        if place >= 0:
            shown = (labelled["fields"][place][k] for k in ("text", "label", "confidence", "spans"))
            text, label, confidence, spans = shown
            rival = engine.states.field_labels[found.rival] if found else None
            shares, reasons = _account(engine.layout, links, found) if found else ({}, [])
            gap = found.gap if found else None
            fields.append(
                FieldExplanation(text, label, confidence, spans, rival, gap, shares, reasons[:top])
            )
    return Explanation(labelled["confidence"], fields, [*labelled["alternatives"], None][1])


def _account(
    layout: WeightLayout, links: list[WeightName], found: Contrast
) -> tuple[dict[str, float], list[Weighted]]:
    """The gap by kind of weight, and by feature or link with the largest first."""
    count = int(np.count_nonzero(found.weights < layout.feature_weights))
    names = [("features", name[0]) for name in layout.feature_names(found.weights[:count])]
    for part, *labels in (links[i] for i in found.weights[count:] - layout.feature_weights):
        names.append((_LINKS[part][0], _LINKS[part][1].format(*labels)))
    shares = dict.fromkeys(["features", "token_labels", "field_order"], 0.0)
    by_name: dict[str, float] = defaultdict(float)
    for (share, name), contribution in zip(names, found.contributions.tolist(), strict=True):
        shares[share] += contribution
        by_name[name] += contribution
    shares["token_entropy"] = found.gap - sum(shares.values())
    reasons = [Weighted(*item) for item in by_name.items()]
    return shares, sorted(reasons, key=lambda reason: -abs(reason.weight))
