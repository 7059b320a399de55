"""Comparing the descriptions of two nights.

Everything compared is a share of sampled rows. A share has moved when the difference is both
large and beyond chance, so that neither a huge source nor a tiny one raises false alarms.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import exp, lgamma
from typing import Any, NamedTuple

from hcrf.drift.profile import NO_SOURCE

MIN_SHIFT = 0.5
CHANCE = 0.01  # Of a false alarm on a source whose rows are independent draws.

_NOTHING = {"filled": 0, "examples": []}


@dataclass(frozen=True)
class Alarm:
    source: str | None
    place: str | None  # "position 3" or "label Humidity"; None if the source has vanished.
    kinds: list[str]  # Among empty, label, format, confidence and vanished.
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

    def __str__(self) -> str:
        old, new = self.old / self.old_total, self.new / self.new_total
        return f"{self.trait}: {old:.0%} of rows before, {new:.0%} now"


def _log_ways(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def compare(
    before: Mapping[str, Any], after: Mapping[str, Any], *, labels: bool = True
) -> list[Alarm]:
    """One alarm for each place that moved. Without `labels`, only the texts are compared."""
    alarms = []
    for name, old in before.items():
        source = None if name == NO_SOURCE else name
        if name not in after:
            alarms.append(Alarm(source, None, ["vanished"], "has no rows now", [], []))
        elif "places" in old and "places" in after[name]:
            alarms += _compare_source(source, old, after[name], labels)
    return alarms


def _compare_source(
    source: str | None, before: Mapping[str, Any], after: Mapping[str, Any], labels: bool
) -> Iterator[Alarm]:
    kinds = ["label", "format", "confidence"] if labels else ["format"]
    places = {
        place: (before["places"].get(place, _NOTHING), after["places"].get(place, _NOTHING))
        for place in before["places"] | after["places"]
        if labels or place.startswith("position")
    }
    shares = {
        place: [
            _Share(
                "empty",
                "is filled",
                old["filled"],
                before["sampled"],
                new["filled"],
                after["sampled"],
            ),
            *_shares(old, new, kinds),
        ]
        for place, (old, new) in places.items()
    }
    level = CHANCE / max(sum(map(len, shares.values())), 1)  # Bonferroni's correction.
    for place, (old, new) in places.items():
        moved = [s for s in shares[place] if s.shift >= MIN_SHIFT and s.chance < level]
        if moved:
            largest = max(moved, key=lambda share: round(share.shift, 1))
            found = list(dict.fromkeys(share.kind for share in moved))
            yield Alarm(source, place, found, str(largest), old["examples"], new["examples"])


def _shares(old: Mapping[str, Any], new: Mapping[str, Any], kinds: list[str]) -> Iterator[_Share]:
    for kind in kinds if old["filled"] and new["filled"] else ():
        was, now = old.get(kind, {}), new.get(kind, {})
        for trait in was | now:
            yield _Share(
                kind, trait, was.get(trait, 0), old["filled"], now.get(trait, 0), new["filled"]
            )
