"""Grouping texts by shape. A shape is a text in which every digit is 0, such as `$00,000`."""

import html
import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import to_numpy
from hcrf_core.base.arrays import Ints, offsets_of

# This matches a letter of any script, with the vowel signs that `\w` leaves out.
LETTER = r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0eff\u1000-\u109f\u1780-\u17d3])"

_ENTITY = re.compile(rb"&#?\w{2,8};")
_LOOKALIKES = {
    **dict.fromkeys("′’‘´ʼ", "'"),
    **dict.fromkeys("″”“", '"'),
    **dict.fromkeys("º˚", "°"),
    **dict.fromkeys("−", "-"),
    **{"⁄": "/", "٫": ".", "٬": ",", "،": ",", "²": "²", "³": "³"},
}


class Shapes:
    """The distinct shapes of some texts, and the digits that each text has in its shape."""

    def __init__(self, texts: pa.StringArray) -> None:
        offsets, data = _bytes(_normalised(texts))
        is_digit = (data - np.uint8(48)) < 10
        masked = pa.py_buffer(np.where(is_digit, np.uint8(48), data))
        encoded = pc.dictionary_encode(
            pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), masked)
        )
        self.distinct: list[str] = encoded.dictionary.to_pylist()
        self.index: Ints = to_numpy(encoded.indices).astype(np.int64)
        counts = np.array([shape.count("0") for shape in self.distinct], np.int64)
        self._first = offsets_of(counts[self.index])[:-1]
        self._digits = np.append(data[is_digit] - np.uint8(48), np.uint8(0))

    def integers(self, starts: Ints, counts: Ints, rows: Ints | None = None) -> Ints:
        """For each text or each of `rows`, the number made of `counts` of its digits.

        `starts` counts a text's digits, not its characters. A number beyond int64 is negative.
        """
        at = (self._first if rows is None else self._first[rows]) + starts
        total = np.zeros(len(at), np.int64)
        for i in range(int(counts.max(initial=0))):
            total = np.where(i < counts, total * 10 + self._digits.take(at + i, mode="clip"), total)
        return total


def digits_of(match: re.Match[str], group: int | str, shape: str | None = None) -> tuple[int, int]:
    """How many of a shape's digits come before a group, and how many are in it."""
    start, end = match.span(group)
    shape = shape or match.string
    return (shape.count("0", 0, start), shape.count("0", start, end)) if start >= 0 else (0, 0)


def normal(text: str) -> str:
    """Write digits, spaces, dashes, quotes and fractions in their plain ASCII forms."""
    return text if text.isascii() else "".join(map(_normal_character, text))


@cache
def _normal_character(character: str) -> str:
    kind = unicodedata.category(character)
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    if kind == "Nd":
        return str(unicodedata.decimal(character))
    if kind in ("Cf", "Pd"):
        return "" if kind == "Cf" else "-"
    plain = unicodedata.normalize("NFKC", character)
    return " " + plain.replace("⁄", "/") if "⁄" in plain else plain


def _normalised(texts: pa.StringArray) -> pa.StringArray:
    """Decode HTML entities and apply `normal`, with one pass for each that the texts hold."""
    data = _bytes(texts)[1]
    entities = sorted({entity.decode() for entity in _ENTITY.findall(data.tobytes())})
    for odd in [*entities, *set(data[data > 127].tobytes().decode())]:
        if (plain := normal(html.unescape(odd))) != odd:
            texts = pc.replace_substring(texts, odd, plain)
    return texts


def _bytes(texts: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    if not len(texts):
        return np.zeros(1, np.int32), np.zeros(0, np.uint8)
    _, ends, data = texts.buffers()
    offsets = np.frombuffer(ends, np.int32, len(texts) + 1, 4 * texts.offset)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
