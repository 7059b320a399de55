"""Decoding UTF-8, and what the lexer and the features need to know of each character."""

import unicodedata
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bytes, Ints
from hcrf_core.base.jit import helper, kernel
from hcrf_core.base.strings import Strings

# Character classes. Letters that join into words come last, so `>= LOWER` tests for them. FLAG is
# half of a flag emoji, COMBINING is a character that attaches to the one before it, and UNSEEN is a
# code point that has not been classified yet.
UNSEEN, SPACE, DIGIT, SYMBOL, FLAG, COMBINING, IDEOGRAPH, LOWER, UPPER, CASELESS = range(10)

_SPECIAL = {
    "\u200b": (SPACE, " "),
    "\ufeff": (SPACE, " "),
    "º": (SYMBOL, "°"),  # A letter to Unicode, but typed for degrees.
    "˚": (SYMBOL, "°"),
    "ς": (LOWER, "σ"),
    **dict.fromkeys("−‐‑‒–—―", (SYMBOL, "-")),
    **dict.fromkeys("“”„«»", (SYMBOL, '"')),
    **dict.fromkeys("‘’‚`´", (SYMBOL, "'")),
}

# These tables are indexed by code point. They are filled as characters turn up, because classifying
# all of Unicode would take longer than a small job.
_CLASSES = np.zeros(0x110000, np.uint8)
_FOLDS = np.zeros(0x110000, np.int32)


class Characters(NamedTuple):
    """Decoded strings. String `i` is `offsets[i]:offsets[i + 1]` of the other arrays."""

    offsets: Ints
    codes: Ints  # int32 code points
    classes: Bytes
    folds: Ints  # int32: lower case without accents, digits in ASCII; -1 for a lone accent
    bytes_at: Ints  # each character's byte offset in the UTF-8, then the end of the last


def decode(strings: Strings) -> Characters:
    capacity = int(strings.offsets[-1] - strings.offsets[0])
    offsets, bytes_at = np.empty(len(strings) + 1, np.int64), np.empty(capacity + 1, np.int64)
    codes = np.empty(capacity, np.int32)
    size = _decode(strings.offsets, strings.data, offsets, codes, bytes_at)
    codes = codes[:size]
    classes = _CLASSES.take(codes)
    if not classes.all():
        for code in np.unique(codes[classes == UNSEEN]).tolist():
            _FOLDS[code], _CLASSES[code] = _describe(chr(code))
        classes = _CLASSES.take(codes)
    return Characters(offsets, codes, classes, _FOLDS.take(codes), bytes_at[: size + 1])


def _describe(character: str) -> tuple[int, int]:
    """Return a character's folded code point and its class."""
    code, category = ord(character), unicodedata.category(character)
    if character in _SPECIAL:
        char_class, folded = _SPECIAL[character]
        return ord(folded), char_class
    if character.isspace():
        return ord(" "), SPACE
    if category == "Nd":
        return ord("0") + unicodedata.digit(character), DIGIT
    if category[0] == "M" or category == "Cf" or 0x1F3FB <= code <= 0x1F3FF:  # or a skin tone
        return -1 if _is_accent(character) or category == "Cf" else code, COMBINING
    if 0x1F1E6 <= code <= 0x1F1FF:
        return code, FLAG
    if category[0] != "L":
        return code, SYMBOL
    if unicodedata.name(character, "").startswith("CJK"):
        return code, IDEOGRAPH
    base, *accents = list(unicodedata.normalize("NFD", character.lower()))
    char_class = {"Ll": LOWER, "Lu": UPPER, "Lt": UPPER}.get(category, CASELESS)
    return ord(base) if all(map(_is_accent, accents)) else code, char_class


def _is_accent(character: str) -> bool:
    return "\u0300" <= character <= "\u036f"


@helper
def put_utf8(code: int, out: Bytes, at: int) -> int:
    """Write one character, and return where the next goes."""
    size = 1 + int(code >= 0x80) + int(code >= 0x800) + int(code >= 0x10000)
    for i in range(size - 1, 0, -1):
        out[at + i] = 0x80 | (code & 0x3F)
        code >>= 6
    out[at] = code if size == 1 else ((0xF00 >> size) & 0xFF) | code
    return at + size


@kernel
def _decode(byte_offsets: Ints, data: Bytes, offsets: Ints, codes: Ints, bytes_at: Ints) -> int:
    size = 0
    for i in range(len(byte_offsets) - 1):
        offsets[i] = size
        at, end = byte_offsets[i], byte_offsets[i + 1]
        while at < end:
            code = np.int64(data[at])
            bytes_at[size] = at
            at += 1
            if code >= 0xC0:
                more = 1 + int(code >= 0xE0) + int(code >= 0xF0)
                code &= 0x3F >> more
                for _ in range(min(more, end - at)):
                    code = (code << 6) | (data[at] & 0x3F)
                    at += 1
            codes[size] = min(code, 0x10FFFF)
            size += 1
    offsets[-1], bytes_at[size] = size, byte_offsets[-1]
    return size
