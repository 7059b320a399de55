"""Reading amounts of money."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import from_numpy, strings
from hcrf.values.currencies import currency_of, groups_with, is_code, may_mean
from hcrf.values.numbers import Brackets, decide_negatives
from hcrf.values.numerals import (
    MAX_DIGITS,
    Found,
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
    flag,
    split_part,
)
from hcrf.values.shapes import LETTER, Shapes
from hcrf_core.base.arrays import Ints

PLACES = 4
AMOUNT = pa.decimal128(MAX_DIGITS, PLACES)

_SIGN = r"[$¢-¥֏؋৳฿៛\u20a0-\u20cf]"
_TOKEN = re.compile(rf"(?:[A-Z]{{1,3}} ?)?{_SIGN}|S/\.?|{LETTER}+(?:\.{LETTER}+)*\.?|\S")
_RANGE = re.compile(r"\s*(?:-|~|to|bis|à|a)\s*", re.I)
_UNKNOWN_SYMBOL = re.compile(rf"\s*([A-Z]{{2}}|(?![a-zA-Z]){LETTER}{{1,3}})\.?\s*")


class _Price(NamedTuple):
    numeral: Numeral
    currency: str | None


class MoneyReader(Reader):
    arrow_type = pa.struct({"amount": AMOUNT, "currency": pa.string()})

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self._mark, self._default = decimal_mark(wanted.format), None
        if wanted.default_unit is not None:
            self._default = currency_of(wanted.default_unit, True)
            if self._default is None:
                raise ValueError(f'{wanted.default_unit!r} is not a currency, as "USD" is.')

    def from_header(self, header: str) -> Wanted:
        words = _TOKEN.findall(header)
        codes = {w.upper() for w in words if currency_of(w.upper(), False) == w.upper()}
        found = {currency_of(w, False) for w in words if not w.isalpha()} - {None}
        found = {c for c in codes if c in words or c.lower() == words[-1]} or found
        if self._default or len(found) != 1:
            return self.wanted
        return replace(self.wanted, default_unit=found.pop())

    def plan(self, shape: str) -> _Price:
        before, part, after = split_part(shape)
        found = find_numerals(part)
        if not found:
            raise Unreadable
        if len(found) == 1:  # The currency of a part may be just outside it.
            only = found[0]
            found = [Found(only.numeral, before + only.before, only.after + after)]
        prices = _with_currencies(found, False) or _with_currencies(found, True)
        if len(prices) > 1 or (not prices and len(found) > 1):
            raise Unreadable(Problem.SEVERAL)
        at, price, currency, leading = prices[0] if prices else (0, *_without_currency(found[0]))
        neighbours = [price.before] * (at > 0) + [price.after] * (at < len(found) - 1)
        if any(_RANGE.fullmatch(text) or not text.strip() for text in neighbours):
            raise Unreadable(Problem.SEVERAL)
        if price.is_bound or price.numeral.denominator_count:
            raise Unreadable
        default, numeral = self._default, price.numeral
        if default and (not currency or (not is_code(currency) and may_mean(currency, default))):
            currency = default
        mark = numeral.group_mark
        if mark and not numeral.power and groups_with(currency, mark, leading):
            numeral = numeral.grouped()
        return _Price(numeral, currency)

    def decide(self, evidence: Evidence) -> Format:
        return decide_decimal(evidence, self._mark) | decide_negatives(evidence)

    def parse(self, texts: pa.StringArray) -> Parsed:
        shapes = Shapes(texts)
        plans, problems = self.plans(shapes, _Price(Numeral(), None))
        numbers, brackets = (
            Numbers(shapes, [[p.numeral] for p in plans]),
            Brackets(shapes, problems),
        )
        names = {name: i for i, name in enumerate(dict.fromkeys(p.currency for p in plans))}
        currencies = np.array([names[p.currency] for p in plans], np.int64)[shapes.index]
        rows = np.flatnonzero(problems == 0)
        shown = Clues([f"unit {name or 'none'}" for name in names], currencies[rows], rows)

        def resolve(formats: Sequence[Format], columns: Ints) -> tuple[pa.Array, Ints]:
            digits, powers, found = numbers.resolve(formats, columns, problems)
            units, exact = scaled(digits * brackets.signs(formats, columns), powers + PLACES)
            found = flag(found, ~exact | (np.abs(units) >= 10**MAX_DIGITS), Problem.UNREADABLE)
            valid = found == 0
            words = pa.py_buffer(np.column_stack([units, units >> 63]))  # These are 128 bits.
            amounts = pa.Array.from_buffers(
                AMOUNT, len(units), [from_numpy(valid).buffers()[1], words]
            )
            members = [amounts, strings(list(names)).take(from_numpy(currencies, valid))]
            fields = list(self.arrow_type)
            return pa.StructArray.from_arrays(
                members, fields=fields, mask=from_numpy(~valid)
            ), found

        return Parsed([numbers.clues(), brackets.clues, shown], resolve)


def _with_currencies(found: list[Found], thorough: bool) -> list[tuple[int, Found, str, bool]]:
    """The numerals that have a currency: the index, the numeral, the currency and if that leads.

    A currency between two numerals belongs to the one that it touches, or else to the first.
    """
    prices: list[tuple[int, Found, str, bool]] = []
    for i, item in enumerate(found):
        leading, rest = _currency_in(item.before, True, thorough)
        if i and not rest.strip() and prices and prices[-1][0] == i - 1 and not prices[-1][3]:
            leading = None  # The numeral before has taken it.
        if leading:
            minus = rest.endswith("-") and not (i and rest == "-") and not rest[-2:-1].isalnum()
            negative = minus or item.before.endswith("-")
            numeral = item.numeral._replace(sign=-1) if negative else item.numeral
            item = Found(numeral, rest, item.after)
        trailing, rest = _currency_in(item.after, False, thorough)
        if not trailing and (leading or thorough):
            item = item.multiplied()
            trailing, rest = _currency_in(item.after, False, thorough)
        if i < len(found) - 1 and not rest and item.after.startswith(" "):
            trailing = None  # As in "2 $5", it touches the next numeral.
        if trailing and not (leading and is_code(leading)) and (is_code(trailing) or not leading):
            prices.append((i, replace(item, after=rest), trailing, bool(leading)))
        elif leading:
            prices.append((i, item, leading, True))
    return prices


def _currency_in(text: str, at_end: bool, thorough: bool) -> tuple[str | None, str]:
    """The currency at one end of a text, and the rest of the text."""
    if at_end:
        text = text.removesuffix("-")
    tokens = list(_TOKEN.finditer(text))
    for size in range(1 if at_end else min(3, len(tokens)), 0, -1) if tokens else ():
        start, end = (tokens[-1].start(), len(text)) if at_end else (0, tokens[size - 1].end())
        word = text[start:end].strip()
        if not at_end and size == 1 and word == "$" and text[end : end + 2].isupper():
            word = text[end:].split()[0] + "$"  # Canadian French writes "$US".
        is_signed = size == 1 and not word[-1].isalpha()  # As in "SALE $", whose word is no prefix.
        for candidate in (word, word.rstrip("."), word[-1:] if is_signed else ""):
            if currency := currency_of(candidate, thorough):
                return currency, text[:start] if at_end else text[end:]
    return None, text


def _without_currency(found: Found) -> tuple[Found, str | None, bool]:
    """A lone number is a price unless the words after it make it a count of something else."""
    found = found.multiplied()
    if symbol := _UNKNOWN_SYMBOL.fullmatch(found.after):
        return found, symbol[1], False
    has_cents = 2 in (found.numeral.places_point, found.numeral.places_comma)
    if re.match(r"\s*%|\w", found.after) or (re.match(r"[\s-]+\w", found.after) and not has_cents):
        raise Unreadable
    return found, None, True
