"""Grouping the like columns of unlabelled sources, from which a schema can be drafted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, offsets_of, sigmoid
from hcrf_core.crf.decoding import LexedRows
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.sources.coefficients import PAIR_SIGNS, default_coefficients
from hcrf_core.sources.description import column_name, describe_columns, describe_names, unit_rows
from hcrf_core.sources.kinds import common_kinds, kind_shares
from hcrf_core.sources.layouts import RowFields, find_layout
from hcrf_core.text.batch import Batch

_JOINED = 0.3  # Two groups are joined if their columns are on average this likely to be alike.


class UnlabelledColumns(NamedTuple):
    """The columns of one source."""

    names: list[str]  # "" for a column without one.
    values: list[list[str]]
    rivals: Bools

    @classmethod
    def of(cls, sample: Batch) -> "UnlabelledColumns":
        lexed = LexedRows(sample)
        if found := len(lexed.sequence_of) and find_layout(RowFields.of(lexed)):
            return cls(found.layout.names, found.values(lexed), found.rivals())
        return cls([], [], np.zeros((0, 0), bool))


def pair_signs(sources: Sequence[UnlabelledColumns], vectors: WordVectors | None) -> Floats:
    """float32 (PAIR_SIGNS, columns, columns): what says whether two columns mean the same."""
    values = [some for source in sources for some in source.values]
    names = [*map(column_name, (name for source in sources for name in source.names), values)]
    described, named = describe_columns(values, vectors), np.array([*map(bool, names)])
    by_name = describe_names(names, vectors)
    by_kind = unit_rows(kind_shares(common_kinds(vectors).of_columns(described)))
    alike, rivals = described @ described.T, np.zeros((len(names), len(names)), bool)
    starts = offsets_of(np.array([len(source.names) for source in sources]))
    behind = np.zeros_like(alike)  # How much less alike than the likest column of that source.
    for source, low, high in zip(sources, starts, starts[1:], strict=False):
        rivals[low:high, low:high] = source.rivals
        behind[:, low:high] = alike[:, low:high].max(axis=1, keepdims=True, initial=0)
    behind -= alike
    signs = {
        "constant": np.ones_like(alike),
        "values": alike,
        "behind": (behind + behind.T) * ~rivals,
        "kinds": by_kind @ by_kind.T,
        "named": np.outer(named, named),
        "names": by_name @ by_name.T,
        "rivals": rivals,
        "named_rivals": rivals * np.outer(named, named),
    }
    return np.stack([signs[name] for name in PAIR_SIGNS], dtype=np.float32)


def group_columns(sources: Sequence[UnlabelledColumns], vectors: WordVectors | None) -> Ints:
    """Return a group's number for each column of each source in turn, by average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage

    weights = default_coefficients("vectors" if vectors else "no_vectors").pairs
    same = sigmoid(np.tensordot(weights, pair_signs(sources, vectors), 1))
    if len(same) < 2:
        return np.zeros(len(same), np.int64)
    tree = linkage(1 - same[np.triu_indices(len(same), 1)], "average")
    return fcluster(tree, 1 - _JOINED, "distance").astype(np.int64)
