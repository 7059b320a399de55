"""How much a value looks like a group of values: a column of one source, or a label in training.

This is naive Bayes over a few *descriptors* of a value: its text, shape, length, first and last
token, and the size of its first number. It knows nothing of the CRF, and holds only hashes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, Keys
from hcrf_core.base.hashing import KeyIndex
from hcrf_core.base.jit import kernel
from hcrf_core.crf.decoding import LexedRows
from hcrf_core.features import attributes
from hcrf_core.text.characters import DIGIT
from hcrf_core.text.lexer import Tokens

_PIECES = (  # The attributes of the whole value, its first token, its last, and its first number.
    ("lower", "outline", "form", "length"),
    ("lower",),
    ("lower",),
    ("magnitude", "leading_digits"),
)
_PIECE, _ATTRIBUTE = np.array(
    [(piece, attributes.NAMES.index(name)) for piece, names in enumerate(_PIECES) for name in names]
).T
_WANTED = np.zeros((len(_PIECES), len(attributes.NAMES)), bool)
_WANTED[_PIECE, _ATTRIBUTE] = True
_GROUPS = np.arange(len(_PIECES) + 1)
DESCRIPTORS = len(_PIECE)
_SALTS = (np.arange(1, DESCRIPTORS + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15))[:, None]
_RARE = np.arange(DESCRIPTORS)[:, None]

_MAX_KEYS = 4096
_SMOOTHING = 2.0  # Each group starts with this many values from the background.


def describe(tokens: Tokens, firsts: Ints, stops: Ints) -> Keys:
    """(descriptors, values): the descriptors' keys for each run of tokens; none may be empty."""
    characters, lasts = tokens.characters, stops - 1
    numbers = np.append(
        np.flatnonzero(characters.classes[tokens.ends - 1] == DIGIT), len(tokens.ends)
    )
    number = np.minimum(numbers[numbers.searchsorted(firsts)], lasts)
    starts = tokens.starts[np.concatenate([firsts, firsts, lasts, number])]
    ends = tokens.ends[np.concatenate([lasts, firsts, lasts, number])]
    keys = attributes.attribute_keys(characters, starts, ends, _WANTED, len(firsts) * _GROUPS)
    return keys.reshape(len(keys), len(_PIECES), len(firsts))[_ATTRIBUTE, _PIECE] ^ _SALTS


def describe_values(split: LexedRows) -> Keys:
    """The descriptors of each distinct value. Those of an empty value are arbitrary and unused."""
    firsts = np.minimum(split.offsets[:-1], split.offsets[-1] - 1)
    stops = np.maximum(split.offsets[1:], firsts + 1)
    return describe(split.tokens, firsts[firsts >= 0], stops[firsts >= 0])


@dataclass(frozen=True)
class Similarity:
    """Log ratios of P(descriptor | group) to P(descriptor), divided by the number of descriptors.

    The first rows of `ratios` are for descriptors too rare to have a row of their own.
    """

    keys: Keys
    ratios: Floats  # (descriptors + keys, groups)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def rows(self, described: Keys) -> Ints:
        """Return the row of `ratios` for each of the (descriptors, values) keys."""
        found = self._index.find(described)
        return np.where(found < 0, _RARE, found + DESCRIPTORS)

    def spread_over(self, keys: Keys) -> Floats:
        """Return `ratios` rearranged for other keys, with zeros for the keys that it lacks."""
        found = self._index.find(keys)
        return np.vstack(
            [self.ratios[:DESCRIPTORS], self.ratios[found + DESCRIPTORS] * (found >= 0)[:, None]]
        )

    def to_all(self, rows: Ints) -> Floats:
        """(values, groups): each value's mean log ratio for each group."""
        sums = np.zeros((rows.shape[1], self.ratios.shape[1]))
        _add_ratios(np.ascontiguousarray(self.ratios), np.ascontiguousarray(rows), sums)
        return sums

    def to_one(self, rows: Ints, groups: Ints, values: Ints | None = None) -> Floats:
        """The mean log ratio of each value, or of each of `values`, for its own group."""
        values, sums = np.arange(len(groups)) if values is None else values, np.empty(len(groups))
        _pick_ratios(np.ascontiguousarray(self.ratios), rows.T.copy(), groups, values, sums)
        return sums


@kernel
def _add_ratios(ratios: Floats, rows: Ints, sums: Floats) -> None:
    for i in range(len(sums)):
        total = sums[i]
        for descriptor in range(DESCRIPTORS):
            own = ratios[rows[descriptor, i]]
            for group in range(len(total)):
                total[group] += own[group]


@kernel
def _pick_ratios(ratios: Floats, rows: Ints, groups: Ints, values: Ints, sums: Floats) -> None:
    for i in range(len(sums)):
        own, group, total = rows[values[i]], groups[i], 0.0
        for descriptor in range(DESCRIPTORS):
            total += ratios[np.uint64(own[descriptor]), group]
        sums[i] = total


class DescriptorCounts:
    """Indexes the descriptors of some values once, to fit `Similarity` to any grouping of them."""

    def __init__(self, described: Keys) -> None:
        keys, counts = np.unique(described, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:_MAX_KEYS]
        self._keys = keys[common[counts[common] > 1]]
        self.rows = Similarity(self._keys, np.empty(0)).rows(described)
        self._size = DESCRIPTORS + len(self._keys)
        self._background = (np.bincount(self.rows.ravel(), minlength=self._size) + 0.5) / (
            described.shape[1] + 1
        )

    def _counts(self, members: Floats) -> Floats:
        rows = self.rows.ravel()
        sums = (np.bincount(rows, np.tile(group, DESCRIPTORS), self._size) for group in members.T)
        return np.stack(list(sums), axis=1)

    def learn(self, members: Floats) -> Similarity:
        """`members`, (values, groups), says how far each value belongs to each group."""
        counts = self._counts(members) / self._background[:, None]
        ratios = (counts + _SMOOTHING) / (members.sum(axis=0) + _SMOOTHING)
        logs = np.log(ratios) / DESCRIPTORS
        return Similarity(self._keys, logs.astype(np.float16).astype(float))  # As they are stored.

    def leave_one_out(self, members: Floats) -> Floats:
        """(values, groups): each value's mean log ratio, had it been left out of the learning."""
        counts, total = self._counts(members), np.ones_like(members)
        for rows in self.rows:
            others = np.maximum(counts[rows] - members, 0.0)
            total *= others / self._background[rows, None] + _SMOOTHING
        return np.log(total) / DESCRIPTORS - np.log(members.sum(axis=0) - members + _SMOOTHING)
