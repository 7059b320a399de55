"""A batch of rows as the core takes it, and the location of its fields among the tokens."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Ints, Keys, offsets_of, sizes_of
from hcrf_core.base.hashing import SEED
from hcrf_core.base.jit import kernel
from hcrf_core.base.strings import Strings, mix_strings
from hcrf_core.text.characters import SPACE, Characters, decode
from hcrf_core.text.lexer import Tokens, lex

# This labels the text between a raw string's fields, which is left out of the output.
BETWEEN = "(between fields)"


class RowError(ValueError):
    """A row that cannot be used; `row` counts from 0 within its batch."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


@dataclass(frozen=True)
class Gold:
    """Labels index the lists of names, or are `UNKNOWN`. Spans are sorted and do not overlap."""

    field_names: Sequence[str]
    field_labels: Ints
    span_names: Sequence[str]
    span_offsets: Ints  # by field
    span_starts: Ints
    span_ends: Ints
    span_labels: Ints


class FieldNames(NamedTuple):
    """The names that fields came with: a column's header, or a record's key or path."""

    distinct: list[str]
    of_field: Ints  # For each field, an index into `distinct`, or -1 if it has no name.


@dataclass(frozen=True)
class Batch:
    """Row `r` has fields `rows[r]:rows[r + 1]`. An absent field or raw string is an empty one."""

    rows: Ints
    texts: Strings
    raw: Strings | None = None
    gold: Gold | None = None
    names: FieldNames | None = None  # None if no field has a name.

    def __len__(self) -> int:
        return len(self.rows) - 1

    def copy(self) -> "Batch":
        return copy.deepcopy(self)

    def keys(self) -> Keys:
        """A hash of each row's text."""
        keys = np.full(len(self), SEED)
        mix_strings(self.rows, self.texts.offsets, self.texts.data, keys)
        if self.raw is not None:
            mix_strings(np.arange(len(self) + 1), self.raw.offsets, self.raw.data, keys)
        return keys

    def joined(self) -> Strings:
        """Each row's fields, with a space after each."""
        offsets = self.texts.offsets - self.texts.offsets[0]
        data = np.insert(self.texts.data[self.texts.offsets[0] :][: offsets[-1]], offsets[1:], 32)
        return Strings(offsets[self.rows] + self.rows, data)

    def whole(self) -> Strings:
        """Each row's raw string, or else its fields joined."""
        if self.raw is None:
            return self.joined()
        lacking = sizes_of(self.raw.offsets) == 0
        if not lacking.any():
            return self.raw
        both = Strings.concatenate([self.raw, self.joined()])
        return both.take(np.arange(len(self)) + len(self) * lacking)


@dataclass(frozen=True)
class FieldBounds:
    """The location of each non-empty field of a batch in the lexed text.

    Character offsets here count only the characters that are not white space, so that a field is
    found in a raw string even if the two are spaced differently.
    """

    rows: Ints  # row `r` has the fields `rows[r]:rows[r + 1]`
    origin: Ints  # each field's index in the batch; -1 for text between fields
    string_of: Ints  # the lexed string that holds it
    nonspace_starts: Ints
    nonspace_ends: Ints
    firsts: Ints  # the field's tokens are `firsts[i]:stops[i]`
    stops: Ints
    token_nonspace: Ints  # the offset of each token, then the end of the last


def nonspace_before(characters: Characters) -> Ints:
    """Count the non-space characters before each character, and finally in all."""
    return offsets_of(characters.classes != SPACE)


def locate_fields(batch: Batch, *, segment: bool) -> tuple[Tokens, FieldBounds]:
    """Lex a batch and find the tokens of each field.

    With `segment`, each row is lexed as one string. Otherwise each distinct field value is lexed
    once, and equal fields share their tokens.
    """
    if segment:
        tokens = lex(batch.whole())
        return tokens, _locate_in_rows(batch, tokens)
    values, value_of = batch.texts.distinct()
    tokens = lex(values)
    return tokens, _locate_in_values(batch, tokens, value_of)


def _locate_in_values(batch: Batch, tokens: Tokens, value_of: Ints) -> FieldBounds:
    """`tokens` are those of the distinct field values, and field `i` is value `value_of[i]`."""
    filled = sizes_of(tokens.offsets)[value_of] > 0
    origin = np.flatnonzero(filled)
    values, token_nonspace = value_of[origin], offsets_of(tokens.ends - tokens.starts)
    firsts, stops = tokens.offsets[values], tokens.offsets[values + 1]
    rows = offsets_of(filled)[batch.rows]
    return FieldBounds(
        rows,
        origin,
        values,
        token_nonspace[firsts],
        token_nonspace[stops],
        firsts,
        stops,
        token_nonspace,
    )


def _locate_in_rows(batch: Batch, tokens: Tokens) -> FieldBounds:
    """`tokens` are those of one string a row. A token goes to the field that holds its start."""
    fields, whole = decode(batch.texts), tokens.characters
    field_nonspace, row_nonspace = (
        nonspace_before(fields)[fields.offsets],
        nonspace_before(whole)[whole.offsets],
    )
    found = np.empty((2 * len(batch.texts) + len(batch), 4), np.int64)
    needles, haystack = fields.codes[fields.classes != SPACE], whole.codes[whole.classes != SPACE]
    count = _find_fields(batch.rows, field_nonspace, needles, row_nonspace, haystack, found)
    if count < 0:
        field = -1 - count
        raise RowError(
            int(batch.rows.searchsorted(field, "right")) - 1,
            f"the field {batch.texts[field][:80]!r} is not in `text` after the field before it",
        )
    row, origin, starts, ends = found[:count].T.copy()
    token_nonspace = offsets_of(tokens.ends - tokens.starts)
    firsts, stops = token_nonspace.searchsorted(starts), token_nonspace.searchsorted(ends)
    rows = offsets_of(np.bincount(row, minlength=len(batch)))
    return FieldBounds(rows, origin, row, starts, ends, firsts, stops, token_nonspace)


@kernel
def _find_fields(
    rows: Ints, field_nonspace: Ints, needles: Ints, row_nonspace: Ints, haystack: Ints, out: Ints
) -> int:
    """Search each row's text for its fields, in order.

    Writes (row, field, start, end) to `out` for each field, and with field -1 for each gap between
    fields. Returns the number of entries, or -1 - i if field `i` was not found.
    """
    count = 0
    for row in range(len(rows) - 1):
        at, stop = row_nonspace[row], row_nonspace[row + 1]
        for field in range(rows[row], rows[row + 1] + int(rows[row] < rows[row + 1])):
            start, size = stop, 0
            if field < rows[row + 1]:
                needle = needles[field_nonspace[field] : field_nonspace[field + 1]]
                start, size, matched = at, len(needle), 0
                while matched < size and start + size <= stop:
                    same = haystack[start + matched] == needle[matched]
                    start, matched = (start, matched + 1) if same else (start + 1, 0)
                if matched < size:
                    return -1 - field
            for owner, low, high in ((-1, at, start), (field, start, start + size)):
                if low < high:
                    out[count, 0], out[count, 1], out[count, 2], out[count, 3] = (
                        row,
                        owner,
                        low,
                        high,
                    )
                    count += 1
            at = start + size
    return count
