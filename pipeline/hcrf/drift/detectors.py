"""The drift tests. Each compares the descriptions of two nights, and yields alarms.

A share of the rows counts as changed only when the difference is both large and significant, so
that neither a huge source nor a tiny one raises false alarms.
"""

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from hcrf.data.sampling import MAX_SOURCES
from hcrf.drift.alarm import Alarm
from hcrf.drift.description import NO_SOURCE, POSITION

MIN_SHIFT = {"empty": 0.25, "format": 0.5, "label": 0.5, "confidence": 0.5}
SIGNIFICANCE = 0.01  # This is the chance of a false alarm on a source with independent rows.
SHRUNK = 0.1  # A source with no more than this share of its rows left has shrunk.
_MIN_ROWS = 4

_NOTHING: dict[str, Any] = {"filled": 0, "examples": []}

Description = Mapping[str, Any]


class _Share(NamedTuple):
    """`old` of `old_total` rows had a property, and now `new` of `new_total` do."""

    kind: str
    property_name: str
    old: int
    old_total: int
    new: int
    new_total: int

    @property
    def shift(self) -> float:
        return abs(self.old / self.old_total - self.new / self.new_total)

    def __str__(self) -> str:
        old, new = self.old / self.old_total, self.new / self.new_total
        return f"{self.property_name}: {old:.0%} of rows before, {new:.0%} now"


def _changed(shares: list[_Share]) -> set[_Share]:
    """Return the shares that moved far and pass Fisher's exact test, Bonferroni-corrected."""
    large = [share for share in shares if share.shift >= MIN_SHIFT[share.kind]]
    if not large:
        return set()
    from scipy.stats import hypergeom  # This takes a second, and a quiet night does not need it.

    old, old_total, new, new_total = np.array([share[2:] for share in large]).T
    fell = old * new_total > new * old_total
    count, size = np.where(fell, [old, old_total], [new, new_total])
    p_values = 2 * hypergeom.sf(count - 1, old_total + new_total, old + new, size)
    # A small source could never pass the correction, so it is waived when every row has changed.
    waived = np.array([share.shift == 1 for share in large])
    waived &= np.minimum(old_total, new_total) >= _MIN_ROWS
    return set(compress(large, p_values < SIGNIFICANCE / np.where(waived, 1, len(shares))))


def compare_sizes(before: Description, after: Description) -> Iterator[Alarm]:
    """Yield an alarm for each source that has lost all its rows, or nearly all."""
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


def compare_columns(before: Description, after: Description, *, labels: bool) -> Iterator[Alarm]:
    """Yield an alarm for each column that changed. Without `labels`, compare only the texts."""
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
    changed = _changed([share for own in shares.values() for share in own])
    moved = {place: [share for share in shares[place] if share in changed] for place in places}
    # Changes by label matter for rows whose fields move about. Otherwise positions say more.
    named = [p for p in places if moved[p] and p.startswith(POSITION)]
    for place in named or filter(moved.get, places):
        old, new = places[place]
        largest = max(moved[place], key=lambda share: round(share.shift, 1))
        found = list(dict.fromkeys(share.kind for share in moved[place]))
        yield Alarm(source, place, found, str(largest), old["examples"], new["examples"])


def _shares(old: Description, new: Description, kinds: list[str]) -> Iterator[_Share]:
    for kind in kinds if old["filled"] and new["filled"] else ():
        was, now = old.get(kind, {}), new.get(kind, {})
        for property_name in was | now:
            yield _Share(
                kind,
                property_name,
                was.get(property_name, 0),
                old["filled"],
                now.get(property_name, 0),
                new["filled"],
            )
