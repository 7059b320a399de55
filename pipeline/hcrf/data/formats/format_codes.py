"""Applies a workbook's format code, such as `0.0%` or `d-mmm-yy` (ECMA-376, part 1, 18.8.31)."""

import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import takewhile
from typing import Any

Tokens = list[str]

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|[?#0]+/(?:[?#0]+|\d+)'
    r"|y+|m+|d+|h+|s+(?:\.0+)?|.",
    re.IGNORECASE | re.DOTALL,
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d+\.?\d*)\]")
_TESTS = {"<=": "le", ">=": "ge", "<>": "ne", "<": "lt", ">": "gt", "=": "eq"}
_PADDING = {"0": "0", "#": "", "?": ""}  # What each place shows where the number has no digit.
_UNIT = re.compile(r"(\[(?=[hms]))?(([ymdhs])\3*)(\.0+)?\]?")
_LENGTHS = {"h": timedelta(hours=1), "m": timedelta(minutes=1), "s": timedelta(seconds=1)}
_DAY_ZERO = datetime(1899, 12, 31)


def shown(value: Any, code: str | None) -> str:
    """A value that has no format, or that its format hides, is given plainly."""
    if code is None or isinstance(value, bool):
        return _plain(value)
    if isinstance(value, date | time | timedelta):
        return _moment(value, _sections(code)[0]).strip() or _plain(value)
    if not isinstance(value, int | float) or not abs(value) < float("inf"):
        return _plain(value)
    tokens, signed = _section(value, _sections(code))
    text = _number(abs(Decimal(_plain(value))), tokens).strip()
    # A negative number that is rounded to zero loses its sign.
    minus = signed and value < 0 and text != _number(Decimal(0), tokens).strip()
    return "-" * minus + text if text else _plain(value)


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    if isinstance(value, time) and not value.second:
        return value.isoformat("minutes")
    return str(value)


@lru_cache(maxsize=1000)
def _sections(code: str) -> list[Tokens]:
    sections: list[Tokens] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section(value: float, sections: list[Tokens]) -> tuple[Tokens, bool]:
    """The section that applies, and whether a minus sign must be added to it."""
    sections = [tokens for tokens in sections[:3] if "@" not in tokens] or [["General"]]
    conditions = [_CONDITION.search("".join(tokens)) for tokens in sections]
    if any(conditions):
        for tokens, test in zip(sections, conditions, strict=True):
            if not test or getattr(operator, _TESTS[test[1]])(value, float(test[2])):
                return tokens, not (test and test[1][0] == "<" and float(test[2]) == 0)
        return [], False
    usual = 1 if value < 0 else 2 if value == 0 else 0
    return (sections[usual], False) if usual < len(sections) else (sections[0], True)


def _literal(token: str) -> str:
    if currency := re.match(r"\[\$([^-\]]*)", token):
        return currency[1]
    return {'"': token[1:-1], "\\": token[1:], "_": " ", "*": "", "[": ""}.get(token[0], token)


def _number(value: Decimal, tokens: Tokens) -> str:
    for i, token in enumerate(tokens):
        before, after = tokens[:i], tokens[i + 1 :]
        if token.lower() == "general":
            return "".join([*map(_literal, before), f"{value:f}", *map(_literal, after)])
        if token.lower() in ("e+", "e-"):
            power = Decimal(f"{value:.{max(before.count('0') - 1, 0)}e}").adjusted() if value else 0
            whole = sum(place in _PADDING for place in takewhile(lambda t: t != ".", before))
            if whole > 1 and "#" in before:  # In engineering notation, powers are its multiples.
                power -= power % whole
            sign = "-" if power < 0 else token[1].strip("-")
            exponent = _decimal(Decimal(abs(power)), after)
            return f"{_decimal(value.scaleb(-power), before)}{token[0]}{sign}{exponent}"
        if token[0] in "?#0" and "/" in token:
            return _fraction(value, before, token.partition("/")[2]) + "".join(map(_literal, after))
    return _decimal(value, tokens)


def _fraction(value: Decimal, before: Tokens, below: str) -> str:
    if below.isdigit() and int(below):
        top, bottom = round(value * int(below)), int(below)
    else:
        top, bottom = Fraction(value).limit_denominator(10 ** len(below) - 1).as_integer_ratio()
    whole, top = divmod(top, bottom) if _PADDING.keys() & before else (0, top)
    return _decimal(Decimal(whole), before) + (f"{top}/{bottom}" if top else "0" * (not whole))


def _decimal(value: Decimal, tokens: Tokens) -> str:
    places = [i for i, token in enumerate(tokens) if token in _PADDING]
    parts = [_literal(token) for token in tokens]
    if not places:
        return "".join(parts)
    point = tokens.index(".") if "." in tokens else len(tokens)
    left, right = [i for i in places if i < point], [i for i in places if i > point]
    commas = [i for i, token in enumerate(tokens) if token == "," and i > places[0]]
    thousands = sum(set(tokens[places[-1] + 1 : i + 1]) == {","} for i in commas)
    scaled = value.scaleb(2 * tokens.count("%") - 3 * thousands + len(right))
    digits = f"{scaled.to_integral_value(ROUND_HALF_UP):f}".zfill(len(right))
    whole, decimals = digits[: len(digits) - len(right)], digits[len(digits) - len(right) :]
    whole, decimals = whole.lstrip("0"), decimals.rstrip("0")
    if whole and any(i < places[-1] for i in commas):
        whole = f"{int(whole):,}"
    for i in commas:
        parts[i] = ""
    for n, i in enumerate(right):
        parts[i] = decimals[n : n + 1] or _PADDING[tokens[i]]
    for i in reversed(left):
        whole, parts[i] = whole[:-1], whole[-1:] or _PADDING[tokens[i]]
    first = min(point, places[0])
    parts[first] = whole + parts[first]
    return "".join(parts)


def _moment(value: date | time | timedelta, tokens: Tokens) -> str:
    if isinstance(value, timedelta) and value < timedelta(0):
        return "-" + _moment(-value, tokens).strip()
    if isinstance(value, timedelta):
        at = _DAY_ZERO + value
    elif isinstance(value, time):
        at = datetime.combine(_DAY_ZERO, value)
    else:
        at = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [token.lower() for token in tokens]
    parts = [_literal(token) for token in tokens]
    found = [(i, unit) for i, code in enumerate(codes) if (unit := _UNIT.fullmatch(code))]
    places = max((len(unit[4] or ".") - 1 for _, unit in found), default=0)
    at += min(timedelta(seconds=0.5 / 10**places), datetime.max - at)  # Seconds are rounded.
    hour = at.hour
    for i, code in enumerate(codes):
        if code in ("am/pm", "a/p"):
            marks = (tokens[i] if code == "a/p" else "AM/PM").split("/")
            parts[i], hour = marks[at.hour >= 12], at.hour % 12 or 12
    letters = "".join(unit[3] for _, unit in found)
    for n, (i, unit) in enumerate(found):
        elapsed, run, letter, decimals = unit.groups("")
        if elapsed:
            parts[i] = f"{(at - _DAY_ZERO) // _LENGTHS[letter]:0{len(run)}}"
        elif letter == "y":
            parts[i] = str(at.year)[-2 if len(run) < 3 else 0 :]
        elif letter in "md" and len(run) > 2:
            name = at.strftime("%B" if letter == "m" else "%A")
            parts[i] = name[: {3: 3, 5: 1}.get(len(run))]
        else:  # After hours or before seconds, `m` means minutes.
            minutes = letters[:n].endswith("h") or letters[n + 1 :].startswith("s")
            m = at.minute if minutes else at.month
            number = {"m": m, "d": at.day, "h": hour, "s": at.second}[letter]
            parts[i] = f"{number:0{len(run)}}" + f".{at.microsecond:06}"[: len(decimals)]
    return "".join(parts)
