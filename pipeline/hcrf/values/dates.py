"""Reading dates, times of day, and the two together."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import from_numpy
from hcrf.values.calendar import (
    COMPACT,
    MONTHS,
    NAMED,
    SHORT,
    YEAR_FIRST,
    YEAR_LAST,
    Calendar,
    find_calendar,
)
from hcrf.values.clock import (
    DAY,
    SECOND,
    Clock,
    find_clock,
    read_clocks,
    with_colons,
    without_times,
)
from hcrf.values.languages import locale_named
from hcrf.values.reader import (
    STRAYS,
    UNSETTLED,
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
    with_prefix,
)
from hcrf.values.shapes import Shapes
from hcrf_core.base.arrays import Ints

ORDERS = ("month first", "day first", "year first")
_LAST_YEAR = 2200  # A later year belongs to another calendar, as the Thai 2563 does.
# A two-digit year is read as strptime reads it, from 1969 to 2068. One from 40 to 68 more likely
# lies in the past, and so casts doubt on its whole column.
_DOUBTFUL_YEAR, _PIVOT = 40, 69
_CENTURY = "1969 to 2068"
_MONTH_STARTS = np.arange("0000-01", f"{_LAST_YEAR + 1}-02", dtype="M8[M]").astype("M8[D]")
_NO_DATE = np.iinfo(np.int32).min
_FITS = [f"fits {bits:03b}" for bits in range(8)]  # The last bit is for the first of the orders.
_HEADER_FORMAT = re.compile(r"(?<![a-z])(dd\W?mm\W?yy|mm\W?dd\W?yy|yy\W?mm\W?dd)", re.I)


class _Days:
    """Some texts' dates in each of the three orders, as days since 1970."""

    def __init__(self, shapes: Shapes, plans: list[Calendar]) -> None:
        table = np.array([(p.layout, *p.numbers) for p in plans], np.int16).reshape(-1, 7)
        layout, *places = table.T.take(shapes.index, axis=1)
        a, b, c = (shapes.integers(places[i], places[i + 1]) for i in (0, 2, 4))
        self._words = sorted({plan.month for plan in plans if plan.month})
        numbers: dict[str | None, int] = {word: i for i, word in enumerate(self._words)}
        self._word = np.array([numbers.get(p.month, -1) for p in plans], np.int64)[shapes.index]
        self._short = (places[5] == 2) & (layout != YEAR_FIRST)
        self._day, self._year = a, np.where(self._short, _with_century(c), c)
        self._fixed = np.flatnonzero(layout == YEAR_FIRST)
        self._fixed_days = _days(a[self._fixed], b[self._fixed], c[self._fixed])
        self._named = np.flatnonzero(layout == NAMED)
        self._open = at = np.flatnonzero(layout >= YEAR_LAST)
        a, b, c, layout, year = a[at], b[at], c[at], layout[at], self._year[at]
        first_year = np.where(layout == SHORT, _with_century(a), 0)
        ymd: list[tuple[Ints, ...]] = [(year, a, b), (year, b, a), (first_year, b, c)]
        if (compact := layout == COMPACT).any():
            ymd = [
                tuple(np.where(compact, x, y) for x, y in zip(cut, apart, strict=True))
                for cut, apart in zip(_cut(a), ymd, strict=True)
            ]
        self._readings = np.array([_days(*parts) for parts in ymd])
        self._ends = [(name, n[layout == SHORT]) for name, n in (("first", a), ("last", c))]
        self._ends_rows = at[layout == SHORT]

    def clues(self) -> list[Clues]:
        fits = np.array([1, 2, 4]) @ (self._readings != _NO_DATE)
        short = np.flatnonzero(self._short)
        doubtful = (self._year[short] >= 2000 + _DOUBTFUL_YEAR).astype(np.int64)
        return [
            Clues(_FITS, fits, self._open),
            Clues([f"month {word}" for word in self._words], self._word[self._named], self._named),
            Clues(["short year", "doubtful year"], doubtful, short),
            *(
                Clues([f"{name} number {n}" for n in range(100)], numbers, self._ends_rows)
                for name, numbers in self._ends
                if len(numbers)
            ),
        ]

    def resolve(
        self, formats: Sequence[Format], columns: Ints, problems: Ints
    ) -> tuple[Ints, Ints]:
        days, why = np.full(len(columns), _NO_DATE), np.zeros(len(columns), np.int64)
        days[self._fixed] = self._fixed_days

        at = self._named
        months = self._months(formats)[columns[at], self._word[at]]
        days[at] = _days(self._year[at], months, self._day[at])
        why[at[months == 0]] = Problem.LANGUAGE

        at, readings = self._open, self._readings
        order = answers(formats, "order", ORDERS)[columns[at]]
        latest = readings.max(axis=0)
        days[at] = np.where(order < 0, latest, readings[order, np.arange(len(at))])
        why[at[(days[at] == _NO_DATE) & (latest != _NO_DATE)]] = Problem.CONTRARY
        why[at[(order < 0) & ((readings != latest) & (readings != _NO_DATE)).any(axis=0)]] = (
            Problem.ORDER
        )

        problems = np.where(problems == 0, why, problems)
        problems = flag(problems, days == _NO_DATE, Problem.UNREADABLE)
        doubted = answers(formats, "century", [UNSETTLED])[columns] == 0
        return days, flag(problems, self._short & doubted, Problem.CENTURY)

    def _months(self, formats: Sequence[Format]) -> Ints:
        """The number of each month's name under each format, or 0."""
        table = np.zeros((len(formats), len(self._words)), np.int64)
        for i, word in enumerate(self._words):
            months = list(MONTHS.meanings(word))
            names = [str(month) for month in range(1, 13)]
            table[:, i] = months[0] if len(months) == 1 else answers(formats, word, names) + 1
        return table


def _with_century(years: Ints) -> Ints:
    return years + np.where(years < _PIVOT, 2000, 1900)


def _cut(digits: Ints) -> list[tuple[Ints, Ints, Ints]]:
    """The year, month and day of eight digits in each order, if the year is near our own."""
    first, last = (np.where(abs(year - 2000) <= 100, year, 0) for year in divmod(digits, 10_000))
    a, b = digits // 1_000_000, digits // 10_000 % 100
    return [(last, a, b), (last, b, a), (first, digits // 100 % 100, digits % 100)]


def _days(year: Ints, month: Ints, day: Ints) -> Ints:
    valid = (year > 0) & (year <= _LAST_YEAR) & (month > 0) & (month <= 12) & (day > 0)
    starts, at = _MONTH_STARTS.view(np.int64), np.where(valid, year * 12 + month - 1, 0)
    days = starts[at] + day - 1
    return np.where(valid & (days < starts[at + 1]), days, _NO_DATE)


class TimeReader(Reader):
    arrow_type = pa.time64("us")

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self._spacing = _spacing(wanted.format or "")

    def plan(self, shape: str) -> Clock:
        return find_clock(with_colons(split_part(shape)[1]))

    def parse(self, texts: pa.StringArray) -> Parsed:
        shapes = Shapes(_spaced(texts, self._spacing))
        plans, problems = self.plans(shapes, Clock())
        times, _, valid = read_clocks(shapes, plans)
        problems = np.where(problems == Problem.INCOMPLETE, Problem.UNREADABLE, problems)
        problems = flag(problems, ~valid, Problem.UNREADABLE)
        values = from_numpy(np.where(valid, times, 0), problems == 0).view(self.arrow_type)
        return Parsed([], lambda formats, columns: (values, problems))


class DateReader(Reader):
    arrow_type = pa.date32()

    def __init__(self, wanted: Wanted) -> None:
        super().__init__(wanted)
        self._order = self._language = None
        self._spacing, self._century = _spacing(wanted.format or ""), "%y" in (wanted.format or "")
        if wanted.format not in (None, "%s"):
            self._order, self._language = _read_format(wanted.format or "")

    def from_header(self, header: str) -> Wanted:
        if self.wanted.format is None and (match := _HEADER_FORMAT.search(header)):
            formats = {"d": "%d/%m/%Y", "m": "%m/%d/%Y", "y": "%Y/%m/%d"}
            return replace(self.wanted, format=formats[match[1][0].lower()])
        return self.wanted

    def plan(self, shape: str) -> tuple[Calendar, Clock]:
        shape = split_part(shape)[1]
        return find_calendar(without_times(shape), shape), Clock()

    def decide(self, evidence: Evidence) -> Format:
        format = _decide_months(with_prefix(evidence, "month "), self._language)
        if any(evidence[name] for name in _FITS[1:]):
            format["order"] = self._order or _decide_order(evidence)
        if evidence["short year"] or evidence["doubtful year"]:
            doubted = evidence["doubtful year"] and not self._century
            format["century"] = UNSETTLED if doubted else _CENTURY
        return format

    def parse(self, texts: pa.StringArray) -> Parsed:
        if self.wanted.format == "%s":
            return self._parse_seconds(texts)
        shapes = Shapes(_spaced(texts, self._spacing))
        plans, problems = self.plans(shapes, (Calendar(), Clock()))
        dates = _Days(shapes, [calendar for calendar, _ in plans])
        times: Any = 0
        if self.wanted.type == "datetime":
            clocks, offsets, valid = read_clocks(shapes, [clock for _, clock in plans])
            problems = flag(problems, ~valid | (np.abs(offsets) > DAY), Problem.UNREADABLE)
            times = clocks - offsets

        def resolve(formats: Sequence[Format], columns: Ints) -> tuple[pa.Array, Ints]:
            days, found = dates.resolve(formats, columns, problems)
            return self._array(np.where(found == 0, days, 0) * DAY + times, found), found

        return Parsed(dates.clues(), resolve)

    def _parse_seconds(self, texts: pa.StringArray) -> Parsed:
        """Read Unix times, in seconds or in milliseconds."""
        shapes = Shapes(texts)
        matches = [
            re.fullmatch(r"\s*(0{1,13})(?:\.0*)?\s*", split_part(s)[1]) for s in shapes.distinct
        ]
        counts = np.array([len(m[1]) if m else 0 for m in matches], np.int64)[shapes.index]
        times = shapes.integers(0 * counts, counts) * np.where(counts > 11, 1000, SECOND)
        problems = np.where((counts == 0) | (counts == 11), Problem.UNREADABLE, 0)
        return Parsed([], lambda formats, columns: (self._array(times, problems), problems))

    def _array(self, microseconds: Ints, problems: Ints) -> pa.Array:
        is_date = self.wanted.type == "date"
        values = (microseconds // DAY).astype(np.int32) if is_date else microseconds
        return from_numpy(values, problems == 0).view(self.arrow_type)


class DateTimeReader(DateReader):
    arrow_type = pa.timestamp("us")

    def plan(self, shape: str) -> tuple[Calendar, Clock]:
        shape = with_colons(split_part(shape)[1])
        calendar = find_calendar(without_times(shape), shape)
        if "0" not in shape:
            raise Unreadable
        return calendar, find_clock(shape)


def _decide_order(evidence: Evidence) -> str:
    """The order that far fewer values contradict than contradict each other one."""
    misfits = [sum(evidence[_FITS[b]] for b in range(1, 8) if not b >> i & 1) for i in range(3)]
    first, last = (with_prefix(evidence, f"{end} number ") for end in ("first", "last"))
    if len(first) > len(last) and misfits[2] >= min(misfits[:2]):
        del misfits[2]  # In 25/12/10 either end may be the year, but days vary more than years.
    best, second = sorted(misfits)[:2]
    return ORDERS[misfits.index(best)] if best < STRAYS * second else UNSETTLED


def _decide_months(words: Evidence, language: str | None) -> Format:
    """Settle a name such as "listopad", which is November in Polish and October in Croatian."""
    meanings = {word: MONTHS.meanings(word) for word in words}
    known = Counter(name for m in meanings.values() for name in set().union(*m.values()))
    likeliest = {name for name, count in known.items() if count == max(known.values())}
    format = {}
    for word, months in meanings.items():
        if len(months) > 1:
            fitting = [
                m for m, names in months.items() if names & ({language} if language else likeliest)
            ]
            format[word] = str(fitting[0]) if len(fitting) == 1 else UNSETTLED
    return format


def _read_format(format: str) -> tuple[str, str | None]:
    """The order and the language that a strptime format or a locale's name gives."""
    if "%" not in format and (locale := locale_named(format)):
        letter = re.findall("[Mdy]", locale.date_formats["short"].pattern)[0]
        return ORDERS["Mdy".index(letter)], locale.language
    expanded = format.replace("%F", "%Y%m%d").replace("%D", "%m%d%y")
    kinds = {"m": 0, "b": 0, "B": 0, "d": 1, "e": 1, "y": 2, "Y": 2}
    found = [kinds[code] for code in re.findall("%-?(.)", expanded) if code in kinds]
    if found not in ([0, 1, 2], [1, 0, 2], [2, 0, 1]):
        raise ValueError(
            f"{format!r} is not a format of dates. Give the day, the month and the year, as in "
            '"%d/%m/%Y", or a locale, such as "en_GB". For years alone, use type = "integer".'
        )
    return ORDERS[found[0]], None


def _spacing(format: str) -> tuple[str, str] | None:
    """A pattern and its replacement, which separate the numbers of a format like %y%m%d."""
    codes = re.findall("%(.)", format)
    if not re.search("%[YymdHM]%[YymdMS]", format) or set(codes) - set("YymdHMS"):
        return None
    pattern = r"[T _-]?".join(r"(\d{4})" if code == "Y" else r"(\d\d)" for code in codes)
    marks = [" " if c == "H" else ":" if c in "MS" else "/" * bool(i) for i, c in enumerate(codes)]
    return rf"\b{pattern}(Z|\b)", "".join(rf"{m}\{i + 1}" for i, m in enumerate([*marks, ""]))


def _spaced(texts: pa.StringArray, spacing: tuple[str, str] | None) -> pa.StringArray:
    return pc.replace_substring_regex(texts, *spacing) if spacing else texts
