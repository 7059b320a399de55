"""Places: small integers that say where a token stands in its string, or -1 for none."""

from hcrf_core.base.arrays import Ints
from hcrf_core.base.jit import helper, kernel
from hcrf_core.text.characters import DIGIT
from hcrf_core.text.lexer import Tokens

NAMES = (
    "always",  # 0
    "first",  # 0 on a string's first token
    "last",  # 0 on its last
    "from_start",  # tokens before this one, roughly
    "from_end",  # tokens after it, roughly
    "tokens",  # tokens in the string, roughly
    "tenth",  # which tenth of the string it is in
    "spacing",  # 1 for a space or the string's edge before it, plus 2 for one after
    "bracketed",  # 0 inside brackets
    "quoted",  # 1 inside double quotes, 2 after them
    "commas",  # commas and semicolons before it, up to 6
    "commas_after",
    "stops",  # full stops before it that end a token of three characters or more, up to 4
    "numbers",  # numbers before it, up to 4
    "numbers_after",
)
_OPENING, _CLOSING = tuple(map(ord, "([{")), tuple(map(ord, ")]}"))
_COMMAS, _QUOTE, _STOP = tuple(map(ord, ",;")), ord('"'), ord(".")


def fill_places(tokens: Tokens, out: Ints) -> None:
    """Write the first `len(NAMES)` rows of `out`, int16 (rows, tokens)."""
    characters = tokens.characters
    _fill(tokens.offsets, tokens.starts, tokens.ends, characters.classes, characters.folds, out)


@helper
def _roughly(count: int) -> int:
    """Exact up to 4, then rounded down to 6, 8, 12, 16, 24 and so on up to 128."""
    power = 4
    while 2 * power <= min(count, 128):
        power *= 2
    return min(count, 128, power + power // 2 if 2 * count >= 3 * power else power)


@kernel
def _fill(offsets: Ints, starts: Ints, ends: Ints, classes: Ints, folds: Ints, out: Ints) -> None:
    for i in range(len(offsets) - 1):
        first, stop = offsets[i], offsets[i + 1]
        all_commas = all_numbers = 0
        for t in range(first, stop):
            all_commas += int(folds[starts[t]] in _COMMAS)
            all_numbers += int(classes[ends[t] - 1] == DIGIT)
        depth = quotes = commas = stops = numbers = 0
        size = _roughly(stop - first)
        for t in range(first, stop):
            code = folds[starts[t]]
            comma, number = int(code in _COMMAS), int(classes[ends[t] - 1] == DIGIT)
            depth += int(code in _OPENING)
            apart_before = t == first or ends[t - 1] < starts[t]
            apart_after = t == stop - 1 or ends[t] < starts[t + 1]
            out[0, t] = 0
            out[1, t] = 0 if t == first else -1
            out[2, t] = 0 if t == stop - 1 else -1
            out[3, t] = _roughly(t - first)
            out[4, t] = _roughly(stop - 1 - t)
            out[5, t] = size
            out[6, t] = 10 * (t - first) // (stop - first)
            out[7, t] = int(apart_before) + 2 * int(apart_after)
            out[8, t] = 0 if depth else -1
            out[9, t] = 1 if quotes % 2 or code == _QUOTE else 2 if quotes else -1
            out[10, t] = min(commas, 6)
            out[11, t] = min(all_commas - commas - comma, 6)
            out[12, t] = min(stops, 4)
            out[13, t] = min(numbers, 4)
            out[14, t] = min(all_numbers - numbers - number, 4)
            depth -= int(depth > 0 and code in _CLOSING)
            quotes, commas, numbers = quotes + int(code == _QUOTE), commas + comma, numbers + number
            stops += int(code == _STOP and t > first and ends[t - 1] - starts[t - 1] >= 3)
