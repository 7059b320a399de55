"""Reading integers and numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import from_numpy
from hcrf.values.numerals import (
    Numbers,
    Numeral,
    decide_decimal,
    decimal_mark,
    find_numerals,
    scaled,
)
from hcrf.values.reader import (
    Clues,
    Evidence,
    Format,
    Parsed,
    Problem,
    Reader,
    Unreadable,
    Wanted,
    answers,
    flag,
    split_part,
)
from hcrf.values.shapes import Shapes
from hcrf_core.base.arrays import Ints

# A decade, a century or a half-known year is not a number: "1850s", "19th century", "19xx".
_PERIOD = re.compile(r"'?s\b|x\b", re.I)
_VAGUE = re.compile(r"xx|\?\?|(?:st|nd|rd|th)[ -]c(?:entury|\b)", re.I)
_CODE = re.compile(r"[A-Za-z]-?$")  # The digits of "A4" or "B-52" are part of a name.
_BRACKETED = re.compile(r"\s*\([^()]*\)\s*")
_NEGATIVES = "in brackets"


class NumberReader(Reader):
    arrow_type = pa.float64()

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self._mark = decimal_mark(wanted.format)

    def plan(self, shape: str) -> Numeral:
        found = find_numerals(split_part(shape)[1])
        if len(found) != 1:
            raise Unreadable(Problem.SEVERAL if found else Problem.UNREADABLE)
        only = found[0]
        is_period = only.numeral.length >= 3 and _PERIOD.match(only.after)
        if only.is_bound or is_period or _VAGUE.match(only.after) or _CODE.search(only.before):
            raise Unreadable
        return only.multiplied().numeral

    def decide(self, evidence: Evidence) -> Format:
        return decide_decimal(evidence, self._mark) | decide_negatives(evidence)

    def parse(self, texts: pa.StringArray) -> Parsed:
        shapes = Shapes(texts)
        plans, problems = self.plans(shapes, Numeral())
        numbers, brackets = Numbers(shapes, [[plan] for plan in plans]), Brackets(shapes, problems)

        def resolve(formats: Sequence[Format], columns: Ints) -> tuple[pa.Array, Ints]:
            digits, powers, found = numbers.resolve(formats, columns, problems)
            values, exact = self._values(numbers, digits, powers)
            found = flag(found, ~exact, Problem.UNREADABLE)
            return from_numpy(values * brackets.signs(formats, columns), found == 0), found

        return Parsed([numbers.clues(), brackets.clues], resolve)

    def _values(
        self, numbers: Numbers, digits: Ints, powers: Ints
    ) -> tuple[np.ndarray, np.ndarray]:
        values = numbers.floats(digits, powers)
        return values, np.isfinite(values)


class IntegerReader(NumberReader):
    arrow_type = pa.int64()

    def plan(self, shape: str) -> Numeral:
        numeral = super().plan(shape)
        return numeral if numeral.power else numeral.grouped()

    def _values(
        self, numbers: Numbers, digits: Ints, powers: Ints
    ) -> tuple[np.ndarray, np.ndarray]:
        values, exact = scaled(digits, powers)
        return values, exact & (numbers.fractions == 0)


class Brackets:
    """Accounts write negative numbers in brackets. If every value has them, they mean nothing."""

    def __init__(self, shapes: Shapes, problems: Ints) -> None:
        found = [bool(_BRACKETED.fullmatch(split_part(shape)[1])) for shape in shapes.distinct]
        self._bracketed = np.array(found, bool)[shapes.index]
        rows = np.flatnonzero(problems == 0)
        self.clues = Clues(["no brackets", "brackets"], self._bracketed[rows].astype(int), rows)

    def signs(self, formats: Sequence[Format], columns: Ints) -> Ints:
        negative = answers(formats, "negatives", [_NEGATIVES])[columns] == 0
        return np.where(self._bracketed & negative, -1, 1)


def decide_negatives(evidence: Evidence) -> Format:
    if not evidence["brackets"]:
        return {}
    return {"negatives": _NEGATIVES if evidence["no brackets"] else "with a minus"}
