"""Describes each source by counting the properties of its values, by name, position and label."""

from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data.arrays import from_numpy, lists, strings, structs
from hcrf.data.tables import column, number
from hcrf.data.values import key as name_key
from hcrf.drift.properties import Properties, amounts, find_properties
from hcrf.drift.sample import MAX_POSITIONS, SampledFields, examples, groups, sampled_fields
from hcrf_core.base.arrays import Floats, Ints

NO_SOURCE = ""
COLUMN, POSITION, LABEL = "column", "position", "label"
RARE = 0.05  # A property that a smaller share of the values has is left out.
QUANTILES = np.linspace(0.05, 0.95, 10)


def describe(sample: pa.Table) -> dict[str, Any]:
    """Map each source to the number of its rows that were `sampled`, and to its `places`.

    `places` has an entry for each name, each position and each label. The entry
    holds `examples`, the number of sampled rows that are `filled` there, the number of those that
    have each property and, for a column of numbers, its `quantiles`.
    """
    if not len(sample):
        return {}
    names, owners = number(column(sample, "source"))
    names, owners = [NO_SOURCE, *names], owners + 1
    sources = {names[owner]: {"sampled": len(rows), "places": {}} for owner, rows in groups(owners)}
    found = sampled_fields(sample)
    kinds, places = find_properties(found), {f"{POSITION} {i + 1}": i for i in range(MAX_POSITIONS)}
    by_name, by_label = (
        np.array([*(places.setdefault(name, len(places)) for name in listed), -1])
        for listed in (
            [f"{COLUMN} {name_key(x)}" for x in found.names],
            [f"{LABEL} {x}" for x in found.label_names],
        )
    )
    listed, numbers = list(places), amounts(found.texts)
    for place_of in (found.positions, by_name[found.name_of], by_label[found.labels]):
        # A row counts once in a place, so that rows are the independent draws.
        first = np.unique(found.rows * len(places) + place_of + 1, return_index=True)[1]
        keys = np.full(len(place_of), -1)
        keys[first] = np.where(place_of < 0, -1, owners[found.rows] * len(places) + place_of)[first]
        for key, described in _count(keys, found, kinds, numbers).items():
            owner, place = divmod(key, len(places))
            sources[names[owner]]["places"][listed[place]] = described  # type: ignore[index]
    return sources


def describe_values(values: list[str]) -> dict[str, Any]:
    """Describe some values as a source with one column."""
    count, texts = len(values), strings(values)
    nothing = pa.nulls(count, pa.string())
    confidences = from_numpy(np.ones(count))
    items = structs(text=texts, label=nothing, confidence=confidences, name=nothing)
    columns = [nothing, lists(np.ones(count, np.int64), items)]
    return dict(describe(pa.Table.from_arrays(columns, ["source", "fields"]))[NO_SOURCE])


def _count(
    keys: Ints, found: SampledFields, kinds: list[Properties], numbers: Floats
) -> dict[int, dict[str, Any]]:
    result: dict[int, dict[str, Any]] = {}
    for key, at in groups(keys):
        if key >= 0:
            result[key] = {"filled": len(at), "examples": examples(found.texts, at)}
            own = np.sort(numbers[at][~np.isnan(numbers[at])])
            if 2 * len(own) > len(at):
                result[key]["quantiles"] = own[(QUANTILES * len(own)).astype(int)].tolist()
    distinct, group, filled = np.unique(keys, return_inverse=True, return_counts=True)
    for kind, names, at, which in kinds:
        pairs, counts = np.unique(group[at] * len(names) + which, return_counts=True)
        owners, which = np.divmod(pairs, max(len(names), 1))
        common = (counts >= RARE * filled[owners]) & (distinct[owners] >= 0)
        columns = (distinct[owners], which, counts)
        for key, index, count in zip(*(c[common].tolist() for c in columns), strict=True):
            result[key].setdefault(kind, {})[names[index]] = count
    return result
