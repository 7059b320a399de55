"""Comparing the descriptions of two nights.

Everything compared is a share of sampled rows. A share has moved when the difference is both
large and beyond chance, so that neither a huge source nor a tiny one raises false alarms.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import exp, lgamma
from typing import Any, NamedTuple

from hcrf.data.sampling import MAX_SOURCES
from hcrf.drift.description import NO_SOURCE, POSITION

MIN_SHIFT = {"empty": 0.25, "format": 0.5, "label": 0.5, "confidence": 0.5}
CHANCE = 0.01  # Of a false alarm on a source whose rows are independent draws.
SHRUNK = 0.1  # A source with no more than this share of its rows left has shrunk.
_FEWEST_ROWS = 4

_NOTHING: dict[str, Any] = {"filled": 0, "examples": []}

Description = Mapping[str, Any]


@dataclass(frozen=True)
class Alarm:
    source: str | None
    place: str | None  # "position 3" or "label Humidity"; None for the source as a whole.
    kinds: list[str]  # Among empty, label, format, confidence, shrunk and vanished.
    change: str
    before: list[str]  # Example values.
    after: list[str]


class _Share(NamedTuple):
    """`old` of `old_total` rows had a trait, and now `new` of `new_total` do."""

    kind: str
    trait: str
    old: int
    old_total: int
    new: int
    new_total: int

    @property
    def shift(self) -> float:
        return abs(self.old / self.old_total - self.new / self.new_total)

    @property
    def chance(self) -> float:
        """Fisher's exact test: twice the tail on the side observed."""
        both, total = self.old + self.new, self.old_total + self.new_total
        fell = self.old * self.new_total > self.new * self.old_total
        count, size = (self.old, self.old_total) if fell else (self.new, self.new_total)
        return 2 * sum(
            exp(_log_ways(size, k) + _log_ways(total - size, both - k) - _log_ways(total, both))
            for k in range(count, min(size, both) + 1)
        )

    def moved(self, tests: int) -> bool:
        """`tests` is the number of shares compared, for Bonferroni's correction."""
        if self.shift == 1 and min(self.old_total, self.new_total) >= _FEWEST_ROWS:
            tests = 1  # Every row changed. A small source could never pass the correction.
        return self.shift >= MIN_SHIFT[self.kind] and self.chance < CHANCE / tests

    def __str__(self) -> str:
        old, new = self.old / self.old_total, self.new / self.new_total
        return f"{self.trait}: {old:.0%} of rows before, {new:.0%} now"


def _log_ways(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def compare_sizes(before: Description, after: Description) -> Iterator[Alarm]:
    """One alarm for each source that has lost all its rows, or nearly all."""
    for name, old in before.items():
        source, new = None if name == NO_SOURCE else name, after.get(name)
        if new is None:
            if len(after) < MAX_SOURCES:  # Otherwise it may only have gone uncounted.
                yield Alarm(source, None, ["vanished"], "has no rows now", _examples(old), [])
        elif _size(new) <= SHRUNK * _size(old):
            change = f"rows: {_size(old):,} before, {_size(new):,} now"
            yield Alarm(source, None, ["shrunk"], change, _examples(old), _examples(new))


def _size(source: Description) -> int:
    return int(source.get("rows") or source["sampled"])


def _examples(source: Description) -> list[str]:
    return list(next(iter(source.get("places", {}).values()), _NOTHING)["examples"])


def compare_places(before: Description, after: Description, *, labels: bool) -> Iterator[Alarm]:
    """One alarm for each place that moved. Without `labels`, only the texts are compared."""
    for name, old in before.items():
        if "places" in old and "places" in after.get(name, {}):
            yield from _compare_source(
                None if name == NO_SOURCE else name, old, after[name], labels
            )


def _compare_source(
    source: str | None, before: Description, after: Description, labels: bool
) -> Iterator[Alarm]:
    kinds = ["label", "format", "confidence"] if labels else ["format"]
    places = {
        place: (before["places"].get(place, _NOTHING), after["places"].get(place, _NOTHING))
        for place in before["places"] | after["places"]
        if labels or place.startswith(POSITION)
    }
    was, now = before["sampled"], after["sampled"]
    shares = {
        place: [
            _Share("empty", "is filled", old["filled"], was, new["filled"], now),
            *_shares(old, new, kinds),
        ]
        for place, (old, new) in places.items()
    }
    tests = sum(map(len, shares.values()))
    moved = {place: [s for s in shares[place] if s.moved(tests)] for place in places}
    # Labels are places for the sake of rows whose fields shift about. Positions say more.
    named = [p for p in places if moved[p] and p.startswith(POSITION)]
    for place in named or filter(moved.get, places):
        old, new = places[place]
        largest = max(moved[place], key=lambda share: round(share.shift, 1))
        found = list(dict.fromkeys(share.kind for share in moved[place]))
        yield Alarm(source, place, found, str(largest), old["examples"], new["examples"])


def _shares(old: Description, new: Description, kinds: list[str]) -> Iterator[_Share]:
    for kind in kinds if old["filled"] and new["filled"] else ():
        was, now = old.get(kind, {}), new.get(kind, {})
        for trait in was | now:
            yield _Share(
                kind, trait, was.get(trait, 0), old["filled"], now.get(trait, 0), new["filled"]
            )
