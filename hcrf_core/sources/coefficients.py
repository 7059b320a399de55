"""The coefficients that weigh the evidence about columns, and their defaults.

`python -m benchmarks.columns` fits the defaults on held-out sources of several corpora, and writes
them to `coefficients.json`. A model keeps a copy, so that later defaults do not change its labels.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats

# What is known of a column and a label, in the groups that `inspect` shows.
GROUPS = {
    "CRF": ("crf_score", "crf_share", "crf_order", "likeness"),
    "values": (
        "regression",
        "nearest_characters",
        "nearest_shape",
        "nearest_numbers",
        "nearest_lengths",
        "nearest_words",
        "kind_by_examples",
    ),
    "table": ("regression_in_table",),
    "precedent": ("same_source", "like_corrected"),
    "name": (
        "name_is_label",
        "name_seen",
        "name_contains",
        "name_words",
        "name_near",
        "name_regression",
        "name_unmatched",
    ),
    "meaning": ("kind_by_words", "label_words"),
    "prior": ("constant", "presence"),
}
FEATURES = tuple(feature for group in GROUPS.values() for feature in group)

# A feature's weight is the sum of four parts: one for every label, one that is divided by the root
# of the label's number of training columns, one for a label that has only a schema's examples, and
# one for a label that has no examples at all.
REGIMES = ("any", "few_columns", "examples_only", "words_only")

# What decides whether a field takes its column's label. The first are the same down a column.
COLUMN_SIGNS = (
    "constant",
    "named",
    "stable",
    "column_stable",
    "aligned",
    "few_rows",
    "few_short",
    "shuffled",
    "aligned_stable",
    "precedent",
)
FIELD_SIGNS = (
    "like_column",
    "row_like_columns",
    "misplaced",
    "row_misplaced",
    "foreign",
    "foreign_sure",
)
SIGNS = COLUMN_SIGNS + FIELD_SIGNS

# What says whether two unlabelled columns mean the same.
PAIR_SIGNS = ("constant", "values", "behind", "kinds", "named", "names", "rivals", "named_rivals")

Variant = Literal["vectors", "no_vectors", "crf_only"]


class Coefficients(NamedTuple):
    scores: Floats  # (features, regimes)
    gate: Floats  # (signs,)
    pairs: Floats  # (pair signs,)

    @classmethod
    def of(cls, named: Mapping[str, Any]) -> "Coefficients":
        """Read what `named` wrote. A feature that is missing has no weight."""
        scores = [named["scores"].get(name, [0.0] * len(REGIMES)) for name in FEATURES]
        gate = [named["gate"].get(name, 0.0) for name in SIGNS]
        pairs = [named.get("pairs", {}).get(name, 0.0) for name in PAIR_SIGNS]
        return cls(np.array(scores), np.array(gate), np.array(pairs))

    def named(self) -> dict[str, Any]:
        scores, gate, pairs = (part.round(3).tolist() for part in self)
        return {
            "scores": {name: row for name, row in zip(FEATURES, scores, strict=True) if any(row)},
            "gate": dict(zip(SIGNS, gate, strict=True)),
            "pairs": dict(zip(PAIR_SIGNS, pairs, strict=True)),
        }


DEFAULTS_FILE = Path(__file__).with_suffix(".json")


@cache
def default_coefficients(variant: Variant) -> Coefficients:
    """`crf_only` serves the models of release 0.1.0, which have no column model."""
    return Coefficients.of(json.loads(DEFAULTS_FILE.read_text())[variant])
