"""Keeps a record of each pin in the manifest, and says when a pin no longer fits its column."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from hcrf.drift.alarm import Alarm
from hcrf.drift.description import describe_values
from hcrf.drift.detectors import compare_places
from hcrf.inference.sightings import Sighting, Sightings
from hcrf.schemas import Schema

log = logging.getLogger("hcrf")

PIN = "pin"  # The kind of alarm.
_RENAMED = "its column has another name"
_CHANCE = 0.01  # A column counts as gone if rows lack it by chance less often than this.


@dataclass(frozen=True)
class ColumnLook:
    """How a pinned column looked in one run."""

    rows: int
    present: int  # This many of the rows had the column.
    filled: int
    name: str | None  # This is the column's name or, if it was not there, a like one that was.
    values: list[str]

    @classmethod
    def of(cls, seen: Sighting) -> "ColumnLook":
        names = Counter(name for _, name, _ in seen.sample).most_common(1)
        name = names[0][0] if names else None if seen.present else next(iter(seen.similar), None)
        return cls(seen.rows, seen.present, seen.filled, name, [text for _, _, text in seen.sample])


@dataclass(frozen=True)
class PinRecord:
    label: str
    first: ColumnLook | None = None  # This is from the first run that found the column.
    latest: ColumnLook | None = None  # It is kept only if the pin did not fit in the latest run.


PinRecords = dict[str, dict[str, PinRecord]]  # By source, and then by the pin's name or position.


def parse_records(stored: Mapping[str, Mapping[str, Any]]) -> PinRecords:
    def record(members: Mapping[str, Any]) -> PinRecord:
        first, latest = (members[k] and ColumnLook(**members[k]) for k in ("first", "latest"))
        return PinRecord(members["label"], first, latest)

    return {source: {k: record(m) for k, m in pins.items()} for source, pins in stored.items()}


def update_records(
    schema: Schema, seen: Sightings, own: PinRecords, baseline: PinRecords, accept: bool
) -> PinRecords:
    """Add this run's sightings to the output's own records, or else to those of the baseline.

    With `accept`, a column that has changed is taken as it looks now.
    """
    records: PinRecords = {}
    for source in sorted({*seen, *own, *baseline}):
        for key, label in schema.for_source(source).pin.items():
            ours, theirs = (each.get(source, {}).get(key) for each in (own, baseline))
            earlier = (ours, theirs and replace(theirs, latest=None), PinRecord(label))
            record = next(each for each in earlier if each and each.label == label)
            if sighting := seen.get(source, {}).get(key):
                record = replace(record, latest=ColumnLook.of(sighting))
            now = record.latest
            if now and now.present and (accept or not record.first or not record.first.filled):
                record = PinRecord(label, now)
            elif now and accept:
                record = replace(record, first=None)
            elif now and record.first and not _change(key, record.first, now):
                record = replace(record, latest=None)
            records.setdefault(source, {})[key] = record
    return records


def _change(key: str, first: ColumnLook, now: ColumnLook) -> str | None:
    """Say how a column differs from its first look, if it does."""
    if not now.present:
        by_chance = max(1 - first.present / first.rows, 0) ** now.rows
        return f"its column is gone{_hint(now)}" if by_chance < _CHANCE else None
    if key != first.name and first.name and now.name and first.name != now.name:
        return _RENAMED
    if first.values and now.values:
        before, after = describe_values(first.values), describe_values(now.values)
        for alarm in compare_places(None, before, after, labels=False):
            return f"its column has changed ({alarm.change})"
    return None


def _hint(look: ColumnLook) -> str:
    return f", but there is one named {look.name!r}" if look.name else ""


def pin_alarms(schema: Schema, records: PinRecords) -> Iterator[Alarm]:
    """Yield an alarm for each pin whose column is gone, has changed, or was never there.

    A pin under a glob need only have found its column in one of the glob's sources.
    """
    found = {(_table(schema, s, key), key) for s, key, record in _each(records) if record.first}
    for source, key, record in _each(records):
        first, now = record.first, record.latest
        if now and first:
            change = _change(key, first, now)
        elif now and (_table(schema, source, key), key) not in found:
            change = f"matches no column{_hint(now)}"
        else:
            change = None
        if change:
            before, after = (_examples(look) for look in (first, now))
            if first and now and change == _RENAMED:
                before, after = [str(first.name)], [str(now.name)]
            place = f'pin {key} = "{record.label}"'
            yield Alarm(source or None, place, [PIN], change, before, after)


def _each(records: PinRecords) -> Iterator[tuple[str, str, PinRecord]]:
    return ((source, *item) for source, pins in records.items() for item in pins.items())


def _table(schema: Schema, source: str, key: str) -> str:
    """The heading of the table from which a source has this pin."""
    return [name for name in schema.tables_for(source) if key in schema.sources[name].pin][-1]


def _examples(look: ColumnLook | None) -> list[str]:
    return list(dict.fromkeys(look.values if look else ()))[:3]


def warn_of_new_labels(schema: Schema, known: list[str]) -> None:
    """Warn of a pinned label that looks like a typing error, since it would become a new label."""
    by_folded = {label.casefold(): label for label in [*known, *schema.labels]}
    for label in sorted(set(schema.pinned_labels).difference(known, schema.labels)):
        for close in get_close_matches(label.casefold(), by_folded, 1, cutoff=0.8):
            log.warning(
                "A pin adds the new label %r. If you did not mean %r, give it a [labels] table.",
                label,
                by_folded[close],
            )


def unmatched(schema: Schema, sources: Collection[str], records: PinRecords) -> Iterator[str]:
    """Describe the source tables that match no source, and the pins that only some sources have."""
    used = {name for source in sources for name in schema.tables_for(source)}
    for name in schema.sources:
        if name not in used:
            close = get_close_matches(name, sources, 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            problem = f"no source matches {name!r}.{hint}"
            yield str(schema.origin.error(("sources", name), problem))
    found, lacking = set(), defaultdict(list)
    for source, key, record in _each(records):
        if record.first:
            found.add((_table(schema, source, key), key))
        elif record.latest:
            lacking[_table(schema, source, key), key].append(source)
    for (name, key), those in lacking.items():
        if (name, key) in found:
            more = f" and {len(those) - 3:,} more" if len(those) > 3 else ""
            problem = f"the pin {key!r} matches no column of {', '.join(those[:3])}{more}."
            yield str(schema.origin.error(("sources", name, "pin", key), problem))
