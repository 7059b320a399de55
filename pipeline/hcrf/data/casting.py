"""Arrow columns of every type as the text that a person would write.

`hcrf.data.values.text_of` gives the same texts for single Python values.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from hcrf.data.arrays import from_numpy, strings, to_numpy
from hcrf.data.values import MAX_KEPT_DECIMALS, TIME_PADDING, duration_text, plain_number, text_of

_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, (*_LISTS, pa.LargeListViewType)) and not types.is_map(kind)


def without_views(kind: pa.DataType) -> pa.DataType:
    """The type with plain strings for string views, from which Arrow cannot take rows."""
    if "_view" not in str(kind):
        return kind
    if types.is_struct(kind):
        return pa.struct([member.with_type(without_views(member.type)) for member in kind])
    if types.is_map(kind):
        return pa.map_(without_views(kind.key_type), without_views(kind.item_type))
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type))
    if is_list(kind):
        return pa.large_list(without_views(kind.value_type))
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)


def as_text(array: pa.Array) -> pa.StringArray:
    """Any column as strings, which are not checked for being UTF-8. Nested values become JSON."""
    kind = array.type
    if kind == pa.string():
        return array
    if types.is_dictionary(kind):
        return as_text(array.dictionary).take(array.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return _extension(array)
    if types.is_nested(kind):
        return strings([text_of(value) for value in array.to_pylist()])
    if "binary" in str(kind):
        return array.cast(pa.binary()).view(pa.string())
    if types.is_floating(kind):
        return _floats(array)
    if types.is_decimal(kind):
        text = array.cast(pa.string())
        if kind.scale > MAX_KEPT_DECIMALS:
            text = pc.replace_substring_regex(text, r"(?:(\.\d*[1-9])|\.)0*$", r"\1")
        return _without_exponents(text, "E")
    if types.is_duration(kind):
        return _each(array.cast(pa.int64()), lambda n: duration_text(n, _DECIMALS[kind.unit]))
    if types.is_timestamp(kind) or types.is_time(kind):
        return _times(array)
    if types.is_interval(kind):
        return _each(array, lambda interval: interval_text(*interval))
    return array.cast(pa.string())


def interval_text(months: int, days: int, nanoseconds: int) -> str:
    counts = {"month": months, "day": days}
    parts = [f"{n} {unit}{'s' * (abs(n) != 1)}" for unit, n in counts.items() if n]
    return " ".join([*parts, *[duration_text(nanoseconds, 9)] * bool(nanoseconds or not parts)])


def _each(array: pa.Array, convert: Callable[[Any], str | None]) -> pa.StringArray:
    """Convert each distinct value in Python."""
    encoded = pc.dictionary_encode(array)
    return strings(list(map(convert, encoded.dictionary.to_pylist()))).take(encoded.indices)


def _extension(array: pa.Array) -> pa.StringArray:
    if array.type.extension_name in ("arrow.uuid", "arrow.bool8"):
        return strings([text_of(value) for value in array.to_pylist()])
    if array.type.extension_name.startswith("pandas."):  # Periods and intervals.
        return strings([text_of(value) for value in array.to_pandas()])
    return as_text(array.storage)


def _floats(array: pa.Array) -> pa.StringArray:
    if types.is_float16(array.type):
        return _each(array.cast(pa.float32()), lambda value: text_of(np.float16(value)))
    values = to_numpy(array.cast(pa.float64()))
    valid = to_numpy(array.is_valid()) & ~np.isnan(values)
    # Phone numbers and ids become floats when their column has a gap.
    whole = (np.abs(values) < 2 ** (53 if array.type == pa.float64() else 24)) & valid
    whole &= values == np.floor(values)
    integers = from_numpy(np.where(whole, values, 0).astype(np.int64), whole).cast(pa.string())
    others = pc.if_else(from_numpy(valid & ~whole), array, pa.nulls(1, array.type)[0])
    return pc.coalesce(integers, _without_exponents(others.cast(pa.string()), "e"))


def _without_exponents(text: pa.StringArray, mark: str) -> pa.StringArray:
    chosen = from_numpy(to_numpy(pc.match_substring(text, mark)))
    if not chosen.true_count:
        return text
    return pc.replace_with_mask(text, chosen, _each(text.filter(chosen), plain_number))


def _times(array: pa.Array) -> pa.StringArray:
    """Times without padding. A timestamp at midnight is a date, as pandas stores dates so."""
    kind = array.type
    counts = to_numpy(array.cast(pa.int32() if types.is_time32(kind) else pa.int64()))
    if np.any(counts % 10 ** _DECIMALS[kind.unit]):
        text = pc.replace_substring_regex(array.cast(pa.string()), TIME_PADDING, r"\1\2")
    else:
        seconds = pa.timestamp("s", kind.tz) if types.is_timestamp(kind) else pa.time32("s")
        text = array.cast(seconds).cast(pa.string())
    if types.is_time(kind):
        return text
    if kind.tz is None:
        midnight = from_numpy(counts % (86_400 * 10 ** _DECIMALS[kind.unit]) == 0)
        return pc.if_else(midnight, pc.binary_replace_slice(text, -9, 99, ""), text)
    if kind.tz == "UTC":
        return pc.binary_replace_slice(text, -1, 99, "+00:00")
    return pc.binary_replace_slice(text, -2, -2, ":")
