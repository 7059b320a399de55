"""Finding the date in a shape."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from hcrf.values.languages import LocaleData, Vocabulary, fold, leaves
from hcrf.values.reader import Problem, Unreadable
from hcrf.values.shapes import LETTER

# These are the layouts. In the open ones, a column's format says which number is which.
YEAR_FIRST, NAMED, YEAR_LAST, SHORT, COMPACT = range(5)

_WORD = re.compile(rf"{LETTER}+")
_FOREIGN = rf"\ ?(?![A-Za-z]+\W*0){LETTER}{{1,5}}\ ?"  # As in 2010年12月6日.
_NUMERIC = re.compile(
    rf"""(?<!0)(?<!0[./])(?:
        (0000|00?)\ ?(?P<mark>[./-])\ ?(00?)\ ?(?P=mark)\ ?(0000|00?)
      | (0000){_FOREIGN}(00?){_FOREIGN}(00?)
      | (00?)\ tháng\ (00?)(?:,|\ năm)\ (0000)
      | ^\s*(00|0000)\ (00)\ (0000|00)\s*$
    )(?!0|[./]0)""",
    re.VERBOSE,
)
_JOINER = r"(?:[-/&~]|\b(?:to|and|or|through|bis|au|al|et|und)\b)"
_RANGE_BEFORE = re.compile(rf"(?<!0)00?[^0]{{0,12}}?{_JOINER}[\s,]*(?:{LETTER}+[\s.,]*)?$")
_RANGE_AFTER = re.compile(rf"\s*{_JOINER}\s*(?:00?|0000)(?![0:])\W*$")
_MAX_GAP = 30


class Calendar(NamedTuple):
    """Where a shape keeps a date: three numbers, or a day, a month's name and a year."""

    layout: int = YEAR_FIRST
    numbers: tuple[int, ...] = (0,) * 6  # Each has the count of digits before it, and its own.
    month: str | None = None


def _months(language: str, data: LocaleData) -> Iterator[tuple[str, int]]:
    for number, name in leaves(data.get("months"), skip="narrow"):
        words = _WORD.findall(name)
        if words and not any(map(str.isdigit, name)):
            name = words[-1] if words[0] in ("de", "d") else "".join(words)
            plain = "".join(c for c in unicodedata.normalize("NFD", name) if c.isascii())
            yield name, number
            if len(plain) == len(name) > 2:  # Sites drop accents, and cut names to three letters.
                yield from [(plain, number), *[(plain[:3], number)] * (language in _CLIPPED)]
                yield from [(name[:3], number)] * (language in _CLIPPED)
    if language == "de":
        yield from [("Mrz", 3), ("Jänner", 1), ("Maerz", 3)]


_CLIPPED = ("fr", "de", "es", "pt", "it", "nl")
MONTHS = Vocabulary(_months)


def find_calendar(text: str, shape: str) -> Calendar:
    """`text` is the shape with spaces in place of its times."""

    def digits(start: int, end: int) -> tuple[int, int]:
        return shape.count("0", 0, start), end - start

    found: list[tuple[int, int, Calendar]] = []
    for match in _NUMERIC.finditer(text):
        spans = [match.span(i + 1) for i, g in enumerate(match.groups()) if g and "0" in g]
        first, _, last = (end - start for start, end in spans)
        if last == 4 and first < 4:
            layout = YEAR_LAST
        elif first == 4 and last < 4:
            layout = YEAR_FIRST
        elif last == 2 and first < 4:  # No country writes the year first between tight dots.
            layout = YEAR_LAST if first == 1 or re.fullmatch(r"[0.]+", match[0]) else SHORT
        else:
            continue
        numbers = tuple(n for span in spans for n in digits(*span))
        found.append((*match.span(), Calendar(layout, numbers)))
    runs = [run.span() for run in re.finditer("0+", text)]
    runs = [run for run in runs if not any(start <= run[0] < end for start, end, _ in found)]
    for thorough in (False, True):
        for a, b in pairwise(runs) if not (thorough and found) else ():
            if named := _named(text, a, b, thorough):
                start, end, day, month, year = named
                numbers = (*digits(*day), 0, 0, *digits(*year))
                found.append((start, end, Calendar(NAMED, numbers, month)))
    if not found:
        return _compact(text, shape, runs)
    start, end, calendar = found[0]
    if len(found) > 1 and found[1][0] < end:  # As in "5 May 2010 10 people", they overlap.
        found = [max(found[:2], key=lambda item: item[2].numbers[5]), *found[2:]]
        start, end, calendar = found[0]
    if len(found) > 1 or _RANGE_BEFORE.search(text[:start]) or _RANGE_AFTER.match(text, end):
        raise Unreadable(Problem.SEVERAL)
    return calendar


Span = tuple[int, int]


def _named(text: str, a: Span, b: Span, thorough: bool) -> tuple[int, int, Span, str, Span] | None:
    """Read two numbers as a day and a year: the date's bounds, its day, its month and its year."""
    sizes, gap = (a[1] - a[0], b[1] - b[0]), text[a[1] : b[0]]
    year_first = sizes[0] == 4 and sizes[1] <= 2
    if not (year_first or (sizes[0] <= 2 and sizes[1] in (2, 4))) or len(gap.strip()) > _MAX_GAP:
        return None
    day, year = (b, a) if year_first else (a, b)
    words = _WORD.findall(gap)
    between = [*(x + y for x, y in pairwise(words)), *words] if len(words) <= 4 else []
    if (month := _month(between, thorough)) and not re.search(r"[();|]", gap):
        return a[0], b[1], day, month, year
    if year_first:
        after = re.match(rf"[ .-]*({LETTER}+)", text[b[1] :])
        if after and len(words) == 1 and (month := _month([after[1]], thorough)):
            return a[0], b[1] + after.end(), day, month, year
        return None
    before = re.search(rf"({LETTER}+)[ ./-]*$", text[: a[0]])
    joins = r"(?:st|nd|rd|th)?[\s,./-]*(?:[A-Z]{3,4} )?" if sizes[1] == 4 else r"\w*(?:, ?'?| '|/)"
    is_dashed = before and sizes[1] == 2 and gap == "-" == text[a[0] - 1]
    if (
        before
        and (re.fullmatch(joins, gap) or is_dashed)
        and (month := _month([before[1]], thorough))
    ):
        return before.start(), b[1], day, month, year
    return None


def _month(words: list[str], thorough: bool) -> str | None:
    """The longest of the words that is a month. Only a thorough search goes beyond English."""
    known = [w for w in words if (MONTHS.meanings if thorough else MONTHS.english)(w)]
    return fold(max(known, key=len)) if known else None


def _compact(text: str, shape: str, runs: list[Span]) -> Calendar:
    """A date of eight digits with nothing between them, such as 20101206."""
    if len(runs) == 1 and runs[0][1] - runs[0][0] == 8:
        return Calendar(COMPACT, (shape.count("0", 0, runs[0][0]), 8, 0, 0, 0, 0))
    lengths = sorted(end - start for start, end in runs)
    if lengths.count(4) > 1 or len(lengths) > 2:
        raise Unreadable(Problem.SEVERAL if 4 in lengths else Problem.UNREADABLE)
    is_partial = 4 in lengths or (runs and any(map(MONTHS.english, _WORD.findall(text))))
    raise Unreadable(Problem.INCOMPLETE if is_partial else Problem.UNREADABLE)
