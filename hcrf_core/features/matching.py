"""Finding gazetteer entries and regular expressions in lexed strings."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Ints, Keys
from hcrf_core.base.hashing import SEED, KeyIndex, mix, slot_of
from hcrf_core.base.jit import kernel
from hcrf_core.base.strings import Strings
from hcrf_core.features import attributes
from hcrf_core.text.lexer import Tokens, lex

MAX_MATCHERS = 48
INSIDE, BEGINS, ENDS, WHOLE = range(4)


class Matches(NamedTuple):
    """Tokens `starts[i]:ends[i]` match every matcher whose bit is set in `bits[i]`."""

    starts: Ints
    ends: Ints
    bits: Ints


class MatcherSet:
    """A feature set's *matchers*: its gazetteers and then its patterns, numbered in that order.

    Gazetteers match whole tokens, ignoring case, accents and spacing. Patterns match the text.
    """

    def __init__(
        self, gazetteers: Mapping[str, Sequence[str]], patterns: Mapping[str, str]
    ) -> None:
        self.names = [*gazetteers, *patterns]
        self._patterns = {
            self.names.index(name): re.compile(pattern) for name, pattern in patterns.items()
        }
        # The hash table acts as a trie. It has a key for every prefix of every entry, and the key
        # of a complete entry has the bits of the gazetteers that list it.
        entries = lex(Strings.of(entry for listed in gazetteers.values() for entry in listed))
        wanted = np.arange(len(attributes.NAMES))[None] == attributes.LOWER_CASE
        keys = attributes.attribute_keys(
            entries.characters, entries.starts, entries.ends, wanted, entries.offsets[[0, -1]]
        )
        prefixes = keys[attributes.LOWER_CASE].copy()
        _chain_keys(entries.offsets, prefixes)
        self._index = KeyIndex(prefixes)
        self._bits = np.zeros(len(self._index.keys), np.int64)
        sizes = np.array([len(listed) for listed in gazetteers.values()], np.int64)
        bits = (1 << np.arange(len(gazetteers))).repeat(sizes)
        filled = entries.offsets[1:] > entries.offsets[:-1]
        complete = self._index.find(prefixes[entries.offsets[1:][filled] - 1])
        np.bitwise_or.at(self._bits, complete, bits[filled])

    def match(self, tokens: Tokens, lower: Keys) -> Matches:
        """`lower` is the key of each token's `lower` attribute."""
        found, size = np.empty((3, 0), np.int64), len(lower)
        while size > found.shape[1]:
            found = np.empty((3, size), np.int64)
            size = _match(
                self._index.table, self._index.keys, self._bits, tokens.offsets, lower, found
            )
        found = found[:, :size]
        if self._patterns:
            found = np.concatenate([found, self._match_patterns(tokens)], axis=1)
        return Matches(*found)

    def _match_patterns(self, tokens: Tokens) -> Ints:
        texts = list(zip(tokens.characters.offsets.tolist(), tokens.strings.tolist(), strict=False))
        found = [
            (base + match.start(), base + match.end(), 1 << matcher)
            for matcher, pattern in self._patterns.items()
            for base, text in texts
            for match in pattern.finditer(text)
        ]
        starts, ends, bits = np.array(found, np.int64).reshape(-1, 3).T
        # A match covers the tokens that lie wholly inside it.
        first, stop = tokens.starts.searchsorted(starts), tokens.ends.searchsorted(ends, "right")
        return np.stack([first, stop, bits])[:, first < stop]


def fill_match_positions(matches: Matches, out: Ints) -> None:
    """Write each token's position in a match into `out`, which is int16 (matchers, tokens).

    The position is `INSIDE`, `BEGINS`, `ENDS` or `WHOLE`, or -1 outside any match.
    """
    out[:] = -1
    _fill(*matches, out)


@kernel
def _fill(starts: Ints, ends: Ints, bits: Ints, out: Ints) -> None:
    for i in range(len(starts)):
        for matcher in range(len(out)):
            if bits[i] >> matcher & 1:
                for t in range(starts[i], ends[i]):
                    position = BEGINS * int(t == starts[i]) | ENDS * int(t == ends[i] - 1)
                    out[matcher, t] = max(out[matcher, t], 0) | position


@kernel
def _chain_keys(offsets: Ints, keys: Keys) -> None:
    """Replace each token's key with the hash of its entry's tokens up to and including it."""
    for i in range(len(offsets) - 1):
        key = SEED
        for t in range(offsets[i], offsets[i + 1]):
            key = keys[t] = mix(key, keys[t])


@kernel
def _match(table: Ints, known: Keys, bits: Ints, offsets: Ints, lower: Keys, out: Ints) -> int:
    """Returns the number of matches, which may be more than `out` has room for."""
    count = 0
    for i in range(len(offsets) - 1):
        for start in range(offsets[i], offsets[i + 1]):
            key = SEED
            for t in range(start, offsets[i + 1]):
                key = mix(key, lower[t])
                entry = table[slot_of(table, known, key)]
                if entry < 0:
                    break
                if bits[entry] and count < out.shape[1]:
                    out[0, count], out[1, count], out[2, count] = start, t + 1, bits[entry]
                count += int(bits[entry] != 0)
    return count
