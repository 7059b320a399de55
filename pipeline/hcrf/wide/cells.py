"""Finding the text of each cell of the wide table among a batch's labelled fields."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import from_numpy, offsets, strings, to_numpy
from hcrf.data.tables import as_strings, number
from hcrf.inference.nested import to_arrow
from hcrf.schemas.patterns import find_parts
from hcrf.values.reader import PART_END, PART_START
from hcrf_core.base.arrays import Ints, owners, renumbering
from hcrf_core.base.strings import Strings

_SEPARATORS = ",;:| \t\r\n\xa0"
# A final full stop is a separator, unless it ends an initial or an abbreviation such as `St.`.
_FULL_STOP = r"((?:^|[^.\pL])\pL{4,}|[^\pL.]|(?:^|\s)\p{Ll}{3})\.$"
_ENCLOSED = (  # Brackets or quotes around the whole text, or half a pair of brackets at one end.
    r"""^(?:\(([^()]*)\)|\[([^\[\]]*)\]|["“`]+([^"“”]*?)[,.]?(?:["”]|''))$"""
    r"|^\(([^()]*)$|^([^()]*)\)$"
)


class PartBounds(NamedTuple):
    """A part lies in field `fields[i]` from `starts[i]` to `ends[i]`, in characters."""

    fields: Ints
    starts: Ints
    ends: Ints


class LabelledFields:
    """The `fields` of some rows of output, end to end."""

    def __init__(self, fields: pa.ListArray) -> None:
        self._items, self.count = fields.flatten(), len(fields)
        bounds = to_numpy(fields.offsets).astype(np.int64)
        self.rows, self.texts = owners(bounds - bounds[0]), self._items.field("text")
        self.positions = np.arange(len(self.rows)) - (bounds - bounds[0])[self.rows]
        self.names, self.name_of = number(self._items.field("name"))
        self._labels, self._label_of = number(self._items.field("label"))
        self.filled = to_numpy(self._items.field("confidence").is_valid())
        self.filled = self.filled | (
            to_numpy(pc.binary_length(pc.utf8_trim_whitespace(self.texts))) > 0
        )

    def of_label(self, label: str, many: bool) -> Ints:
        """Return the fields with a label: all if it has `many`, or else each row's surest."""
        at = np.flatnonzero(
            self._label_of == (self._labels.index(label) if label in self._labels else -2)
        )
        if many or np.all(np.diff(self.rows[at]) > 0):
            return at
        at = at[np.lexsort((-to_numpy(self._items.field("confidence"))[at], self.rows[at]))]
        return at[np.diff(self.rows[at], prepend=-1) > 0]

    @cached_property
    def _tokens(self) -> tuple[list[str], Ints, PartBounds]:
        """The runs of tokens that share a label, with those labels."""
        spans = self._items.field("spans")
        tokens, fields = spans.flatten(), owners(offsets(to_numpy(pc.list_value_length(spans))))
        names, labels = number(tokens.field("label"))
        firsts = np.flatnonzero(
            (np.diff(fields, prepend=-1) != 0) | (np.diff(labels, prepend=-2) != 0)
        )
        lasts = np.append(firsts[1:], len(labels))[: len(firsts)] - 1
        starts, ends = to_numpy(tokens.field("start"))[firsts], to_numpy(tokens.field("end"))[lasts]
        return names, labels[firsts], PartBounds(fields[firsts], starts, ends)

    def parts(
        self, fields: Ints, names: Sequence[str], patterns: Sequence[str]
    ) -> list[PartBounds]:
        """Find each part in some fields: by the patterns if they match, or else by token labels."""
        bounds = np.full((len(names), 2, len(self.texts)), -1, np.int32)
        token_names, labels, runs = self._tokens
        parts = renumbering(token_names, names)[labels]
        at = np.flatnonzero(parts >= 0)[::-1]  # A part's first run is written last.
        bounds[parts[at], 0, runs.fields[at]] = runs.starts[at]
        bounds[parts[at], 1, runs.fields[at]] = runs.ends[at]
        if compiled := [re.compile(pattern) for pattern in patterns]:
            distinct, which = number(self.texts.take(from_numpy(fields)))
            matched = np.full((len(names), 2, len(distinct)), -1, np.int32)
            for i, text in enumerate(distinct):
                for start, end, name in find_parts(compiled, text):
                    matched[names.index(name), :, i] = start, end
            bounds[:, :, fields] = np.where(
                matched[:, :, which] < 0, bounds[:, :, fields], matched[:, :, which]
            )
        present = (fields[own[0, fields] >= 0] for own in bounds)
        return [PartBounds(at, *own[:, at]) for own, at in zip(bounds, present, strict=True)]

    def cut(self, part: PartBounds, in_context: bool) -> pa.StringArray:
        """Return a part's texts. In context they are marked, and other numbers are "#"."""
        texts = as_strings(self.texts.take(from_numpy(part.fields)))
        bytes_at = np.append(np.flatnonzero(texts.data & 0xC0 != 0x80), len(texts.data))
        first = bytes_at.searchsorted(texts.offsets[:-1])
        cuts = [
            texts.offsets[:-1],
            bytes_at[first + part.starts],
            bytes_at[first + part.ends],
            texts.offsets[1:],
        ]
        before, own, after = (
            to_arrow(Strings.cut(texts.data, cuts[i], cuts[i + 1])) for i in range(3)
        )
        own = pc.utf8_trim(own, _SEPARATORS)
        if not in_context:
            return own
        before, after = (
            pc.replace_substring_regex(x, r"\d(?:[\d.,/ -]*\d)?", "#") for x in (before, after)
        )
        start, end, nothing = strings([PART_START, PART_END, ""])
        return pc.binary_join_element_wise(before, start, own, end, after, nothing)


def without_separators(texts: pa.StringArray) -> pa.StringArray:
    """Take off the punctuation that stood between the fields of a raw string."""
    for pattern, kept in [(_FULL_STOP, r"\1"), (_ENCLOSED, r"\1\2\3\4\5")]:
        texts = pc.replace_substring_regex(pc.utf8_trim(texts, _SEPARATORS), pattern, kept)
    return pc.utf8_trim(texts, _SEPARATORS)
