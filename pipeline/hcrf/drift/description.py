"""Describes each source by counting the properties of its values, by position and by label."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data.tables import column, number
from hcrf.drift.properties import Properties, find_properties
from hcrf.drift.sample import MAX_POSITIONS, SampledFields, examples, groups, sampled_fields
from hcrf_core.base.arrays import Ints

NO_SOURCE = ""
POSITION = "position"
RARE = 0.05  # A property that a smaller share of the values has is left out.


def describe(sample: pa.Table, counts: Iterable[Mapping[str, int]]) -> dict[str, Any]:
    """Map each source to its number of `rows`, the number `sampled`, and its `places`.

    `places` has an entry for each position and each label. The entry holds `examples`, the number
    of sampled rows that are `filled` there, and the number of those that have each property.
    """
    totals: Counter[str] = Counter()
    for count in counts:
        totals.update(count)
    sources: dict[str, Any] = {name: {"rows": rows} for name, rows in sorted(totals.items())}
    if not len(sample):
        return sources
    names, owners = number(column(sample, "source"))
    names, owners = [NO_SOURCE, *names], owners + 1
    for owner, rows in groups(owners):
        sources.setdefault(names[owner], {}).update(sampled=len(rows), places={})
    found = sampled_fields(sample)
    kinds = find_properties(found)
    places = [f"{POSITION} {i + 1}" for i in range(MAX_POSITIONS)]
    places += [f"label {name}" for name in found.names]
    # A row counts once under a label, so that rows are the independent draws.
    first = np.unique(found.rows * len(places) + found.labels + 1, return_index=True)[1]
    by_label = np.full(len(found.rows), -1)
    by_label[first] = np.where(found.labels[first] >= 0, found.labels[first] + MAX_POSITIONS, -1)
    for place_of, counted in [(found.positions, kinds), (by_label, kinds[1:])]:
        keys = np.where(place_of >= 0, owners[found.rows] * len(places) + place_of, -1)
        for key, described in _count(keys, found, counted).items():
            owner, place = divmod(key, len(places))
            sources[names[owner]]["places"][places[place]] = described
    return sources


def _count(keys: Ints, found: SampledFields, kinds: list[Properties]) -> dict[int, dict[str, Any]]:
    result: dict[int, dict[str, Any]] = {
        key: {"filled": len(at), "examples": examples(found.texts, at)}
        for key, at in groups(keys)
        if key >= 0
    }
    distinct, group, filled = np.unique(keys, return_inverse=True, return_counts=True)
    for kind, names, at, which in kinds:
        pairs, counts = np.unique(group[at] * len(names) + which, return_counts=True)
        owners, which = np.divmod(pairs, max(len(names), 1))
        common = (counts >= RARE * filled[owners]) & (distinct[owners] >= 0)
        columns = (distinct[owners], which, counts)
        for key, index, count in zip(*(c[common].tolist() for c in columns), strict=True):
            result[key].setdefault(kind, {})[names[index]] = count
    return result
