"""Units: their names come from CLDR, and their sizes from Pint.

Pint alone would read too much as a unit: to it "19th" is a length and "5 am" is five attometres.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from hcrf.values.languages import LocaleData, Vocabulary, fold, leaves, locale_data
from hcrf.values.shapes import LETTER, normal

# On the web, the symbols of these units nearly always mean something else.
_MISLEADING = re.compile(
    "calorie|century|chain|dot|dram|grain|megaliter|milliinch|parsec|picometer|point|quarter|rin|rod"
)
_PINT_NAMES = {
    "foodcalorie": "kilocalorie",
    "inch-ofhg": "inHg",
    "millimeter-ofhg": "mmHg",
    "ounce-troy": "troy_ounce",
    "gallon-imperial": "imperial_gallon",
    "newton-meter": "newton meter",
    "pound-force-foot": "foot_pound",
}
# CLDR lacks these spellings. Some are another unit too, but one of another kind.
_SPELLINGS = {
    "gram": ["gr", "grs", "gm", "gms"],
    "kilometer per hour": ["kmh", "kmph"],
    "square meter": ["sqm", "qm"],
    "cubic centimeter": ["cc"],
    "fluid_ounce": ["oz"],
    "inHg": ["in"],
    "mmHg": ["mm"],
}
_WORD = rf"""°? ?{LETTER}+[²³]?|''|["'%‰]"""
_PHRASE = re.compile(rf"[ .]*[-/·]? ?(?:{_WORD})")
_MAX_WORDS = 4


class Unit(NamedTuple):
    """A value in this unit is `value * scale + offset` in the wanted one."""

    name: str
    scale: float
    offset: float
    customary: bool  # It is an English unit, and so goes with the decimal point.


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@lru_cache(4096)
def _parsed(name: str) -> Any:
    """Pint's unit, or None. Its parser raises errors of many kinds."""
    try:
        return _registry().parse_units(name) if re.fullmatch(r"[^\d\s].{0,60}", name) else None
    except Exception:
        return None


@cache
def _pint_name(cldr_name: str) -> str | None:
    name = cldr_name.split("-", 1)[-1]
    spelt = re.sub(r"(square|cubic)-", r"\1 ", name.replace("-per-", " per ")).replace("-", "_")
    spelt = _PINT_NAMES.get(name, spelt)
    return None if _MISLEADING.fullmatch(name) or _parsed(spelt) is None else spelt


def _names(language: str, data: LocaleData) -> Iterator[tuple[str, tuple[str, str]]]:
    if language == "en":
        yield from ((word, (name, word)) for name, words in _SPELLINGS.items() for word in words)
    for table in ("unit_patterns", "unit_display_names"):
        for cldr_name, forms in data.get(table, {}).items():
            if name := _pint_name(cldr_name):
                for form, pattern in leaves(forms):
                    if form != "per" and (word := normal(pattern.replace("{0}", "")).strip()):
                        yield word, (name, word)
                        if re.fullmatch(r"°[CF]", word):
                            yield from [(w, (name, w)) for w in (word[1], f"degrees {word[1]}")]


_NAMES = Vocabulary(_names)


def _kind(unit: Any) -> Any:
    """Units of one kind convert to each other. Unlike dimensions, kinds tell bytes from angles."""
    return _registry().get_root_units(unit, check_nonmult=False)[1]


def _wanted_unit(name: str) -> Any:
    """The unit that a schema means. To Pint, "C" is the coulomb and "mb" the millibarn."""
    words = _NAMES.english(name)
    own = [(unit, word) for unit, word in words if word not in _SPELLINGS.get(unit, ())]
    meant = {_parsed(unit) for unit, word in own or words if word == normal(name)}
    if name in ("C", "F"):
        return _parsed(f"deg{name}")
    unit = meant.pop() if len(meant) == 1 else _parsed(re.sub(r"(?<=[mt])([23])$", r"^\1", name))
    if unit is None:
        raise ValueError(f'{name!r} is not a unit, as "cm", "kg", "km/h" and "°C" are.')
    return unit


class Units:
    """The units that convert to one that is wanted."""

    def __init__(self, wanted: str) -> None:
        self._spelt, self._wanted = wanted, _wanted_unit(wanted)
        self._kind = _kind(self._wanted)
        names = filter(None, map(_pint_name, locale_data("en")["unit_patterns"]))
        units = [self._unit(unit) for unit in map(_parsed, names) if _kind(unit) == self._kind]
        self._everyday = {unit[1:3]: unit for unit in [self._unit(self._wanted), *units]}
        self._named = {unit.name: unit for unit in self._everyday.values()}
        self.find = lru_cache(4096)(self._find)

    @property
    def has_powers(self) -> bool:
        """Whether its units are areas or volumes."""
        return bool(re.search(r"meter \*\* [23]", str(self._kind)))

    def given(self, name: str) -> Unit:
        """A unit that the schema names, or that `find` has named."""
        unit = self._named.get(name) or self.find(name, False) or self._from_pint(name)
        if unit := unit or self.find(name, True):
            return unit
        raise ValueError(f"{name!r} is not a unit that converts to {self._spelt}.")

    def leading(self, text: str, thorough: bool) -> tuple[Unit | None, str]:
        """The unit with which a text starts, and the rest of the text."""
        ends = [0]
        while len(ends) <= _MAX_WORDS and (match := _PHRASE.match(text, ends[-1])):
            ends.append(match.end())
        for end in ends[:0:-1]:
            phrase, rest = text[:end].strip(" -").replace("''", '"'), text[end:]
            if unit := self.find(phrase, thorough):
                return unit, rest.removeprefix(".")
            if end > ends[1] and _NAMES.english(phrase):
                break  # The metres of "m/s" and the miles of "miles per hour" are not lengths.
        return None, text

    def is_foreign(self, text: str) -> bool:
        """Whether a text starts with a unit of another kind."""
        match = _PHRASE.match(text)
        return bool(
            match and len(fold(match[0])) > 1 - (match[0] == "%") and _NAMES.english(match[0])
        )

    def _find(self, phrase: str, thorough: bool) -> Unit | None:
        """Only a thorough search knows other languages than English, and Pint's rarer units."""
        english = [*_NAMES.english(phrase)]
        units = self._choose(phrase, english)
        if not units and fold(phrase) == fold(self._spelt):
            units = [self._unit(self._wanted)]
        if not units and not english:
            aliases = filter(None, map(self._from_pint, (phrase, phrase.lower())))
            units = [unit for unit in aliases if unit.name in self._named][:1]
        if not units and not english and thorough:
            units = self._choose(phrase, [*_NAMES.meanings(phrase)])
            if not units and ("/" in phrase or (phrase[1:] and not phrase.islower())):
                return self._from_pint(phrase)
        return units[0] if len(units) == 1 else None

    def _choose(self, phrase: str, meanings: list[tuple[str, str]]) -> list[Unit]:
        """The meanings that are units of the wanted kind.

        Between "MB" and "Mb" the last letter decides. The "m" of minutes or months is the one that
        is near the wanted unit in size.
        """
        fitting = [(unit, word) for name, word in meanings if (unit := self._from_pint(name))]
        units = {u for u, word in fitting if word[-1] == phrase[-1]} or {u for u, _ in fitting}
        if len(units) > 1 and max(u.scale for u in units) > 1000 * min(u.scale for u in units):
            units = {unit for unit in units if 0.01 < unit.scale < 100}
        return list(units)

    def _from_pint(self, name: str) -> Unit | None:
        parsed = _parsed(name)
        if parsed is None or _kind(parsed) != self._kind:
            return None
        unit = self._unit(parsed)
        return self._everyday.get(unit[1:3], unit)

    def _unit(self, unit: Any) -> Unit:
        registry = _registry()
        offset, thousand = (registry.Quantity(x, unit).m_as(self._wanted) for x in (0.0, 1000.0))
        first = re.split(r"\W|_per_", str(unit))[0]
        customary = first in registry.get_system("US").members
        scale = (thousand - offset) / 1000
        return Unit(f"{unit:~P}", float(f"{scale:.15g}"), float(f"{offset:.15g}"), customary)
