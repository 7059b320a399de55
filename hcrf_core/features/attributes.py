"""Attributes: short strings that describe a token, a word or a whole value.

Features are built from these. Models store features by attribute name and value, so an attribute
never changes its meaning; a better one gets a new name.
"""

import numpy as np

from hcrf_core.base.arrays import Bools, Ints, Keys
from hcrf_core.base.hashing import ABSENT, key_of
from hcrf_core.base.jit import helper, kernel
from hcrf_core.text.characters import (
    CASELESS,
    COMBINING,
    DIGIT,
    IDEOGRAPH,
    LOWER,
    UPPER,
    Characters,
)
from hcrf_core.text.lexer import scan_number

# fmt: off
NAMES = (
    # The paper's table 3.
    "alpha_length", "starts_with_alpha", "capitalized", "all_uppercase", "alpha_id", "symbol",
    "num_length", "before_decimal", "after_decimal", "negative",
    "starting_digit", "unit_digit", "tenth_digit",
    # Attributes that the paper does not have.
    "magnitude", "leading_digits", "first_digits", "short_number", "length",
    "text", "lower", "prefix1", "prefix2", "prefix3", "prefix4",
    "suffix1", "suffix2", "suffix3", "suffix4", "shape", "brief", "form", "outline",
)
(
    _ALPHA_LENGTH, _STARTS_WITH_ALPHA, _CAPITALIZED, _ALL_UPPERCASE, _ALPHA_ID, _SYMBOL,
    _NUM_LENGTH, _BEFORE_DECIMAL, _AFTER_DECIMAL, _NEGATIVE,
    _STARTING_DIGIT, _UNIT_DIGIT, _TENTH_DIGIT,
    _MAGNITUDE, _LEADING_DIGITS, _FIRST_DIGITS, _SHORT_NUMBER, _LENGTH,
    _TEXT, LOWER_CASE, _PREFIX1, _, _, _,
    _SUFFIX1, _, _, _, _SHAPE, _BRIEF, _FORM, _OUTLINE,
) = range(len(NAMES))
# fmt: on

LONGEST = 48  # Characters of an attribute's value; longer text is described by its start.
_ZERO, _MINUS = map(ord, "0-")


def attribute_keys(
    characters: Characters, starts: Ints, ends: Ints, wanted: Bools, groups: Ints
) -> Keys:
    """Hash the attributes of the pieces of text `starts[i]:ends[i]`.

    Returns an (attributes, pieces) array, with `ABSENT` where an attribute does not apply. For
    pieces `groups[g]:groups[g + 1]`, only the attributes flagged in `wanted[g]` are computed; the
    other entries are left uninitialised.
    """
    keys = np.empty((len(NAMES), len(starts)), np.uint64)
    _attribute_keys(characters, starts, ends, wanted, groups, np.empty(LONGEST, np.int32), keys)
    return keys


@kernel
def _attribute_keys(
    characters: Characters,
    starts: Ints,
    ends: Ints,
    wanted: Bools,
    groups: Ints,
    buffer: Ints,
    keys: Keys,
) -> None:
    for group in range(len(wanted)):
        for attribute in range(len(keys)):
            if wanted[group, attribute]:
                for i in range(groups[group], groups[group + 1]):
                    size = write(attribute, characters, starts[i], ends[i], buffer)
                    keys[attribute, i] = key_of(buffer[:size]) if size >= 0 else ABSENT


@helper
def write(attribute: int, characters: Characters, start: int, end: int, out: Ints) -> int:
    """Put an attribute's value in `out` as code points. Returns its length, or -1 for none."""
    classes, folds = characters.classes[start:end], characters.folds[start:end]
    size = end - start
    if size == 0:
        return -1
    if attribute >= _SHAPE:
        return _write_shape(attribute, classes, folds, out)
    if attribute >= _PREFIX1:
        affix = 1 + (attribute - _PREFIX1) % 4
        return _copy(folds[-affix:] if attribute >= _SUFFIX1 else folds[:affix], out)
    if attribute == LOWER_CASE:
        return _copy(folds, out)
    if attribute == _LENGTH:  # Exact up to 8, then the power of two below.
        rounded = min(size, 8)
        while 2 * rounded <= size:
            rounded *= 2
        return write_integer(rounded, out, 0)
    negative = size > 1 and folds[0] == _MINUS and classes[1] == DIGIT
    numeric, alphabetic = negative or classes[0] == DIGIT, classes[0] >= IDEOGRAPH
    if _NUM_LENGTH <= attribute < _LENGTH:
        return _write_number(attribute, classes, folds, negative, out) if numeric else -1
    if attribute != _TEXT and (numeric or alphabetic == (attribute == _SYMBOL)):
        return -1
    if attribute == _ALPHA_LENGTH:
        return write_integer(size, out, 0)
    if attribute == _CAPITALIZED:
        return 0 if classes[0] == UPPER else -1
    if attribute == _ALL_UPPERCASE:
        for char_class in classes:
            if char_class != UPPER and char_class != COMBINING:
                return -1
        return 0
    return _copy(
        characters.codes[start : start + 1 if attribute == _STARTS_WITH_ALPHA else end], out
    )


@helper
def _copy(codes: Ints, out: Ints) -> int:
    size = 0
    for code in codes[:LONGEST]:
        out[size] = code
        size += int(code >= 0)
    return size


@helper
def write_integer(value: int, out: Ints, at: int) -> int:
    """Write the decimal digits of `value` from `out[at]` on, and return where they end."""
    end, rest = at + 1, value // 10
    while rest:
        end, rest = end + 1, rest // 10
    for i in range(end - 1, at - 1, -1):
        out[i], value = _ZERO + value % 10, value // 10
    return end


@helper
def _write_number(attribute: int, classes: Ints, folds: Ints, negative: bool, out: Ints) -> int:
    first = int(negative)
    end, _, digits, point = scan_number(folds, classes, first, len(folds))
    after = max(end - point - 1, 0)
    before = digits - after
    if attribute == _NEGATIVE:
        return 0 if negative else -1
    if attribute == _SHORT_NUMBER:
        return 0 if digits <= 2 and after == 0 else -1
    if attribute <= _AFTER_DECIMAL:
        return write_integer((len(folds), before, after)[attribute - _NUM_LENGTH], out, 0)
    if attribute <= _TENTH_DIGIT:
        if attribute == _TENTH_DIGIT and after == 0:
            return -1
        out[0] = folds[(first, point - 1, point + 1)[attribute - _STARTING_DIGIT]]
        return 1
    # The whole part with all but its first one or two digits blanked: 1998 is 1### or 19##.
    kept = 1 if attribute == _MAGNITUDE else 2
    size = first + min(before, 12)
    at = 0
    for i in range(size):
        # `leading_digits` takes a thousands separator for a digit, and `first_digits` does not.
        at += int(attribute == _FIRST_DIGITS and first < i < first + kept and classes[at] != DIGIT)
        out[i] = folds[at] if i < first + kept else ord("#")
        at += 1
    return size


@helper
def _write_shape(attribute: int, classes: Ints, folds: Ints, out: Ints) -> int:
    """'McKay 1998' has shape 'XxXxx 9999', brief 'XxXx 9', form 'a 9' and outline 'aaa 9999'."""
    cased = attribute <= _BRIEF
    size = run = 0
    for i in range(min(len(classes), 4 * LONGEST)):
        char_class, code = classes[i], folds[i]
        if char_class == COMBINING and size:
            continue
        limit = 1
        if char_class == DIGIT:
            code, limit = ord("9"), 6
        elif char_class >= IDEOGRAPH:
            plain = not cased or char_class in (CASELESS, IDEOGRAPH)
            code, limit = ord("a") if plain else ord("x") if char_class == LOWER else ord("X"), 3
        run = run + 1 if size and out[size - 1] == code else 1
        if size < LONGEST and run <= (limit if attribute in (_SHAPE, _OUTLINE) else 1):
            out[size] = max(code, 0)
            size += 1
    return size
