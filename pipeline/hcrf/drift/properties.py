"""The properties that a value can have, such as its label, its shape and its unit.

Their names are stored in manifests, and a later night is compared with them by name.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import to_numpy
from hcrf.data.shapes import SYMBOLS, shapes
from hcrf.data.tables import number
from hcrf.drift.sample import SampledFields
from hcrf_core.base.arrays import Ints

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
    labels = ["has no label", *(f"is {name}" for name in found.names)]
    uncertain = np.flatnonzero(found.confidences < 0.5)
    shaped = pc.dictionary_encode(shapes(found.texts))
    return [
        Properties("label", labels, every, found.labels + 1),
        *(_shape_starts(shaped, verb, length) for verb, length in _SHAPE_LENGTHS.items()),
        _units(found.texts),
        _characters(found.texts, shaped),
        Properties("confidence", ["has confidence below 0.5"], uncertain, np.zeros_like(uncertain)),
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


def _characters(texts: pa.StringArray, shaped: pa.DictionaryArray) -> Properties:
    """Find which kinds of character each text contains, and which lengths it stays within."""
    which, lengths = to_numpy(shaped.indices), to_numpy(pc.utf8_length(texts))
    has = [to_numpy(pc.match_substring(shaped.dictionary, symbol))[which] for symbol in SYMBOLS]
    flags = np.column_stack([*has, *(lengths <= bound for bound in _TEXT_LENGTHS)])
    names = [f"contains {_SYMBOL_NAMES.get(symbol, symbol)}" for symbol in SYMBOLS]
    names += [f"has at most {bound} characters" for bound in _TEXT_LENGTHS]
    return Properties("format", names, *np.divmod(np.flatnonzero(flags), len(names)))
