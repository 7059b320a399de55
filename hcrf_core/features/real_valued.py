"""Real-valued features: the word vectors of the text at and around a token."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.jit import kernel
from hcrf_core.base.strings import Strings
from hcrf_core.features.featurizer import Analysis
from hcrf_core.features.templates import VALUE, WORD
from hcrf_core.features.word_vectors import WordVectors, normalised
from hcrf_core.text.characters import IDEOGRAPH

_LONGEST = 40  # Characters; a longer token is described by its start.


class RealFeatures(NamedTuple):
    """Token `t` has the feature values `values[row_of[t]]`.

    Tokens with the same text share a row, so the weights multiply each row only once.
    """

    values: Floats  # (rows, components)
    row_of: Ints | None  # None if the rows are the token types, and a token reads its own.


def real_features(
    terms: Mapping[str, int], vectors: WordVectors | None, analysis: Analysis, precision: type
) -> list[RealFeatures]:
    """Return a group of features for each term, with that many components of a vector.

    The term `token` is the token's own vector. For `word` and `value` it is the sum over the
    token's word or its whole string, scaled to length 1.
    """
    if not terms:
        return []
    assert vectors is not None
    own, groups, pieces = _embed(vectors, analysis, precision), [], analysis.pieces
    for term, components in terms.items():
        if term == "token":
            groups.append(RealFeatures(np.ascontiguousarray(own[:, :components]), None))
            continue
        piece_of = pieces.piece_at[{"word": WORD, "value": VALUE}[term]]
        used = np.zeros(len(analysis.starts), bool)
        used[pieces.type_of[piece_of]] = True
        row_of = (np.cumsum(used) - 1)[pieces.type_of[piece_of]]
        sums: Floats = np.zeros((np.count_nonzero(used), components), precision)
        _add_up(own, analysis.token_types, piece_of, row_of, np.full(len(sums), -1), sums)
        groups.append(RealFeatures(normalised(sums), row_of))
    return groups


def _embed(vectors: WordVectors, analysis: Analysis, precision: type) -> Floats:
    """Return a vector for each token type. Those of numbers and symbols are zeros."""
    characters, count = analysis.tokens.characters, len(analysis.examples)
    words = np.flatnonzero(characters.classes[analysis.starts[:count]] >= IDEOGRAPH)
    starts = analysis.starts[words]
    ends = np.minimum(analysis.ends[words], starts + _LONGEST)
    texts = Strings.cut(analysis.tokens.strings.data, *characters.bytes_at[[starts, ends]])
    values: Floats = np.zeros((count, vectors.table.shape[1]), precision)
    values[words] = vectors.embed_words(texts)
    return values


@kernel
def _add_up(
    own: Floats, types: Ints, piece_of: Ints, row_of: Ints, firsts: Ints, sums: Floats
) -> None:
    """Add up the vectors of the tokens of each row's first piece."""
    for t in range(len(types)):
        row = row_of[t]
        if firsts[row] < 0 or firsts[row] == piece_of[t]:
            firsts[row] = piece_of[t]
            total, vector = sums[row], own[types[t]]
            for component in range(len(total)):
                total[component] += vector[component]
