"""What hcrf knows before any training: some common kinds of value, such as dates and prices.

A column's kinds come from its values, and a label's from its name and description. So a label can
be recognised with no examples, and a date in one format stands for dates in others.
"""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from hcrf_core.base.arrays import Floats, log_softmax, offsets_of, owners
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.sources.description import describe_columns, describe_names

_PENALTY = 0.3
_SHARPNESS = 10.0


@dataclass(frozen=True, eq=False)
class Kinds:
    phrases: list[list[str]]  # For each kind, what people call it.
    weights: Floats  # float16 (description, kinds): a linear ridge regression on its examples

    def of_columns(self, descriptions: Floats) -> Floats:
        """(columns, kinds): about 1 for a column's own kind, and 0 for the others."""
        return descriptions @ self.weights.astype(np.float32)

    def of_names(self, names: Sequence[str], vectors: WordVectors | None) -> Floats:
        """(names, kinds): the similarity of each name to each kind's nearest phrase."""
        phrases = describe_names([phrase for some in self.phrases for phrase in some], vectors)
        starts = offsets_of(np.array([len(some) for some in self.phrases]))[:-1]
        return np.maximum.reduceat(describe_names(names, vectors) @ phrases.T, starts, axis=1)


def kind_shares(scores: Floats) -> Floats:
    """Turn each row of scores for the kinds into shares that add up to 1."""
    return np.exp(log_softmax(_SHARPNESS * scores))


@lru_cache(maxsize=2)
def common_kinds(vectors: WordVectors | None) -> Kinds:
    """Learn the kinds that are listed in `kinds.toml`."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).values()
    examples = [table["examples"].split(" | ") for table in tables]
    inputs = describe_columns([[text] for some in examples for text in some], vectors)
    targets = np.eye(len(examples), dtype=np.float32)[
        owners(offsets_of(np.array([*map(len, examples)])))
    ]
    gram = inputs @ inputs.T + _PENALTY * np.eye(len(inputs), dtype=np.float32)
    weights = inputs.T @ np.linalg.solve(gram, targets)
    return Kinds([table["names"].split(" | ") for table in tables], weights.astype(np.float16))
