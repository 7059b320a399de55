"""Nested rows as flat lists of named values, from Arrow columns and from Python records alike."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data import limits
from hcrf.data.arrays import from_numpy, joined_strings, lists, offsets, strings, to_numpy
from hcrf.data.casting import as_text, is_list
from hcrf.data.rows import Record
from hcrf.data.values import NESTED, flatten, join_path, key, text_of


class NamedValues(NamedTuple):
    """The values of some rows, end to end."""

    lengths: np.ndarray  # The number of values in each row.
    text: pa.StringArray
    codes: np.ndarray  # Each value's index in `names`.
    names: list[str]


def from_columns(
    columns: Sequence[tuple[str, pa.Array]], count: int, aside: Container[str]
) -> NamedValues:
    """The values in `count` rows of named columns, without the paths whose keys are `aside`."""
    parts = [_from_column(array, name, aside) for name, array in columns]
    if len(parts) == 1:
        return parts[0]
    text = pa.concat_arrays([part.text for part in parts] or [strings([])])
    names = [name for part in parts for name in part.names]
    if not any(_is_nested(array.type) for _, array in columns):
        codes = np.tile(np.arange(len(parts)), count)
        order = (np.arange(count)[:, None] + count * np.arange(len(parts))).ravel()
        return NamedValues(np.full(count, len(parts)), text.take(from_numpy(order)), codes, names)
    bases = offsets([len(part.names) for part in parts])
    codes = np.concatenate([part.codes + base for part, base in zip(parts, bases, strict=False)])
    rows = np.concatenate([np.repeat(np.arange(count), part.lengths) for part in parts])
    order = rows.argsort(kind="stable")
    lengths = np.bincount(rows, minlength=count)
    return NamedValues(lengths, text.take(from_numpy(order)), codes[order], names)


def _is_nested(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) or pa.types.is_map(kind) or is_list(kind)


def _from_column(array: pa.Array, path: str, aside: Container[str]) -> NamedValues:
    count = len(array)
    if not _is_nested(array.type):
        return NamedValues(np.ones(count, int), as_text(array), np.zeros(count, int), [path])
    if pa.types.is_struct(array.type):
        paths = [join_path(path, name) for name in array.type.names]
        members = zip(paths, array.flatten(), strict=True)
        return from_columns([pair for pair in members if key(pair[0]) not in aside], count, aside)
    if pa.types.is_map(array.type):
        sizes, entries = _items(array)
        inner = _from_entries(entries.field(0), entries.field(1), path, aside)
    else:
        sizes, items = _items(array)
        inner = _from_column(items, path, aside)
    return inner._replace(lengths=np.diff(offsets(inner.lengths)[offsets(sizes)]))


def _items(array: pa.Array) -> tuple[np.ndarray, pa.Array]:
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    return to_numpy(pc.list_value_length(array)), pc.list_flatten(array)


def _from_entries(keys: pa.Array, items: pa.Array, path: str, aside: Container[str]) -> NamedValues:
    """The values in each entry of a map, which its key names."""
    inner = _from_column(items, "", ())
    keys = pc.dictionary_encode(as_text(keys))
    width, outer = len(inner.names), keys.dictionary.to_pylist()
    pairs = np.repeat(to_numpy(keys.indices).astype(np.int64), inner.lengths) * width + inner.codes
    used, codes = np.unique(pairs, return_inverse=True)
    names = [
        join_path(join_path(path, outer[pair // width]), inner.names[pair % width])
        for pair in used.tolist()
    ]
    return _without(inner._replace(codes=codes, names=names), aside)


def _without(values: NamedValues, aside: Container[str]) -> NamedValues:
    wanted = np.array([key(name) not in aside for name in values.names], bool)
    if wanted.all():
        return values
    kept = wanted[values.codes]
    lengths = np.diff(offsets(kept)[offsets(values.lengths)])
    return NamedValues(
        lengths, values.text.filter(from_numpy(kept)), values.codes[kept], values.names
    )


def paths_in(kind: pa.DataType, path: str = "", depth: int = 0) -> Iterator[str]:
    """The paths of the members of a type, at any depth."""
    if depth > limits.MAX_DEPTH:
        raise ValueError(limits.TOO_DEEP)
    if is_list(kind):
        yield from paths_in(kind.value_type, path, depth + 1)
    elif pa.types.is_map(kind):
        yield from paths_in(kind.item_type, join_path(path, "*"), depth + 1)
    elif pa.types.is_struct(kind):
        for member in kind:
            yield (inner := join_path(path, member.name))
            yield from paths_in(member.type, inner, depth + 1)


def column_at(array: pa.Array, path: str, wanted: str) -> pa.Array | None:
    """The part of the column `path` whose path has the key `wanted`, as `values.value_at` finds."""
    if key(path) == wanted:
        return array
    if not wanted.startswith(key(path) + "."):
        return None
    if is_list(array.type):
        sizes, items = _items(array)
        found = column_at(items, path, wanted)
        return None if found is None else lists(sizes, found)
    if pa.types.is_struct(array.type):
        for name, member in zip(array.type.names, array.flatten(), strict=True):
            if (found := column_at(member, join_path(path, name), wanted)) is not None:
                return found
    return None


def any_nested(values: Iterable[Any]) -> bool:
    return any(issubclass(kind, NESTED) for kind in set(map(type, values)))


def from_records(records: Sequence[Record], aside: Container[str]) -> NamedValues:
    """The values of records that have passed `records.to_batch`, without the paths in `aside`."""
    values = list(chain.from_iterable(map(dict.values, records)))
    text = joined_strings(values)
    if text is None and any_nested(values):
        rows = [flatten(record, aside) for record in records]
        text = strings([text for row in rows for _, text in row])
        return _numbered(rows, text, [name or "" for row in rows for name, _ in row])
    if text is None:
        text = strings([value if type(value) is str else text_of(value) for value in values])
    return _without(_numbered(records, text, list(chain.from_iterable(records))), aside)


def _numbered(rows: Sequence[Any], text: pa.StringArray, names: list[str]) -> NamedValues:
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    first = names[: lengths[0]] if len(rows) else []
    if len(first) * len(rows) == len(names) and first * len(rows) == names:
        return NamedValues(lengths, text, np.tile(np.arange(len(first)), len(rows)), first)
    numbers = {name: i for i, name in enumerate(dict.fromkeys(names))}
    codes = np.fromiter(map(numbers.__getitem__, names), np.int64, len(names))
    return NamedValues(lengths, text, codes, list(numbers))
