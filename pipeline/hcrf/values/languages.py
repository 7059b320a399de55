"""The words of the world's official languages, from the Unicode CLDR data that Babel carries.

English is loaded first. The other languages take a quarter of a second, so they are loaded only
for a word that English lacks.
"""

import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Generic, TypeVar

from hcrf.values.shapes import normal

Meaning = TypeVar("Meaning")
LocaleData = Mapping[str, Any]


class Vocabulary(Generic[Meaning]):
    """The meanings of words, which `extract(language, data)` yields as pairs for each language."""

    def __init__(self, extract: Callable[[str, LocaleData], Iterable[tuple[str, Meaning]]]) -> None:
        self._extract = extract
        self._tables: dict[bool, dict[str, dict[Meaning, set[str]]]] = {}

    def english(self, word: str) -> dict[Meaning, set[str]]:
        return self._table(True).get(fold(word), {})

    def meanings(self, word: str) -> dict[Meaning, set[str]]:
        """Each meaning of a word, with the languages that give it. English has the last say."""
        return self.english(word) or self._table(False).get(fold(word), {})

    def _table(self, english: bool) -> dict[str, dict[Meaning, set[str]]]:
        if english not in self._tables:
            table: dict[str, dict[Meaning, set[str]]] = defaultdict(lambda: defaultdict(set))
            for language in ["en", "en_GB"] if english else _languages():
                for word, meaning in self._extract(language, locale_data(language)):
                    table[fold(word)][meaning].add(language)
            self._tables[english] = table
        return self._tables[english]


def fold(word: str) -> str:
    """A word without its case, its full stops and its spaces."""
    return re.sub(r"[\s.]", "", normal(word).replace("İ", "i").replace("ı", "i").casefold())


@cache
def locale_data(name: str) -> LocaleData:
    """A locale's own data. `babel.Locale` would merge in its parents', at three times the cost."""
    from babel.localedata import resolve_locale_filename

    with open(resolve_locale_filename(name), "rb") as file:
        data = pickle.load(file)  # The file is part of Babel.
    wanted = ("months", "day_periods", "compact_decimal", "currency_", "unit_")
    return {key: value for key, value in data.items() if key.startswith(wanted)}


def leaves(tree: Any, skip: str = "") -> Iterator[tuple[Any, Any]]:
    """The last key and the value of each entry of nested CLDR tables, without their aliases."""
    if isinstance(tree, tuple):
        tree = tree[1]
    if isinstance(tree, Mapping):
        for key, value in tree.items():
            if isinstance(value, str) or hasattr(value, "pattern"):
                yield key, getattr(value, "pattern", value)
            elif key != skip:
                yield from leaves(value, skip)


@cache
def official_languages() -> dict[str, list[str]]:
    """The official languages of each territory, the most widely spoken first."""
    from babel.core import get_global
    from babel.languages import get_official_languages

    territories = get_global("territory_languages")
    return {t: list(get_official_languages(t, de_facto=True)) for t in territories}


@cache
def _languages() -> list[str]:
    from babel import localedata

    return sorted(
        name
        for name in {name for names in official_languages().values() for name in names}
        if localedata.exists(name)
    )


def locale_named(name: str) -> Any:
    """The Babel locale with a name such as `de` or `en-GB`, or None."""
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(name.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        return None
