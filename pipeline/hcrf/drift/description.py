"""A small description of each source: how often each position and each label shows each trait."""

import re
import string
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.data.tables import column, number
from hcrf.drift.sample import MAX_POSITIONS, SampledFields, cells, examples, groups
from hcrf_core.base.arrays import Ints

NO_SOURCE = ""
POSITION = "position"
RARE = 0.05  # A trait with a smaller share is left out.

_FORMAT_LENGTH = 16
_START_LENGTH = 3
_QUANTITY = r"^[-+\x{2212}]?\d[\d.,]*\s*[°º]?\s*(?P<unit>\pL[\pL/]{0,4})$"
# These follow a number too, but change from night to night.
_NO_UNIT = r"^(am|pm|st|nd|rd|th|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*)$"
_SHORT = (2, 4, 8, 16, 32, 64)
_SYMBOLS = {  # What a byte is in a format. Any byte beyond ASCII is a `~`.
    "9": string.digits,
    "A": string.ascii_uppercase,
    "a": string.ascii_lowercase,
    " ": string.whitespace,
    **{mark: mark for mark in string.punctuation},
}
_BEYOND = "~"
_NAMES = {"9": "digits", "A": "capitals", "a": "small letters", " ": "spaces"}

Traits = tuple[str, list[str], Ints, Ints]  # A kind of trait, its names, and (cell, name) pairs.


def describe(sample: pa.Table, counts: Iterable[Mapping[str, int]]) -> dict[str, Any]:
    """By source: `rows`, `sampled`, and `places`, which are its positions and its labels.

    A place has `filled`, the sampled rows with a field there, `examples`, and by kind of trait
    the count of those rows that have each.
    """
    totals: Counter[str] = Counter()
    for count in counts:
        totals.update(count)
    sources: dict[str, Any] = {name: {"rows": rows} for name, rows in sorted(totals.items())}
    if not len(sample):
        return sources
    names, owners = number(column(sample, "source"))
    names, owners = [NO_SOURCE, *names], owners + 1
    for owner, rows in groups(owners):
        sources.setdefault(names[owner], {}).update(sampled=len(rows), places={})
    found = cells(sample)
    kinds = _traits(found)
    places = [f"{POSITION} {i + 1}" for i in range(MAX_POSITIONS)]
    places += [f"label {name}" for name in found.names]
    # A row counts once under a label, so that rows are the independent draws.
    first = np.unique(found.rows * len(places) + found.labels + 1, return_index=True)[1]
    by_label = np.full(len(found.rows), -1)
    by_label[first] = np.where(found.labels[first] >= 0, found.labels[first] + MAX_POSITIONS, -1)
    for place_of, traits in [(found.positions, kinds), (by_label, kinds[1:])]:
        keys = np.where(place_of >= 0, owners[found.rows] * len(places) + place_of, -1)
        for key, described in _count(keys, found, traits).items():
            owner, place = divmod(key, len(places))
            sources[names[owner]]["places"][places[place]] = described
    return sources


def _count(keys: Ints, found: SampledFields, kinds: list[Traits]) -> dict[int, dict[str, Any]]:
    result: dict[int, dict[str, Any]] = {
        key: {"filled": len(at), "examples": examples(found.texts, at)}
        for key, at in groups(keys)
        if key >= 0
    }
    distinct, group, filled = np.unique(keys, return_inverse=True, return_counts=True)
    for kind, names, at, traits in kinds:
        pairs, counts = np.unique(group[at] * len(names) + traits, return_counts=True)
        owners, traits = np.divmod(pairs, max(len(names), 1))
        common = (counts >= RARE * filled[owners]) & (distinct[owners] >= 0)
        columns = (distinct[owners], traits, counts)
        for key, trait, count in zip(*(c[common].tolist() for c in columns), strict=True):
            result[key].setdefault(kind, {})[names[trait]] = count
    return result


def _traits(found: SampledFields) -> list[Traits]:
    """The labels come first."""
    every = np.arange(len(found.rows))
    formats = _formats(found.texts)
    format_of, lengths = to_numpy(formats.indices), to_numpy(pc.utf8_length(found.texts))
    has = [to_numpy(pc.match_substring(formats.dictionary, s))[format_of] for s in _SYMBOLS]
    flags = np.column_stack([*has, *(lengths <= bound for bound in _SHORT)])
    flagged = [f"contains {_NAMES.get(symbol, symbol)}" for symbol in _SYMBOLS]
    flagged += [f"has at most {bound} characters" for bound in _SHORT]

    def beginnings(verb: str, length: int) -> Traits:
        names, numbers = number(pc.utf8_slice_codeunits(formats.dictionary, 0, length))
        return "format", [f"{verb} like {name}" for name in names], every, numbers[format_of]

    doubted = np.flatnonzero(found.confidences < 0.5)
    return [
        ("label", ["has no label", *(f"is {n}" for n in found.names)], every, found.labels + 1),
        beginnings("looks", _FORMAT_LENGTH),
        beginnings("starts", _START_LENGTH),
        _units(found.texts),
        ("format", flagged, *np.divmod(np.flatnonzero(flags), len(flagged))),
        ("confidence", ["has confidence below 0.5"], doubted, np.zeros_like(doubted)),
    ]


def _units(texts: pa.StringArray) -> Traits:
    """`77 F` and `25 C` have one format."""
    units = pc.struct_field(pc.extract_regex(texts, _QUANTITY), "unit")
    names, numbers = number(units)
    is_unit = np.array([*(not re.match(_NO_UNIT, name.lower()) for name in names), False])
    at = np.flatnonzero(is_unit[numbers])
    return "format", [f"is in {name}" for name in names], at, numbers[at]


def _formats(texts: pa.StringArray) -> pa.DictionaryArray:
    """`May 24, 2005` is `Aa 9, 9`. No text may be empty."""
    table = np.full(256, ord(_BEYOND), np.uint8)
    for symbol, members in _SYMBOLS.items():
        table[list(members.encode())] = ord(symbol)
    bounds = np.append(0, np.cumsum(to_numpy(pc.binary_length(texts))))
    symbols = table[np.frombuffer(texts.buffers()[2] or b"", np.uint8, bounds[-1])]
    is_new = np.append(True, symbols[1:] != symbols[:-1])[: len(symbols)]
    is_new[bounds[:-1]] = True
    ends = np.append(0, np.cumsum(is_new))[bounds].astype(np.int32)
    buffers = from_numpy(ends).buffers()[1], pa.py_buffer(symbols[is_new])
    return pc.dictionary_encode(pa.StringArray.from_buffers(len(texts), *buffers))
