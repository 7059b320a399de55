"""A model's largest weights, under names that people can read."""

from dataclasses import dataclass

import numpy as np

from hcrf_core.crf.layout import WeightName
from hcrf_core.model import CoreModel

# For each kind of link weight: the share of an explanation that it counts towards, and its wording.
LINKS = {
    "pair": ("token_labels", "{1} inside {0}"),
    "token_start": ("token_labels", "{0} starts a field"),
    "token_end": ("token_labels", "{0} ends a field"),
    "token_step": ("token_labels", "token {0} then {1}"),
    "field_start": ("field_order", "{0} starts the row"),
    "field_end": ("field_order", "{0} ends the row"),
    "field_step": ("field_order", "{0} then {1}"),
    "segment": ("features", "whole field ({0}) as {1}"),
    "vector": ("features", "the {0}'s word vector"),
}


@dataclass(frozen=True)
class NamedWeight:
    name: str
    weight: float


def strongest_features(engine: CoreModel, top: int) -> dict[str, dict[str, list[NamedWeight]]]:
    layout, weights = engine.layout, engine.weights
    found: dict[str, dict[str, list[NamedWeight]]] = {}
    for column, (role, label) in enumerate(layout.design.tags):
        own = np.flatnonzero(layout.vocabulary.tags == column)
        best = own[np.argsort(-weights[own], kind="stable")[:top]]
        best = best[weights[best] > 0]
        found.setdefault(role, {})[label] = [
            NamedWeight(name[0], float(weights[i]))
            for i, name in zip(best, layout.feature_names(best), strict=True)
        ]
    return found


def strongest_links(
    engine: CoreModel, links: list[WeightName], kind: str, top: int
) -> list[NamedWeight]:
    weights = engine.weights[engine.layout.feature_weights :].tolist()
    found = [
        NamedWeight(LINKS[part][1].format(*labels), weight)
        for (part, *labels), weight in zip(links, weights, strict=True)
        if part.startswith(kind) and weight > 0
    ]
    return sorted(found, key=lambda link: -link.weight)[:top]
