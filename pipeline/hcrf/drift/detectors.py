"""The drift tests. Each compares the descriptions of two nights, and yields alarms.

A share of the rows counts as changed only when the difference is both large and significant, so
that neither a huge source nor a tiny one raises false alarms.
"""

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from hcrf.drift.alarm import Alarm
from hcrf.drift.description import COLUMN, LABEL, NO_SOURCE, POSITION
from hcrf.drift.properties import ORDER, WORDS

MIN_SHIFT = {"empty": 0.25, "format": 0.5, "label": 0.5, "range": 0.35, ORDER: 0.9}
SIGNIFICANCE = 0.01  # This is the chance of a false alarm on a source with independent rows.
SHRUNK = 0.5  # A steady source has shrunk if it has less than this share of its usual rows.
_RESCALED = 1.6  # Numbers have another scale if their quartiles all move by this factor.
_QUARTILES = [2, 5, 7]  # These are their places among a description's quantiles.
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
    waived = np.array([share.shift == 1 and share.kind != "range" for share in large])
    waived &= np.minimum(old_total, new_total) >= _MIN_ROWS
    return set(compress(large, p_values < SIGNIFICANCE / np.where(waived, 1, len(shares))))


def compare_source(
    name: str, before: Description, after: Description | None, labels: bool
) -> Iterator[Alarm]:
    """Yield the alarms about one source. Without `labels`, compare only its texts."""
    source = None if name == NO_SOURCE else name
    if after is None:
        yield Alarm(source, None, ["vanished"], "has no rows now", _examples(before), [])
        return
    *usual, size = sizes(after)
    if usual and _has_shrunk(usual, size):
        change = f"rows: {round(float(np.median(usual))):,} before, {size:,} now"
        yield Alarm(source, None, ["shrunk"], change, _examples(before), _examples(after))
    if "places" in before and "places" in after:
        yield from compare_places(source, before, after, labels)


def sizes(source: Description) -> list[int]:
    """Return the rows of each of a source's recent nights. Release 0.1.0 kept only the total."""
    return list(source.get("nights") or [source.get("rows") or source["sampled"]])


def _has_shrunk(usual: list[int], size: int) -> bool:
    """The more a source's size varies, and the smaller it is, the further it may fall."""
    logs = np.log(usual)
    middle, spread = np.median(logs), logs.std(ddof=1) if len(logs) > 2 else 0.0
    limit = np.exp(middle) * min(SHRUNK, max(np.exp(-3 * spread), 0.1))
    return bool(size < limit and np.exp(middle) - size > 2 * np.sqrt(np.exp(middle) + size))


def _examples(source: Description) -> list[str]:
    return list(next(iter(source.get("places", {}).values()), _NOTHING)["examples"])


def _is_named(source: Description) -> bool:
    filled = dict.fromkeys((COLUMN, POSITION, LABEL), 0)
    for place, described in source["places"].items():
        filled[place.partition(" ")[0]] += described["filled"]
    return 2 * filled[COLUMN] > filled[POSITION]


def compare_places(
    source: str | None, before: Description, after: Description, labels: bool
) -> Iterator[Alarm]:
    """Columns are compared by name if both nights have names, and else by position and label."""
    kinds = (COLUMN,) if _is_named(before) and _is_named(after) else (POSITION, LABEL)[: 1 + labels]
    places = {
        place: (before["places"].get(place, _NOTHING), after["places"].get(place, _NOTHING))
        for place in before["places"] | after["places"]
        if place.startswith(kinds)
    }
    was, now = before["sampled"], after["sampled"]
    shares = {
        place: [
            _Share("empty", "is filled", old["filled"], was, new["filled"], now),
            *_shares(old, new),
        ]
        for place, (old, new) in places.items()
    }
    columns = {place: pair for place, pair in places.items() if not place.startswith(LABEL)}
    # A model finds a label less often in new rows than in those that it was trained on.
    for place in places.keys() - columns.keys():
        if shares[place][0].shift < MIN_SHIFT["label"]:
            del shares[place][0]
    for place, share in _exchanges(columns, ("label", WORDS)[not labels :]):
        shares[place].append(share)
    changed = _changed([share for own in shares.values() for share in own])
    moved = {place: [share for share in shares[place] if share in changed] for place in places}
    # Changes by label matter for rows whose fields move about. Otherwise columns say more.
    for place in [place for place in columns if moved[place]] or filter(moved.get, places):
        old, new = places[place]
        largest = max(moved[place], key=lambda share: round(share.shift, 1))
        found = list(dict.fromkeys(share.kind for share in moved[place]))
        yield Alarm(source, place, found, str(largest), old["examples"], new["examples"])


def _shares(old: Description, new: Description) -> Iterator[_Share]:
    if not (old["filled"] and new["filled"]):
        return
    was, now = old.get("format", {}), new.get("format", {})
    for name in was | now:
        yield _Share(
            "format", name, was.get(name, 0), old["filled"], now.get(name, 0), new["filled"]
        )
    if ORDER in old and ORDER in new:
        was, now = ((x[ORDER].get("day first", 0), sum(x[ORDER].values())) for x in (old, new))
        yield _Share(ORDER, "of the dates that show it, has the day first", *was, *now)
    if "quantiles" in old and "quantiles" in new:
        yield from _rescaled(old, new)


def _rescaled(old: Description, new: Description) -> Iterator[_Share]:
    """Numbers may wander from night to night, so only a change of scale counts."""
    was, now = np.array(old["quantiles"]), np.array(new["quantiles"])
    low, high = sorted([was[_QUARTILES], now[_QUARTILES]], key=sum)
    if np.all(high > _RESCALED * low):
        cut = max([*was, *now], key=lambda cut: abs(np.mean(was > cut) - np.mean(now > cut)))
        before, after = (
            (round(np.mean(quantiles > cut) * side["filled"]), side["filled"])
            for side, quantiles in ((old, was), (new, now))
        )
        yield _Share("range", f"is above {cut:g}", *before, *after)


def _exchanges(
    columns: dict[str, tuple[Description, Description]], kinds: tuple[str, ...]
) -> Iterator[tuple[str, _Share]]:
    """Yield the labels and words that have left one column for another.

    Those that only fade do not count: a model is surer of the rows that it was trained on, and a
    crawl's words change with its subjects.
    """
    moves: dict[tuple[str, str], dict[str, _Share]] = {}
    for place, (old, new) in columns.items():
        for kind in kinds if old["filled"] and new["filled"] else ():
            was, now = old.get(kind, {}), new.get(kind, {})
            for name in was | now:
                shown = name if kind == "label" else "has a word that was in another column"
                share = _Share(
                    "label", shown, was.get(name, 0), old["filled"], now.get(name, 0), new["filled"]
                )
                if share.shift >= MIN_SHIFT["label"]:
                    moves.setdefault((kind, name), {})[place] = share
    for shares in moves.values():
        fell = {s.old * s.new_total > s.new * s.old_total for s in shares.values()}
        if fell == {True, False}:
            yield from shares.items()
