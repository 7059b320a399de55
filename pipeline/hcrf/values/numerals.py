"""Finding the numbers in a shape, and reading them with either decimal mark."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hcrf.values.languages import LocaleData, Vocabulary, leaves, locale_named
from hcrf.values.reader import (
    STRAYS,
    UNSETTLED,
    Clues,
    Evidence,
    Format,
    Problem,
    Unreadable,
    answers,
    flag,
)
from hcrf.values.shapes import LETTER, Shapes, digits_of
from hcrf_core.base.arrays import Ints, offsets_of, select

MARKS = ("point", "comma")
POINT, COMMA, NEITHER = 0, 1, -1
MAX_DIGITS = 18

_NUMERAL = re.compile(
    r"""(?=[.,]?0)(?:(?P<fraction>0{1,2}/0{1,5})(?![.,/]?0)
    | (?P<body>0+(?:[.,]0+|[ ']000(?![0/]))*|(?<![\w.,)])[.,]0+)
      (?:(?:\ +|\ ?-\ ?)(?P<mixed>0{1,2}/0{1,2})(?![.,/]?0)|[eE](?P<exponent>[+-]?0{1,3})(?!\w))?
      (?:(?P<dash>[.,])-{1,2}(?!0))?)""",
    re.VERBOSE,
)
_WELL_FORMED = [
    re.compile(rf"(?:0*|0{{1,3}}([{group} '])(?:000?\1)*000)(?:[{mark}](0+))?")
    for mark, group in (".,", ",.")
]
_MINUS = re.compile(r"(?:^|[\s(\[:=])-$")
_BOUND_BEFORE = re.compile(
    r"(?:[<>≤≥]=?|\b(?:before|after|under|over|below|above|up to|than|at least|at most))\W*$", re.I
)
_BOUND_AFTER = re.compile(r"\+|.{0,12}\bor (?:more|less|later|earlier|after|before)\b", re.I)
_MULTIPLIER = re.compile(rf"(?P<short>[kKMB]|bn|mn)(?![\w/])| ?(?P<word>{LETTER}+)\.?")
_DENOMINATORS = [2, 3, 4, 8, 16, 32, 64]  # With any other, "4/5" or "50/60" is a pair of numbers.

# These are the clues. A numeral such as 1,234 reads both ways, and so may only be a hint.
_CLUES = [
    "decimal point",
    "decimal comma",
    "whole",
    *(f"three digits after a {mark}{zero}" for mark in MARKS for zero in ("", ", the last 0")),
]


class Numeral(NamedTuple):
    """Where a shape keeps a number. Each start counts the digits before it."""

    start: int = 0
    length: int = 0
    places_point: int = (
        0  # The decimal places if the point is the decimal mark; -1 if it cannot be.
    )
    places_comma: int = 0
    sign: int = 1
    power: int = 0  # The power of ten that a word such as "million" stands for.
    fraction_start: int = 0
    numerator_count: int = 0
    denominator_count: int = 0
    exponent_start: int = 0
    exponent_count: int = 0
    exponent_sign: int = 1
    hint: int = NEITHER  # What the unit, currency or type says of the decimal mark.

    @property
    def group_mark(self) -> str | None:
        """The mark of a numeral such as 1,234, which may separate groups or decimals."""
        places = (self.places_point, self.places_comma)
        return {(0, 3): ",", (3, 0): "."}.get(places)

    def grouped(self) -> "Numeral":
        """The same numeral, with the hint that an ambiguous mark in it stands between groups."""
        return self._replace(hint={",": POINT, ".": COMMA, None: NEITHER}[self.group_mark])


@dataclass(frozen=True)
class Found:
    """A numeral with the text on each side of it, as far as its neighbours."""

    numeral: Numeral
    before: str
    after: str

    @property
    def is_bound(self) -> bool:
        """Whether it is only a limit, as in "< 5" and "10+"."""
        return bool(_BOUND_BEFORE.search(self.before) or _BOUND_AFTER.match(self.after))

    def multiplied(self) -> "Found":
        """Take in a following word such as "million"."""
        match = _MULTIPLIER.match(self.after)
        if not match:
            return self
        if match["short"]:
            powers = {{"k": 3, "m": 6, "b": 9}[match["short"][0].lower()]}
        elif len(match["word"].encode()) > 2:
            powers = set(_MULTIPLIERS.meanings(match["word"]))
        else:
            powers = {6} if match["word"] == "M" else {3} if match["word"] == "k" else set()
        if len(powers) > 1:
            raise Unreadable
        if not powers:
            return self
        numeral = self.numeral._replace(power=powers.pop())
        return replace(self, numeral=numeral, after=self.after[match.end() :])


def _multipliers(language: str, data: LocaleData) -> Iterator[tuple[str, int]]:
    for size, pattern in leaves(data.get("compact_decimal_formats")):
        if "0" in pattern and (word := pattern.split(";")[0].strip("0").replace("'", "").strip()):
            yield word, len(size) - pattern.split(";")[0].count("0")
    if language == "en":  # CLDR's Indian English counts in millions.
        yield from [("lakh", 5), ("lakhs", 5), ("crore", 7), ("crores", 7)]


_MULTIPLIERS = Vocabulary(_multipliers)


def find_numerals(shape: str) -> list[Found]:
    matches = list(_NUMERAL.finditer(shape))
    ends = [0, *(match.end() for match in matches)]
    starts = [*(match.start() for match in matches), len(shape)]
    found = []
    for i, match in enumerate(matches):
        before, after = shape[ends[i] : starts[i]], shape[ends[i + 1] : starts[i + 1]]
        negative = bool(_MINUS.search(before if i == 0 else "0" + before))
        numeral = _numeral(match)._replace(sign=-1 if negative else 1)
        found.append(Found(numeral, before[:-1] if negative else before, after))
    return found


def _numeral(match: re.Match[str]) -> Numeral:
    start, count = digits_of(match, "body")
    forms = [form.fullmatch(match["body"] or "") for form in _WELL_FORMED]
    places = [len(form[2] or "") if form else -1 for form in forms]
    if match["dash"] and 0 in places:  # The dash of "1.299,-" stands for the decimals.
        places = [-1, 0] if match["dash"] == "," else [0, -1]
    if count > MAX_DIGITS + (max(places) <= 0):  # Drop the decimals that a float cannot hold.
        extra = count - MAX_DIGITS
        count, places = MAX_DIGITS, [p - extra if p >= extra else -1 for p in places]
    fraction = "fraction" if match["fraction"] else "mixed"
    above, _, below = (match[fraction] or "").partition("/")
    return Numeral(
        start,
        count,
        places[0],
        places[1],
        fraction_start=digits_of(match, fraction)[0],
        numerator_count=len(above),
        denominator_count=len(below),
        exponent_start=digits_of(match, "exponent")[0],
        exponent_count=digits_of(match, "exponent")[1],
        exponent_sign=-1 if "-" in (match["exponent"] or "") else 1,
    )


class Numbers:
    """The numerals of some texts. `plans` lists those of each shape."""

    def __init__(self, shapes: Shapes, plans: Sequence[Sequence[Numeral]]) -> None:
        sizes = np.array(list(map(len, plans)), np.int64)
        # Numeral `i` is in text `rows[i]`, and is number `at[i]` of all the plans' numerals.
        self.at, offsets = select(offsets_of(sizes), shapes.index)
        self.rows = rows = np.repeat(np.arange(len(shapes.index)), np.diff(offsets))
        table = np.array([n for plan in plans for n in plan], np.int16)
        plan: Any = Numeral(*table.reshape(-1, len(Numeral._fields)).T.take(self.at, axis=1))
        self._plan = plan
        self._digits = shapes.integers(plan.start, plan.length, rows)
        exponents = shapes.integers(plan.exponent_start, plan.exponent_count, rows)
        self._powers = plan.power + plan.exponent_sign * exponents
        above = shapes.integers(plan.fraction_start, plan.numerator_count, rows)
        below = shapes.integers(
            plan.fraction_start + plan.numerator_count, plan.denominator_count, rows
        )
        self.fractions = above / np.maximum(below, 1)
        self._invalid = self._digits < 0
        if (at := np.flatnonzero(plan.denominator_count)).size:
            above, below = above[at], below[at]
            usual = np.isin(below, _DENOMINATORS) | ((above == 1) & (below > 10))
            reduced = (plan.length[at] > 0) | (np.gcd(above, below) == 1)
            self._invalid[at] |= ~(usual & reduced & (above < below))
        # No group of digits follows a leading zero, so 0.125 is a decimal.
        self._places = np.array([plan.places_point, plan.places_comma], np.int64)
        both = (self._places.min(axis=0) == 0) & (self._places.max(axis=0) > 0)
        small = both & (self._digits < 10.0 ** (plan.length - 1))
        self._places[small & (self._places == 0)] = -1

    def clues(self) -> Clues:
        point, comma = self._places
        ambiguous = 3 + 2 * (comma > 0) + (self._digits % 10 == 0)
        codes = np.select(
            [comma < 0, point < 0, point == comma, self._plan.hint != NEITHER],
            [POINT, COMMA, 2, self._plan.hint],
            ambiguous,
        )
        usable = (point >= 0) | (comma >= 0)
        return Clues(_CLUES, codes[usable], self.rows[usable])

    def resolve(
        self, formats: Sequence[Format], columns: Ints, problems: Ints
    ) -> tuple[Ints, Ints, Ints]:
        """Each numeral's signed digits and its power of ten, and each text's problem."""
        mark = answers(formats, "decimal", MARKS)[columns[self.rows]]
        point, comma = self._places
        places = np.select([mark == POINT, mark == COMMA], [point, comma], np.maximum(point, comma))
        for where, problem in [
            (self._invalid | ((point < 0) & (comma < 0)), Problem.UNREADABLE),
            (places < 0, Problem.CONTRARY),
            ((mark == NEITHER) & (point != comma) & (point >= 0) & (comma >= 0), Problem.DECIMAL),
        ]:
            problems = flag(problems, self.in_texts(where, len(problems)), problem)
        return self._plan.sign * self._digits, self._powers - places, problems

    def floats(self, digits: Ints, powers: Ints) -> np.ndarray:
        """Dividing by an exact power of ten gives the float that is nearest to the decimal."""
        with np.errstate(over="ignore", invalid="ignore"):
            exact = digits if np.all(np.abs(digits) < 2**53) else digits.astype(np.longdouble)
            scale = 10.0 ** np.abs(powers)
            whole = np.where(powers < 0, exact / scale, exact * scale).astype(np.float64)
            return whole + self._plan.sign * self.fractions * 10.0**self._plan.power

    def in_texts(self, where: np.ndarray, count: int) -> np.ndarray:
        """Whether each text has one of the chosen numerals."""
        return np.bincount(self.rows[where], minlength=count) > 0


def decimal_mark(format: str | None) -> str | None:
    """The mark that a schema's format gives, as an example such as 1.234,5 or as a locale."""
    if format is None:
        return None
    example = format
    if locale := locale_named(format):
        example = locale.number_symbols["latn"]["decimal"]
    marks = re.findall(r"[.,]", example)
    if not marks or not re.fullmatch(r"[\d#.,'\s]+", example):
        raise ValueError(
            f'{format!r} is not a format of numbers. Give an example, such as "1,234.5" or '
            '"1.234,5", or a locale, such as "de_DE".'
        )
    only_groups = len(set(marks)) == 1 and re.search(r"[.,][\d#]{3}$", example)
    return MARKS[(marks[-1] == ",") != bool(only_groups)]


def decide_decimal(evidence: Evidence, given: str | None) -> Format:
    votes = [evidence[f"decimal {mark}"] for mark in MARKS]
    rounded = [evidence[f"three digits after a {mark}, the last 0"] for mark in MARKS]
    ambiguous = [evidence[f"three digits after a {m}"] + rounded[i] for i, m in enumerate(MARKS)]
    if not any(votes + ambiguous):
        return {}
    if given:
        return {"decimal": given}
    if not any(votes) and evidence["whole"] and not all(ambiguous):
        # A site that writes 12 without decimals would not write the last decimal of 12,340.
        votes = rounded[::-1]
    settled = min(votes) < STRAYS * max(votes)
    return {"decimal": MARKS[votes[COMMA] > votes[POINT]] if settled else UNSETTLED}


def scaled(digits: Ints, powers: Ints) -> tuple[Ints, np.ndarray]:
    """`digits * 10**powers`, and whether that is a whole number that int64 holds."""
    scale = 10 ** np.minimum(np.abs(powers), MAX_DIGITS)
    fits = np.where(powers < 0, digits % scale == 0, np.abs(digits) <= (2**63 - 1) // scale)
    fits &= np.abs(powers) <= MAX_DIGITS
    return np.where(powers < 0, digits // scale, digits * scale), fits
