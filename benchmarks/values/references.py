"""What each source's values state. A language model wrote these rules, one for each format.

A rule returns None for a text that states no single value, such as a range or `N/A`.
"""

import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

Rule = Callable[[str], Any]

_NAMED = r"[A-Z][a-z]+ \d{1,2}, \d{4}", "%B %d, %Y"
_US = r"\d{1,2}/\d{1,2}/\d{4}", "%m/%d/%Y"
_DATES = {
    "book-bookdepository": (r"\d{1,2} [A-Z][a-z]+ \d{4}", "%d %B %Y"),
    "book-waterstones": (_US[0], "%d/%m/%Y"),
    "job-dice": (r"\d\d?-\d\d?-\d{4}", "%m-%d-%Y"),
    "job-rightitjobs": (r"\d{4}-\d\d-\d\d", "%Y-%m-%d"),
    **dict.fromkeys(
        ["book-buy", "book-deepdiscount", "job-job", "job-nettemps", "job-techcentric"], _US
    ),
}
_NUMBER = r"(?:\d+[ -]+\d+/\d+|\d+/\d+|\d*\.\d+|\d+)"
_H, _W = rf"(?P<High>{_NUMBER})", rf"(?P<Wide>{_NUMBER})"
# How each museum starts a size, and the unit of those two numbers.
SIZES = {
    "s02": (rf"{_H} x {_W}(?: x {_NUMBER})? cm", "cm"),
    "s06": (rf"{_H}(?:cm)? x {_W}(?: x {_NUMBER})?cm", "cm"),
    "s07": (rf"{_H} x {_W}(?: x {_NUMBER})? inches", "in"),
    "s10": (rf"H: {_H} in, W: {_W} in", "in"),
    "s12": (rf"{_H} x {_W}(?: x {_NUMBER})? in\.", "in"),
    "s13": (rf"{_H} x {_W}(?: x {_NUMBER})? cm", "cm"),
    "s15": (rf"{_H} x {_W}(?: x {_NUMBER})? in\.", "in"),
    "s17": (rf"{_H} x {_W}(?: x {_NUMBER})? inches", "in"),
    "s22": (rf"{_H} x {_W}(?: x {_NUMBER})? in\.", "in"),
    "s23": (rf"{_H}(?:cm)? x {_W}(?: x {_NUMBER})?cm", "cm"),
    "s24": (rf"{_H} x {_W}(?: x {_NUMBER})? in\.", "in"),
    "s25": (rf"{_H} in HIGH x {_W} in WIDE", "in"),
    "s26": (rf"{_H} cm x {_W} cm", "cm"),
}


def day(source: str, text: str) -> date | None:
    pattern, form = _DATES.get(source, _NAMED)
    found = re.findall(pattern, text)
    try:
        return datetime.strptime(found[0], form).date() if len(found) == 1 else None
    except ValueError:
        return None


def year(source: str, text: str) -> int | None:
    found = re.fullmatch(r"(?:(?:ca?\.|about|circa) ?)?(\d{4})", text.strip(), re.IGNORECASE)
    return int(found[1]) if found else None


def dollars(source: str, text: str) -> Decimal | None:
    found = re.findall(r"\$ ?(\d[\d,]*(?:\.\d\d)?)", text)
    return Decimal(found[0].replace(",", "")) if len(found) == 1 else None


def celsius(source: str, text: str) -> float | None:
    found = re.fullmatch(r"(-?[\d.]+) ?(?:&deg;)?F", text)
    return (float(found[1]) - 32) / 1.8 if found else None


def kilometres_an_hour(source: str, text: str) -> float | None:
    found = re.match(r"([\d.]+) ?mph", text, re.IGNORECASE)
    return float(found[1]) * 1.609344 if found else None


def size(source: str, text: str) -> re.Match[str] | None:
    """Match the height and width at the start of a text, or after a caption such as `Sheet: `."""
    return re.match(rf"(?:[A-Za-z ().,]+: +)?{SIZES[source][0]}", text) if source in SIZES else None


def centimetres(source: str, number: str) -> float:
    value = float(sum(map(Fraction, re.split("[ -]+", number))))
    return value * {"in": 2.54, "cm": 1.0}[SIZES[source][1]]
