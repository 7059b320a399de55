"""Feature templates: the little language in which feature sets are written.

A *term* reads one attribute near a token: `lower`, `shape[-1]`, `word.brief[+1]`, `value.form`,
a place such as `first`, or the name of a gazetteer or pattern.

A *template* is a conjunction of terms, such as `first & lower`. It yields one feature for each
combination of values, and none where a term does not apply. An *any-of* is a named disjunction of
`attribute=value` tests on a token, usable as a term.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hcrf_core.base.arrays import Ints
from hcrf_core.features import attributes, places
from hcrf_core.features.matching import MAX_MATCHERS

TOKEN, WORD, VALUE, PLACE = range(4)
MAX_TERMS = 4

_TERM = re.compile(r"(?:(word|value)\.)?(\w+)(?:\[([+-]?\d{1,2})\])?")


@dataclass(frozen=True)
class FeatureSet:
    """All that decides which features a token has. A model carries its own."""

    templates: Sequence[str]
    gazetteers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    patterns: Mapping[str, str] = field(default_factory=dict)
    any_of: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The real-valued features: whose word vector each reads, and how many of its components.
    vectors: Mapping[str, int] = field(default_factory=dict)

    @property
    def place_names(self) -> list[str]:
        """The built-in places, then the matchers and any-ofs, which terms read in the same way."""
        return [*places.NAMES, *self.gazetteers, *self.patterns, *self.any_of]

    def check(self) -> None:
        """Raise ValueError, naming the cause, if any part is malformed."""
        names = [*attributes.NAMES, *self.place_names]
        for name in self.place_names:
            if names.count(name) > 1 or not re.fullmatch(r"\w+", name):
                raise ValueError(f"{name!r} is taken, or is not made of letters, digits and _")
        if len(self.gazetteers) + len(self.patterns) > MAX_MATCHERS:
            raise ValueError(f"the limit is {MAX_MATCHERS} gazetteers and patterns, ours included")
        for name, pattern in self.patterns.items():
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"pattern {name!r}: {error}") from None
        for name in self.any_of:
            self.tests(name)
        self.terms()

    def terms(self) -> Ints:
        """Parse the templates into an array of shape (templates, MAX_TERMS, 3).

        A term is its unit (`TOKEN`, `WORD`, `VALUE` or `PLACE`), the index of its attribute or
        place, and its offset from the token. Unused terms are filled with -1.
        """
        table = np.full((len(self.templates), MAX_TERMS, 3), -1, np.int64)
        for row, template in zip(table, self.templates, strict=True):
            terms = [self._term(term.strip()) for term in template.split("&")]
            if len(terms) > MAX_TERMS:
                raise ValueError(f"{template!r} joins more than {MAX_TERMS} terms")
            row[: len(terms)] = terms
        return table

    def tests(self, name: str) -> list[tuple[int, str]]:
        """The (attribute, value) pairs of an any-of."""
        tests = [test.partition("=") for test in self.any_of[name]]
        for attribute, _, _ in tests:
            if attribute.strip() not in attributes.NAMES:
                raise ValueError(f"{name!r} tests {attribute!r}, which is not an attribute")
        return [(attributes.NAMES.index(a.strip()), value.strip()) for a, _, value in tests]

    def _term(self, term: str) -> tuple[int, int, int]:
        if match := _TERM.fullmatch(term):
            unit, name, offset = match[1], match[2], int(match[3] or 0)
            if name in attributes.NAMES:
                level = {None: TOKEN, "word": WORD, "value": VALUE}[unit]
                return level, attributes.NAMES.index(name), offset
            if name in self.place_names and unit is None:
                return PLACE, self.place_names.index(name), offset
        known = ", ".join([*attributes.NAMES, *self.place_names])
        raise ValueError(f"{term!r} is not a term such as shape[-1]. The names are: {known}")
