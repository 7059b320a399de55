"""The paper's lexer (section 3.1), for all of Unicode.

A token is a run of letters, a number, or one symbol, each with its combining characters. A number
includes a decimal separator, thousands separators and a minus sign. Chinese characters, which come
without spaces, are a token each. A *word* is a run of tokens between spaces.
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bytes, Ints
from hcrf_core.base.jit import helper, kernel
from hcrf_core.base.strings import Strings
from hcrf_core.text.characters import (
    COMBINING,
    DIGIT,
    FLAG,
    LOWER,
    SPACE,
    SYMBOL,
    Characters,
    decode,
)

_POINT, _COMMA, _JOINER = ord("."), ord(","), 0x200D
_MINUSES = (ord("-"), ord("−"))
_BEFORE_A_SIGN = tuple(map(ord, "([{=:<>~,;/$"))


class Tokens(NamedTuple):
    """String `i` has tokens `offsets[i]:offsets[i + 1]`; `starts` and `ends` index `characters`."""

    strings: Strings
    characters: Characters
    offsets: Ints
    starts: Ints
    ends: Ints


def lex(strings: Strings) -> Tokens:
    characters = decode(strings)
    offsets = np.empty(len(strings) + 1, np.int64)
    starts, ends = np.empty((2, len(characters.codes)), np.int64)
    count = _lex(characters.offsets, characters.codes, characters.classes, offsets, starts, ends)
    return Tokens(strings, characters, offsets, starts[:count], ends[:count])


@kernel
def _lex(limits: Ints, codes: Ints, classes: Bytes, offsets: Ints, starts: Ints, ends: Ints) -> int:
    count = 0
    for i in range(len(limits) - 1):
        offsets[i] = count
        at, stop = limits[i], limits[i + 1]
        pieces_end = at  # Up to here, digits such as 24.05.2005 are known not to be one number.
        while at < stop:
            start, char_class = at, classes[at]
            at += 1
            if char_class == SPACE:
                continue
            signed = (
                codes[start] in _MINUSES
                and at < stop
                and classes[at] == DIGIT
                and (
                    start == limits[i]
                    or classes[start - 1] == SPACE
                    or codes[start - 1] in _BEFORE_A_SIGN
                )
            )
            if char_class == DIGIT or signed:
                at = _skip_digits(classes, at, stop)
                if start >= pieces_end:
                    pieces_end, whole, _, _ = scan_number(codes, classes, start + int(signed), stop)
                    at = pieces_end if whole else at
            elif char_class == FLAG and at < stop and classes[at] == FLAG:
                at += 1
            while at < stop and (
                classes[at] == COMBINING
                or (char_class >= LOWER and classes[at] >= LOWER)
                or (char_class == SYMBOL and classes[at] == SYMBOL and codes[at - 1] == _JOINER)
            ):
                at += 1
            starts[count], ends[count] = start, at
            count += 1
    offsets[-1] = count
    return count


@helper
def _skip_digits(classes: Bytes, at: int, stop: int) -> int:
    while at < stop and classes[at] == DIGIT:
        at += 1
    return at


@helper
def scan_number(codes: Ints, classes: Bytes, start: int, stop: int) -> tuple[int, bool, int, int]:
    """Read groups of digits that are joined by points and commas, starting at a digit.

    Returns where they end, whether they form one number (1,234.5 does and 24.05.2005 does not), the
    number of digits, and the index of the decimal separator, which is the end if there is none.
    """
    at = _skip_digits(classes, start, stop)
    groups, thousands, whole = 1, at - start <= 3, True
    first_separator, last, decimal = codes[min(at, stop - 1)], at, False
    while at + 1 < stop and codes[at] in (_POINT, _COMMA) and classes[at + 1] == DIGIT:
        end = _skip_digits(classes, at + 1, stop)
        grouping = codes[at] == first_separator and end - at == 4
        whole = groups == 1 or (thousands and (grouping or codes[at] != first_separator))
        # The last separator is decimal, unless it repeats the one before or is the comma of 1,234.
        repeats = groups > 1 and codes[at] == codes[last]
        decimal = not (repeats or (codes[at] == _COMMA and end - at == 4))
        groups, thousands, last, at = groups + 1, thousands and grouping, at, end
    return at, whole, at - start - (groups - 1), last if decimal else at
