"""Finding the time of day in a shape."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_tz
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from hcrf.values.languages import LocaleData, Vocabulary, leaves
from hcrf.values.reader import Problem, Unreadable
from hcrf.values.shapes import LETTER, Shapes, digits_of
from hcrf_core.base.arrays import Ints

SECOND = 1_000_000  # Times are in microseconds.
DAY = 86_400 * SECOND

_HALF = r"\s*(?i:[ap]\.?\ ?m\b\.?)"
_TIME = re.compile(
    rf"""(?<!0)(?<!0[./])(?P<hour>00?)
    (?:(?::|\ ?[h時时点시]\ ?)(?P<minute>00(?!0)|0(?=[分분]))
       (?:(?::|\ ?(?:min|[m分분])\ ?)(?P<second>00(?!0)|0(?=[秒초]))(?:[.,](?P<fraction>0+))?)?
     | \.(?P<dotted>00)(?:\.(?P<dotted_second>00))?(?={_HALF}|\ ?(?:Uhr|h|uur)\b)
     | (?={_HALF}|\ ?(?:Uhr|h|uur|o'clock)\b|[時时点시]))
    (?P<half>{_HALF})?
    (?:\ ?(?P<zone>Z|[A-Z]{{2,4}}T|UTC?|MSK|[ECMP]T)(?![A-Za-z]))?
    (?:\ ?(?P<sign>[+-])(?P<zone_hours>00?)(?::?(?P<zone_minutes>00))?(?![0/.:-]))?""",
    re.VERBOSE,
)
# A time such as 14.30 looks like a number or a date, unless it is alone or follows a whole date.
_DOTTED = re.compile(r"(^\D*|0000\.?\D+)(00?)\.(00)(?:\.(00))?(?![0.])")
_WORD_BEFORE = re.compile(rf"({LETTER}+)\.? ?$")
_WORD_AFTER = re.compile(rf" ?({LETTER}+(?:\. ?{LETTER}+)?)")
NO_HALF, AM, PM = range(3)
UNKNOWN_ZONE = 10_000


class Clock(NamedTuple):
    """Where a shape keeps a time. Each start counts the digits before it."""

    hour_start: int = 0
    hour_count: int = 0
    minute_count: int = 0
    second_count: int = 0
    fraction_count: int = 0
    half: int = NO_HALF
    zone: int = 0  # The minutes east of UTC that a zone's name stands for.
    zone_sign: int = 0
    zone_start: int = 0
    zone_hour_count: int = 0
    zone_minute_count: int = 0


def _halves(language: str, data: LocaleData) -> Iterator[tuple[str, int]]:
    for period, word in leaves(data.get("day_periods")):
        is_letter = len(word) == 1 and word.isascii()
        if not is_letter and period.startswith(("am", "morning", "pm", "afternoon", "evening")):
            yield word, AM if period.startswith(("am", "morning")) else PM


_HALVES = Vocabulary(_halves)


def with_colons(shape: str) -> str:
    return _DOTTED.sub(lambda m: m[1] + ":".join(filter(None, m.groups()[1:])), shape)


def without_times(shape: str) -> str:
    """The shape with spaces in place of its times."""
    return _TIME.sub(lambda match: " " * len(match[0]), shape)


def find_clock(shape: str) -> Clock:
    matches = list(_TIME.finditer(shape))
    if len(matches) != 1:
        raise Unreadable(Problem.SEVERAL if matches else Problem.INCOMPLETE)
    match = matches[0]
    is_iso = shape[: match.start()].endswith("0T")
    is_offset = match["second"] or match["zone"] or is_iso or re.search(" -0000", match[0])
    follows = re.search(r"\b0?0 ?- ?$", shape[: match.start()])
    has_date = re.search("0000|0[./-]0+[./-]0", shape)
    if (match["sign"] == "-" and not is_offset) or (follows and (match["sign"] or not has_date)):
        raise Unreadable(Problem.SEVERAL)  # It is a range, such as 10:00-12:00 or 9-11 am.
    return Clock(
        *digits_of(match, "hour"),
        len(match["minute"] or match["dotted"] or ""),
        len(match["second"] or match["dotted_second"] or ""),
        min(len(match["fraction"] or ""), 6),
        _half(match),
        _zone(match["zone"]) if match["zone"] and not match["sign"] else 0,
        {"+": 1, "-": -1, None: 0}[match["sign"]],
        *digits_of(match, "zone_hours"),
        len(match["zone_minutes"] or ""),
    )


def _half(match: re.Match[str]) -> int:
    if match["half"]:
        return AM if "a" in match["half"].lower() else PM
    shape = match.string
    before = _WORD_BEFORE.search(shape, 0, match.start())
    after = _WORD_AFTER.match(shape, match.end() + (shape[match.end() :][:1] in "分분秒초時时点시"))
    words = [found[1] for found in (after, before) if found and found[1] not in ("T", "at", "on")]
    # Chinese and Japanese write no space between the day and the half of the day.
    for word in [*words, *(word[-2:] for word in words if word[-1] > "\u2e80")]:
        if word != "am" and len(halves := _HALVES.meanings(word)) == 1:
            return next(iter(halves))
    return NO_HALF


@cache
def _zone(name: str) -> int:
    """The offset of a zone that RFC 2822 names, or whose name has one offset around the world."""
    parsed = parsedate_tz(f"1 Jan 2000 00:00 {name}")
    if name in ("Z", "UT", "UTC", "GMT") or (parsed and parsed[9]):
        return (parsed[9] or 0) // 60 if parsed else 0
    offsets = _zone_names()[name]
    return next(iter(offsets)) if len(offsets) == 1 else UNKNOWN_ZONE


@cache
def _zone_names() -> dict[str | None, set[int]]:
    names = defaultdict(set)
    for key in available_timezones():
        for month in (1, 7):
            moment = datetime(2024, month, 1, tzinfo=ZoneInfo(key))
            if (offset := moment.utcoffset()) is not None:
                names[moment.tzname()].add(int(offset.total_seconds()) // 60)
    return names


def read_clocks(shapes: Shapes, clocks: list[Clock]) -> tuple[Ints, Ints, np.ndarray]:
    """Each text's time of day and its zone's offset, in microseconds, and whether it is valid."""
    table = np.array(clocks, np.int16).reshape(-1, len(Clock._fields))
    plan: Any = Clock(*table.T.take(shapes.index, axis=1))
    parts, start = [], plan.hour_start
    for count in (plan.hour_count, plan.minute_count, plan.second_count, plan.fraction_count):
        parts.append(shapes.integers(start, count))
        start = start + count
    hour, minute, second, fraction = parts
    valid = (hour < np.where(plan.half == AM, 13, 24)) & (minute < 60) & (second < 60)
    hour = np.where(plan.half == NO_HALF, hour, hour % 12 + 12 * (plan.half == PM))
    times = ((hour * 60 + minute) * 60 + second) * SECOND
    times += fraction * 10 ** (6 - plan.fraction_count.astype(np.int64))
    hours = shapes.integers(plan.zone_start, plan.zone_hour_count)
    minutes = shapes.integers(plan.zone_start + plan.zone_hour_count, plan.zone_minute_count)
    offsets = (plan.zone + plan.zone_sign * (hours * 60 + minutes)) * 60 * SECOND
    return times, offsets, valid & (hours < 15) & (minutes < 60)
