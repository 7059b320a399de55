"""The properties that a value can have, such as its label, its shape and its unit.

Their names are stored in manifests, and a later night is compared with them by name.
"""

import re
import zlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import to_numpy
from hcrf.data.shapes import SYMBOLS, shapes
from hcrf.data.tables import number
from hcrf.drift.sample import SampledFields
from hcrf_core.base.arrays import Floats, Ints, owners

ORDER, WORDS = "order", "words"  # These kinds of property have tests of their own.

_WORDS = 12
_DATE = r"(?:^|[^\d./-])(?P<first>[0-3]?\d)[./-](?P<second>[0-3]?\d)[./-]\d\d(?:\d\d)?(?:$|\D)"
_AMOUNT = r"^[^\d-]{0,12}(?P<amount>\d{1,12}(?:[.,]\d+)?)\D{0,12}$"
_SHAPE_LENGTHS = {"looks": 16, "starts": 3}
_TEXT_LENGTHS = (2, 4, 8, 16, 32, 64)
_SYMBOL_NAMES = {"9": "digits", "A": "capitals", "a": "small letters", " ": "spaces"}
_QUANTITY = r"^[-+\x{2212}]?\d[\d.,]*\s*[°º]?\s*(?P<unit>\pL[\pL/]{0,4})$"
# These words follow a number as a unit does, but they change from night to night.
_NO_UNIT = r"^(am|pm|st|nd|rd|th|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*)$"


class Properties(NamedTuple):
    """Field `fields[i]` has the property `names[which[i]]`."""

    kind: str
    names: list[str]
    fields: Ints
    which: Ints


def find_properties(found: SampledFields) -> list[Properties]:
    """Return the properties of each field, with the labels first."""
    every = np.arange(len(found.rows))
    labels = ["has no label", *(f"is {name}" for name in found.label_names)]
    shaped = pc.dictionary_encode(shapes(found.texts))
    return [
        Properties("label", labels, every, found.labels + 1),
        *(_shape_starts(shaped, verb, length) for verb, length in _SHAPE_LENGTHS.items()),
        _units(found.texts),
        _characters(found.texts, shaped),
        _date_orders(found.texts),
        _words(found.texts),
    ]


def _shape_starts(shaped: pa.DictionaryArray, verb: str, length: int) -> Properties:
    starts, which = number(pc.utf8_slice_codeunits(shaped.dictionary, 0, length))
    names = [f"{verb} like {start}" for start in starts]
    return Properties("format", names, np.arange(len(shaped)), which[to_numpy(shaped.indices)])


def _units(texts: pa.StringArray) -> Properties:
    """Find the unit after a number, since `77 F` and `25 C` have the same shape."""
    units, which = number(pc.struct_field(pc.extract_regex(texts, _QUANTITY), "unit"))
    is_unit = np.array([*(not re.match(_NO_UNIT, unit.lower()) for unit in units), False])
    fields = np.flatnonzero(is_unit[which])
    return Properties("format", [f"is in {unit}" for unit in units], fields, which[fields])


def _date_orders(texts: pa.StringArray) -> Properties:
    """Find the dates in which only one of the first two numbers can be the month."""
    first, second = (_numbers(texts, _DATE, name) for name in ("first", "second"))
    fields = np.flatnonzero((first > 12) != (second > 12))
    return Properties(
        ORDER, ["day first", "month first"], fields, (second > 12)[fields].astype(int)
    )


def amounts(texts: pa.StringArray) -> Floats:
    """Return the number in each text that is one number with few words around it, or else NaN."""
    return _numbers(pc.replace_substring_regex(texts, r",(\d{3})\b", r"\1"), _AMOUNT, "amount")


def _numbers(texts: pa.StringArray, pattern: str, group: str) -> Floats:
    found = pc.struct_field(pc.extract_regex(texts, pattern), group)
    numbers = pc.replace_substring(found, ",", ".").cast(pa.float64())
    return np.where(to_numpy(numbers.is_valid()), to_numpy(numbers), np.nan)


def _words(texts: pa.StringArray) -> Properties:
    """Find each text's distinct words. They tell apart columns of text that look alike."""
    words = pc.split_pattern_regex(pc.utf8_lower(texts), r"\PL+", max_splits=_WORDS)
    names, which = number(words.flatten())
    fields = owners(to_numpy(words.offsets))
    pairs = np.unique(
        (fields * len(names) + which)[np.array([len(name) > 1 for name in names], bool)[which]]
    )
    # Only a short hash is kept, so that the manifest does not quote the rows.
    hashes = [f"{zlib.crc32(name.encode()):08x}"[:5] for name in names]
    return Properties(WORDS, hashes, *np.divmod(pairs, max(len(names), 1)))


def _characters(texts: pa.StringArray, shaped: pa.DictionaryArray) -> Properties:
    """Find which kinds of character each text contains, and which lengths it stays within."""
    which, lengths = to_numpy(shaped.indices), to_numpy(pc.utf8_length(texts))
    has = [to_numpy(pc.match_substring(shaped.dictionary, symbol))[which] for symbol in SYMBOLS]
    flags = np.column_stack([*has, *(lengths <= bound for bound in _TEXT_LENGTHS)])
    names = [f"contains {_SYMBOL_NAMES.get(symbol, symbol)}" for symbol in SYMBOLS]
    names += [f"has at most {bound} characters" for bound in _TEXT_LENGTHS]
    return Properties("format", names, *np.divmod(np.flatnonzero(flags), len(names)))
