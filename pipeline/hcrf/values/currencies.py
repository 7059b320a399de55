"""The symbols, codes and names of currencies, from CLDR."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from hcrf.values.languages import (
    LocaleData,
    Vocabulary,
    fold,
    leaves,
    locale_data,
    locale_named,
    official_languages,
)
from hcrf.values.shapes import normal


@cache
def _homes() -> dict[str, list[str]]:
    """The territories in which each currency is legal tender today."""
    from babel.core import get_global

    homes = defaultdict(list)
    for territory, history in get_global("territory_currencies").items():
        for code, _, end, tender in history:
            if tender and not end:
                homes[code].append(territory)
    return dict(homes)


def is_code(text: str) -> bool:
    return text in locale_data("en")["currency_names"] and text != "XXX"


def _names(language: str, data: LocaleData) -> Iterator[tuple[str, str]]:
    """A language's symbols and names for the currencies of the places that speak it."""
    for code, territories in _homes().items():
        if language == "en" or any(
            language in official_languages().get(t, ()) for t in territories
        ):
            symbol = data.get("currency_symbols", {}).get(code, "")
            if len(symbol.encode()) > 1:
                yield symbol, code
            for _, name in leaves(data.get("currency_names_plural", {}).get(code)):
                yield name, code
                if language == "en":
                    yield name.split()[-1], code


_NAMES = Vocabulary(_names)


@cache
def _international() -> dict[str, str]:
    """The symbols that mean one currency everywhere, such as € and US$."""
    return {
        normal(symbol): code for code, symbol in locale_data("root")["currency_symbols"].items()
    }


@cache
def currency_of(word: str, thorough: bool) -> str | None:
    """The ISO code for a word or symbol, or the symbol itself if several currencies share it.

    Only a thorough search knows the words of other languages than English.
    """
    if word in _international():
        return _international()[word]
    if is_code(word) or word.upper() in _international().values():
        return word.upper()
    if not word:
        return None
    if prefixed := re.fullmatch(r"([A-Z]{2,3}) ?[$£¥]", word):  # As in "AU $" and "USD $".
        codes = [code for code, homes in _homes().items() if prefixed[1] in (code, *homes)]
        return codes[0] if len(codes) == 1 else None
    if re.fullmatch(r"[A-Z]?[$¥]|Rs\.?", word):
        return word.rstrip(".")
    is_symbol = len(word) == 1 and unicodedata.category(word) == "Sc"
    codes = [*(_NAMES.meanings(word) if thorough or is_symbol else _NAMES.english(word))]
    if len(codes) == 1:
        return codes[0]
    return word.rstrip(".") if codes or is_symbol else None


@cache
def may_mean(symbol: str, code: str) -> bool:
    """Whether a symbol that several currencies share can stand for this one."""
    own = [locale.currency_symbols.get(code, "") for locale in _home_locales(code)]
    own.append(locale_data("root")["currency_symbols"].get(code, ""))
    return any(fold(symbol[-1]) in fold(s) for s in own) or code in _NAMES.meanings(symbol)


@cache
def groups_with(currency: str | None, mark: str, leading: bool) -> bool:
    """Whether the mark in a price such as $1,234 stands between groups of digits.

    It does if the currency has no thousandths, and its users do not write decimals with that mark.
    After a leading currency, a comma is read as English writes it.
    """
    from babel.numbers import get_currency_precision

    if currency and is_code(currency):
        codes = [currency]
    else:
        codes = ["USD"] if not currency or "$" in currency else [*_NAMES.meanings(currency)]
    places = {get_currency_precision(code) for code in codes}
    if places == {0} or 3 in places:
        return places == {0}
    if mark == "," and leading:
        return True
    homes = [locale for code in codes for locale in _home_locales(code)]
    return 2 * [home.number_symbols["latn"]["decimal"] for home in homes].count(mark) < len(homes)


@cache
def _home_locales(code: str) -> list[Any]:
    """The main locale of a currency's own territory, or of the first few that use it."""
    homes = [home for home in _homes().get(code, []) if official_languages().get(home)]
    territories = [code[:2]] if code[:2] in homes else homes[:3]
    names = [f"{official_languages()[territory][0]}_{territory}" for territory in territories]
    return [locale for locale in map(locale_named, names) if locale]
