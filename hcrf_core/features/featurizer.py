"""From strings to the keys and names of their tokens' features, with no Python object per token."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bytes, Ints, Keys
from hcrf_core.base.hashing import ABSENT, distinct, mix, text_key
from hcrf_core.base.jit import helper, kernel
from hcrf_core.base.strings import Strings
from hcrf_core.features import attributes, places
from hcrf_core.features.matching import MatcherSet, Matches, fill_match_positions
from hcrf_core.features.templates import MAX_TERMS, PLACE, TOKEN, VALUE, WORD, FeatureSet
from hcrf_core.text.characters import Characters, put_utf8
from hcrf_core.text.lexer import Tokens

SEPARATOR = "\x1f"  # Between the values in a feature's name. The lexer reads it as a space.
_EDGE = np.uint64(1)  # The value of a term that looks past the string's end.


class Pieces(NamedTuple):
    """The pieces of text that templates read: every token, then every word, then every string.

    Pieces with the same text share a *type*, and attributes are computed once for each type.
    """

    piece_at: Ints  # (3, tokens): the token itself, its word, its string
    owner: Ints  # (pieces,): equal among the tokens of one string, and among its words
    type_of: Ints  # (pieces,)
    keys: Keys  # (attributes, types)
    places: Ints  # int16 (place names, tokens): the values of `FeatureSet.place_names`


@dataclass(frozen=True)
class Analysis:
    """Lexed strings, with everything that templates read from them.

    The types of tokens are numbered before those of words and whole strings.
    """

    tokens: Tokens
    pieces: Pieces
    starts: Ints  # of each type, in `tokens.characters`
    ends: Ints
    examples: Ints  # the first token of each token type
    matches: Matches

    @property
    def token_types(self) -> Ints:
        return self.pieces.type_of[: len(self.tokens.starts)]


class Featurizer:
    """Computes the features of a feature set.

    `own` lists the templates that read only the token's own text, which can be scored once for each
    token type. `context` lists the other templates, and `all` lists both.
    """

    def __init__(self, features: FeatureSet) -> None:
        self.features = features
        self._terms = features.terms()
        self._seeds = np.array([text_key(template) for template in features.templates])
        self._matchers = MatcherSet(features.gazetteers, features.patterns)
        self._tests = [
            [(attribute, text_key(value)) for attribute, value in features.tests(name)]
            for name in features.any_of
        ]
        units, names, offsets = self._terms.transpose(2, 0, 1)
        own = ((units < 0) | ((units == TOKEN) & (offsets == 0))).all(axis=1)
        self.own, self.context = np.flatnonzero(own), np.flatnonzero(~own)
        self.all = np.arange(len(own))
        # Many terms read the same piece, so each distinct (unit, offset) is located only once.
        reads = np.stack([np.maximum(units, 0), offsets * (units >= 0)], axis=2).reshape(-1, 2)
        self._reads, read_of = np.unique(reads, axis=0, return_inverse=True)
        self._read_of = read_of.reshape(units.shape)
        self._wanted = np.zeros((3, len(attributes.NAMES)), bool)
        for unit in (TOKEN, WORD, VALUE):
            self._wanted[unit, names[units == unit]] = True
        tested = [attribute for tests in self._tests for attribute, _ in tests]
        self._wanted[TOKEN, [attributes.LOWER_CASE, *tested]] = True
        # Equal pieces share the type that came first, so tokens also need the attributes wanted of
        # words and strings, and words need those wanted of strings.
        self._wanted = np.logical_or.accumulate(self._wanted[::-1])[::-1].copy()
        self._place_count = len(features.place_names)

    def analyse(self, tokens: Tokens) -> Analysis:
        strings, size = tokens.strings, len(tokens.starts)
        piece_at = np.empty((3, size), np.int64)
        table = np.empty((3, 2 * size + len(strings)), np.int64)
        count = _list_pieces(tokens.offsets, tokens.starts, tokens.ends, piece_at, table)
        starts, ends, owner = table[:, :count]
        type_of, firsts = distinct(tokens.characters.codes, starts, ends)
        starts, ends = starts[firsts], ends[firsts]
        units = firsts.searchsorted((0, size, count - len(strings), count))
        keys = attributes.attribute_keys(tokens.characters, starts, ends, self._wanted, units)

        found = np.empty((self._place_count, size), np.int16)
        places.fill_places(tokens, found)
        matches = self._matchers.match(tokens, keys[attributes.LOWER_CASE][type_of[:size]])
        fill_match_positions(matches, found[len(places.NAMES) :][: len(self._matchers.names)])
        # The any-ofs fill the last rows, with 0 where a token passes a test and -1 elsewhere.
        for row, tests in zip(found[::-1], self._tests[::-1], strict=False):
            passes = np.any(
                [keys[attribute, : units[1]] == key for attribute, key in tests], axis=0
            )
            row[:] = passes[type_of[:size]] - 1
        pieces = Pieces(piece_at, owner, type_of, keys, found)
        return Analysis(tokens, pieces, starts, ends, firsts[: units[1]], matches)

    def keys(self, analysis: Analysis, templates: Ints, tokens: Ints) -> Keys:
        """Return the (templates, tokens) feature hashes, with `ABSENT` where there is none."""
        keys = np.empty((len(templates), len(tokens)), np.uint64)
        read = np.empty((len(self._reads), len(tokens)), np.int32)
        _locate(self._reads, analysis.pieces, tokens, read)
        _keys(self._terms, self._read_of, self._seeds, analysis.pieces, templates, read, keys)
        return keys

    def values(self, analysis: Analysis, templates: Ints, tokens: Ints) -> Strings:
        """What `templates[i]` reads at `tokens[i]`, as text."""
        offsets = np.zeros(len(tokens) + 1, np.int64)
        buffer, data = np.empty(attributes.LONGEST, np.int32), np.empty(0, np.uint8)
        text = analysis.tokens.characters, analysis.starts, analysis.ends
        while True:
            _values(self._terms, analysis.pieces, *text, templates, tokens, buffer, offsets, data)
            if offsets[-1] + 4 <= len(data):
                return Strings(offsets, data[: offsets[-1]])
            data = np.empty(offsets[-1] + 4, np.uint8)


@kernel
def _list_pieces(offsets: Ints, starts: Ints, ends: Ints, piece_at: Ints, table: Ints) -> int:
    """Fill `table`, (start, end, owner) by piece, and return the number of pieces."""
    count = len(starts)
    for i in range(len(offsets) - 1):
        for t in range(offsets[i], offsets[i + 1]):
            table[0, t], table[1, t], table[2, t] = starts[t], ends[t], 3 * i + TOKEN
            if t == offsets[i] or ends[t - 1] < starts[t]:
                table[0, count], table[2, count] = starts[t], 3 * i + WORD
                count += 1
            table[1, count - 1] = ends[t]
            piece_at[TOKEN, t], piece_at[WORD, t] = t, count - 1
    for i in range(len(offsets) - 1):
        table[0, count], table[1, count], table[2, count] = 0, 0, 3 * i + VALUE
        for t in range(offsets[i], offsets[i + 1]):
            table[0, count], table[1, count] = starts[offsets[i]], ends[t]
            piece_at[VALUE, t] = count
        count += 1
    return count


@helper
def _piece(pieces: Pieces, unit: int, offset: int, token: int) -> int:
    """The piece that a term reads, or -1 past the string's end."""
    here = pieces.piece_at[TOKEN if unit == PLACE else unit, token]
    there = here + offset
    inside = 0 <= there < len(pieces.owner) and pieces.owner[there] == pieces.owner[here]
    return there if inside else -1


@kernel
def _locate(reads: Ints, pieces: Pieces, tokens: Ints, out: Ints) -> None:
    """Find the type that each (unit, offset) reads at each token; for a place, the piece itself."""
    for r in range(len(reads)):
        unit, offset, found = reads[r, 0], reads[r, 1], out[r]
        for i in range(len(tokens)):
            piece = _piece(pieces, unit, offset, tokens[i])
            found[i] = piece if unit == PLACE or piece < 0 else pieces.type_of[np.uint64(piece)]


@helper
def _extended(key: np.uint64, value: np.uint64, read: int) -> np.uint64:
    value = _EDGE if read < 0 else value
    mixed = mix(key, value)
    return ABSENT if (value == ABSENT) | (key == ABSENT) else mixed


@kernel
def _keys(
    terms: Ints, read_of: Ints, seeds: Keys, pieces: Pieces, templates: Ints, read: Ints, out: Keys
) -> None:
    for j in range(len(templates)):
        template, keys = templates[j], out[j]
        for i in range(len(keys)):
            keys[i] = seeds[template]
        for term in range(MAX_TERMS):
            unit, name = terms[template, term, 0], terms[template, term, 1]
            at = read[read_of[template, term]]
            if unit == PLACE:
                places = pieces.places[name]
                for i in range(len(keys)):
                    place = np.int64(places[np.uint64(max(at[i], 0))])
                    keys[i] = _extended(keys[i], np.uint64(2 * (place + 1)), at[i])
            elif unit >= 0:
                values = pieces.keys[name]
                for i in range(len(keys)):
                    keys[i] = _extended(keys[i], values[np.uint64(max(at[i], 0))], at[i])


@kernel
def _values(
    terms: Ints,
    pieces: Pieces,
    characters: Characters,
    starts: Ints,
    ends: Ints,
    templates: Ints,
    tokens: Ints,
    buffer: Ints,
    offsets: Ints,
    out: Bytes,
) -> None:
    """Fill `offsets`, and `out` too if it has room."""
    at = 0
    for i in range(len(tokens)):
        for j in range(MAX_TERMS):
            term = terms[templates[i], j]
            unit, name, offset = term[0], term[1], term[2]
            if unit < 0:
                break
            piece, size = _piece(pieces, unit, offset, tokens[i]), 0
            if piece >= 0 and unit == PLACE:
                size = attributes.write_integer(int(pieces.places[name, piece]), buffer, 0)
            elif piece >= 0:
                piece_type = pieces.type_of[piece]
                size = attributes.write(
                    name, characters, starts[piece_type], ends[piece_type], buffer
                )
            for k in range(-1 if j else 0, size):
                code = 0x1F if k < 0 else 0x20 if buffer[k] == 0x1F else int(buffer[k])
                at = put_utf8(code, out, at) if at + 4 <= len(out) else at + 4
        offsets[i + 1] = at
