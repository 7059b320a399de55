"""Reading quantities, and converting them to one unit."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import from_numpy
from hcrf.values.numerals import (
    POINT,
    Found,
    Numbers,
    Numeral,
    decide_decimal,
    decimal_mark,
    find_numerals,
)
from hcrf.values.reader import (
    UNSETTLED,
    Clues,
    Evidence,
    Format,
    Parsed,
    Problem,
    Reader,
    Unreadable,
    Wanted,
    flag,
    split_part,
    with_prefix,
)
from hcrf.values.shapes import LETTER, Shapes, normal
from hcrf.values.units import Unit, Units
from hcrf_core.base.arrays import Ints

_JOINS_TERMS = re.compile(r"[\s,-]*(?:and )?")
_OFFERS_ANOTHER = re.compile(r"\s*(?:[(\[/|=,;]|or)?\s*(?:~|approx\.?|about)?\s*")
_BRACKET = re.compile(r"[()\[\];]")
_SIGNIFICANT = 12  # Rounding to these digits removes the noise of a conversion.


class _Term(NamedTuple):
    """One number of a quantity. `6' 2" (188 cm)` has three; the last restates the other two."""

    numeral: Numeral
    unit: Unit | None
    restates: bool = False


class QuantityReader(Reader):
    arrow_type = pa.float64()

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self._mark, self._units = decimal_mark(wanted.format), Units(wanted.unit or "")
        names = re.split("[-:]", wanted.default_unit) if wanted.default_unit else []
        self._defaults = [self._units.given(name) for name in names]

    def from_header(self, header: str) -> Wanted:
        """A header's unit is in brackets or at its end: "Height (cm)", "weight_kg", "tempF"."""
        words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|[_.,]", " ", normal(header)).split()
        endings = [" ".join(words[i:]).rstrip(":") for i in range(1, len(words))]
        for phrase in [*re.findall(r"[(\[](?:in )?(.+?)[)\]]", normal(header)), *endings]:
            phrase = re.sub(r"(?<=[a-z])2$", "²", re.sub(r"(?<=[a-z])3$", "³", phrase))
            if not self._defaults and (unit := self._units.find(phrase, False)):
                return replace(self.wanted, default_unit=unit.name)
        return self.wanted

    def plan(self, shape: str) -> list[_Term]:
        before, part, after = split_part(shape)
        found = find_numerals(part)
        if not found or any(item.is_bound for item in found):
            raise Unreadable
        terms = self._terms(found, False) or self._terms(found, True)
        if not terms:
            terms = self._without_unit(found, before, after)
        return [
            t._replace(numeral=t.numeral._replace(hint=POINT)) if t.unit and t.unit.customary else t
            for t in terms
        ]

    def _terms(self, found: list[Found], thorough: bool) -> list[_Term]:
        """The terms of a text that shows its unit."""
        read = [(item, *self._units.leading(item.after, thorough)) for item in found]
        if not any(unit for _, unit, _ in read):
            return []
        terms: list[_Term] = []
        gap = ""
        for item, unit, rest in read:
            if unit is None and self._units.is_foreign(item.after):
                gap += "0"
                continue
            last = terms[-1] if terms else None
            larger = last.unit.name if last and last.unit and not (gap + rest).strip(" )") else None
            if unit is None and (larger == "ft" or (larger, item.numeral.length) == ("m", 2)):
                unit = self._units.given("in" if larger == "ft" else "cm")  # As in 6'2 and 1m80.
            if unit is None:
                raise Unreadable(Problem.SEVERAL)
            if not last or not last.unit:
                terms.append(_Term(item.numeral, unit))
            elif _JOINS_TERMS.fullmatch(gap) and _divides(unit, last.unit):
                terms.append(
                    _Term(item.numeral._replace(sign=last.numeral.sign), unit, last.restates)
                )
            elif _OFFERS_ANOTHER.fullmatch(gap) and unit != last.unit and not last.restates:
                terms.append(_Term(item.numeral, unit, True))
            else:
                raise Unreadable(Problem.SEVERAL)
            gap = rest.removesuffix("-")
        return terms

    def _without_unit(self, found: list[Found], before: str, after: str) -> list[_Term]:
        """Take the unit from around the number, from the schema or header, or leave it open."""
        if len(found) > 1:  # With the default unit "ft-in", 6-2 is six feet and two inches.
            joined = all(item.after.strip() in ("-", ":") for item in found[:-1])
            if joined and len(found) == len(self._defaults) and not found[-1].after.strip():
                return [_Term(f.numeral, u) for f, u in zip(found, self._defaults, strict=True)]
            raise Unreadable(Problem.SEVERAL)
        only = found[0]
        if re.match(rf"[ °-]*(?:{LETTER}|[%\"'/])", only.after):
            raise Unreadable
        unit = self._unit_after(_BRACKET.split(after)[0]) if after else None
        caption = before + only.before
        if not unit and "#" not in caption and (shown := re.search(r"[(\[](.+?)[)\]]", caption)):
            unit = self._units.find(shown[1], False)
        if not unit and (self._unit_after(before) or self._unit_after(after)):
            raise Unreadable(Problem.UNIT)  # The field's unit is that of its other numbers.
        if not unit and len(self._defaults) == 1:
            unit = self._defaults[0]
        return [_Term(only.numeral, unit)]

    def _unit_after(self, context: str) -> Unit | None:
        """The first unit that follows a number in a part's context, where each number is "#"."""
        pieces = context.split("#")
        for thorough in (False, True):
            for piece in pieces:
                if len(piece.strip(" x×X")) and (unit := self._units.leading(piece, thorough)[0]):
                    return unit
        return None

    def decide(self, evidence: Evidence) -> Format:
        format, shown = decide_decimal(evidence, self._mark), with_prefix(evidence, "unit ")
        if shown.pop("none", 0):
            format["unit"] = next(iter(shown)) if len(shown) == 1 else UNSETTLED
        return format

    def parse(self, texts: pa.StringArray) -> Parsed:
        if self._units.has_powers:
            texts = _with_superscripts(texts)
        shapes = Shapes(texts)
        plans, problems = self.plans(shapes, [])
        numbers = Numbers(shapes, [[term.numeral for term in plan] for plan in plans])
        terms = [term for plan in plans for term in plan]
        sizes = _sizes([term.unit for term in terms])[:, numbers.at]
        restates = np.array([term.restates for term in terms], bool)[numbers.at]
        labels = [
            "unit "
            + (" and ".join(t.unit.name for t in plan if t.unit and not t.restates) or "none")
            for plan in plans
        ]
        rows = np.flatnonzero(problems == 0)

        def resolve(formats: Sequence[Format], columns: Ints) -> tuple[pa.Array, Ints]:
            digits, powers, found = numbers.resolve(formats, columns, problems)
            common = _sizes([self._common_unit(format) for format in formats])
            scales, offsets = np.where(np.isnan(sizes), common[:, columns[numbers.rows]], sizes)
            found = flag(found, numbers.in_texts(np.isnan(scales), len(found)), Problem.UNIT)
            values = numbers.floats(digits, powers) * scales + offsets
            stated, again, slack = (
                np.bincount(numbers.rows, weights, len(found))
                for weights in (
                    np.where(restates, 0, values),
                    np.where(restates, values, 0),
                    scales * 10.0 ** np.clip(powers, -20, 20),
                )
            )
            # A restatement may be rounded, but one that differs by more is another quantity.
            differs = np.abs(stated - again) > slack + 0.05 * np.abs(stated)
            found = flag(found, numbers.in_texts(restates, len(found)) & differs, Problem.SEVERAL)
            found = flag(found, ~np.isfinite(stated), Problem.UNREADABLE)
            converted = numbers.in_texts((scales != 1) | (offsets != 0), len(found))
            return from_numpy(np.where(converted, _rounded(stated), stated), found == 0), found

        return Parsed([numbers.clues(), Clues(labels, shapes.index[rows], rows)], resolve)

    def _common_unit(self, format: Format) -> Unit | None:
        name = format.get("unit", UNSETTLED)
        return None if name == UNSETTLED or " and " in name else self._units.given(name)


def _divides(small: Unit, large: Unit) -> bool:
    """Whether one unit is a whole number of another, as a foot is of inches."""
    ratio = large.scale / small.scale
    return ratio > 1.5 and abs(ratio - round(ratio)) < 1e-6


def _sizes(units: Sequence[Unit | None]) -> np.ndarray:
    """The scales and the offsets, with NaN for no unit."""
    pairs = [(unit.scale, unit.offset) if unit else (np.nan, np.nan) for unit in units]
    return np.array(pairs, np.float64).reshape(-1, 2).T


def _with_superscripts(texts: pa.StringArray) -> pa.StringArray:
    """A shape would lose the digit of "m2"."""
    for digit, raised in ("2²", "3³"):
        texts = pc.replace_substring_regex(texts, rf"(m|ft|in|yd|mi)\^?{digit}\b", rf"\1{raised}")
    return texts


def _rounded(values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        magnitudes = np.ceil(np.log10(np.abs(values)))
        scales = 10.0 ** np.clip(_SIGNIFICANT - magnitudes, 0, 22)
        return np.where(np.abs(values) < 1e-12, 0.0, np.round(values * scales) / scales)
