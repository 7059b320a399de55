"""Static word vectors: a tokeniser, and a vector for each of its word pieces.

A model file holds both, so labelling needs neither the network nor the encoder that made them.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from threading import Lock
from typing import Any

import numpy as np

from hcrf_core.base import archive
from hcrf_core.base.arrays import Bytes, Floats, Ints, offsets_of, select
from hcrf_core.base.hashing import KeyIndex
from hcrf_core.base.jit import kernel
from hcrf_core.base.strings import Strings

SIZE = 128
_PIECES_KEPT = 1 << 21
_WHITENING = 0.25  # Each principal component is divided by its variance to this power.


def open_tokeniser(description: str) -> Any:
    """Make a tokeniser from its JSON description, without padding or truncation."""
    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_str(description)
    tokeniser.padding = tokeniser.truncation = None
    return tokeniser.compile()


def normalised(rows: Floats) -> Floats:
    """Scale each row to length 1, in place. Rows of zeros stay."""
    rows *= 1 / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]
    return rows


@dataclass(frozen=True, eq=False)
class WordVectors:
    origin: str  # The encoder's name and revision.
    tokeniser: Bytes  # Its JSON description, compressed.
    table: Ints  # int8 (pieces, components), with the components of most variance first
    scales: Floats  # float32 (pieces,); a piece's vector is its row times its scale

    @classmethod
    def of(cls, origin: str, tokeniser: str, encoded: Floats) -> "WordVectors":
        """Keep the principal components of an encoder's vectors, at one byte a number."""
        centred = encoded - encoded.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        variances, axes = variances[::-1][:SIZE], axes[:, ::-1][:, :SIZE]
        vectors = np.zeros((len(centred), SIZE))
        vectors[:, : len(variances)] = centred @ (axes / np.maximum(variances, 1e-12) ** _WHITENING)
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
        table = np.rint(vectors / scales[:, None]).astype(np.int8)
        packed = np.frombuffer(zlib.compress(tokeniser.encode()), np.uint8)
        return cls(origin, packed, table, scales.astype(np.float32))

    @cached_property
    def _tokeniser(self) -> Any:
        return open_tokeniser(zlib.decompress(self.tokeniser.tobytes()).decode())

    def __reduce__(self) -> tuple[Any, ...]:
        return WordVectors, (self.origin, self.tokeniser, self.table, self.scales)

    @cached_property
    def _remembered(self) -> "_PieceMemory":
        return _PieceMemory(self._pieces)

    def _pieces(self, texts: Sequence[str]) -> tuple[Ints, Ints]:
        """Return the ids of all the texts' pieces, and their offsets by text."""
        encoded = self._tokeniser.encode_batch(list(texts), add_special_tokens=False)
        ids = [each.ids for each in encoded]
        offsets = offsets_of(np.fromiter(map(len, ids), np.int64, len(ids)))
        return np.fromiter(chain.from_iterable(ids), np.int64, offsets[-1]), offsets

    def embed(self, texts: Sequence[str]) -> Floats:
        """float32 (texts, SIZE): the sum of each text's pieces' vectors, scaled to length 1.

        A text with no pieces gets zeros.
        """
        return self._sums(*self._pieces(texts))

    def embed_words(self, words: Strings) -> Floats:
        """Like `embed`, but faster for distinct words that recur from call to call."""
        return self._sums(*self._remembered.pieces(words))

    def _sums(self, pieces: Ints, offsets: Ints) -> Floats:
        sums = np.zeros((len(offsets) - 1, SIZE), np.float32)
        _add_rows(self.table, self.scales.take(pieces), pieces, offsets, sums)
        return normalised(sums)

    def stored(self) -> tuple[dict[str, Any], archive.Arrays]:
        """Return the facts and arrays that stand for these vectors in a file."""
        arrays = {"tokeniser": self.tokeniser, "pieces": self.table, "piece_scales": self.scales}
        return {"vectors": self.origin}, arrays

    @classmethod
    def restored(cls, facts: dict[str, Any], arrays: archive.Arrays) -> "WordVectors":
        table, scales = arrays["pieces"], arrays["piece_scales"]
        if table.shape != (len(scales), SIZE):
            raise archive.FormatError("is damaged: its word vectors do not fit together")
        return cls(facts["vectors"], arrays["tokeniser"], table, scales)


class _PieceMemory:
    """Keeps the pieces of the words that a tokeniser has cut. When it is full, it starts afresh."""

    def __init__(self, cut: Callable[[Sequence[str]], tuple[Ints, Ints]]) -> None:
        self._cut, self._lock = cut, Lock()
        self._clear()

    def _clear(self) -> None:
        self._index, self._offsets = KeyIndex(), np.zeros(1, np.int64)
        self._pieces = np.zeros(0, np.int32)

    def pieces(self, words: Strings) -> tuple[Ints, Ints]:
        keys = words.keys()
        with self._lock:
            if len(self._pieces) + len(self._offsets) > _PIECES_KEPT:
                self._clear()
            new = np.flatnonzero(self._index.find(keys) < 0)
            new = new[np.unique(keys[new], return_index=True)[1]]
            if len(new):
                pieces, offsets = self._cut(words.take(new).tolist())
                self._offsets = np.append(self._offsets, len(self._pieces) + offsets[1:])
                self._pieces = np.append(self._pieces, pieces.astype(np.int32))
                self._index.add(keys[new])
            at, offsets = select(self._offsets, self._index.find(keys))
            return self._pieces[at].astype(np.int64), offsets


@kernel
def _add_rows(table: Ints, scales: Floats, pieces: Ints, offsets: Ints, sums: Floats) -> None:
    for text in range(len(sums)):
        total = sums[text]
        for i in range(offsets[text], offsets[text + 1]):
            row, scale = table[pieces[i]], scales[i]
            for component in range(len(total)):
                total[component] += scale * np.float32(row[component])
