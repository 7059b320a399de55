"""Rejects the rows that cannot be used. Python sees only those rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data import limits
from hcrf.data.arrays import from_numpy, lists, offsets, strings, structs, to_numpy
from hcrf.data.rows import CONTENT_LENGTH, Reject, Rows

Faults = Iterator[tuple[int, str]]  # A row's position in the batch, and the reason.

NOT_UTF8 = "the text is not valid UTF-8. A text file may need --encoding, such as cp1252 or utf-16."

# No white space lies above U+3000, so the last entry stands for all that follow.
_SOLID = ~np.strings.isspace(np.arange(0x3002, dtype=np.uint32).view("U1"))


def checked(rows: Rows) -> Rows:
    """`rows` with its spans in order, and its unusable rows moved to the rejects."""
    rows = _reject(rows, _oversized(rows))
    rows = _reject(rows, _invalid(rows))
    if len(rows.fields.values.field("spans").values):
        rows = replace(rows, fields=_sort_spans(rows.fields))
        rows = _reject(rows, _bad_spans(rows.fields))
    return rows


def _reject(rows: Rows, faults: Faults) -> Rows:
    reasons: dict[int, str] = {}
    for i, reason in faults:
        reasons.setdefault(i, reason)
    if not reasons:
        return rows
    new = [
        Reject(rows.file, int(rows.numbers[i]), r, _content(rows, i)) for i, r in reasons.items()
    ]
    good = rows.take(np.delete(np.arange(len(rows)), list(reasons)))
    return replace(good, rejects=sorted([*rows.rejects, *new], key=lambda reject: reject.row))


def _content(rows: Rows, i: int) -> str:
    cells = [*rows.fields[i].values.field("text")[:CONTENT_LENGTH]] or [rows.text[i]]
    starts = (bytes(memoryview(c.as_buffer())[:CONTENT_LENGTH]) for c in cells if c.is_valid)
    return b" | ".join(starts).decode("utf-8", "backslashreplace")


def _oversized(rows: Rows) -> Faults:
    bounds = to_numpy(rows.fields.offsets)
    for i in np.flatnonzero(np.diff(bounds) > limits.MAX_ROW_FIELDS).tolist():
        yield i, f"the row has more fields than the limit of {limits.MAX_ROW_FIELDS:,}."
    past = f"is longer than the limit of {limits.MAX_FIELD_BYTES:,} bytes."
    sizes = to_numpy(pc.binary_length(rows.fields.values.field("text")))
    for f in np.flatnonzero(sizes > limits.MAX_FIELD_BYTES):
        i = _owner(bounds, f)
        yield i, f"field {f - bounds[i] + 1} {past}"
    for i in np.flatnonzero(
        to_numpy(pc.binary_length(rows.text)) > limits.MAX_FIELD_BYTES
    ).tolist():
        yield i, f"the text {past}"


def _owner(bounds: np.ndarray, item: int | np.integer) -> int:
    return int(np.searchsorted(bounds, item, "right")) - 1


def _invalid(rows: Rows) -> Faults:
    extra = (chunk for column in rows.extra.columns for chunk in column.chunks)
    for array in (rows.fields, rows.text, rows.source, *extra):
        yield from ((i, NOT_UTF8) for i in _bisect(array, 0))


def _bisect(array: pa.Array, start: int) -> Iterator[int]:
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
            yield from _bisect(array, start)
        elif len(array) == 1:
            yield start
        elif len(array):  # Copies, because a slice of lists is validated with all its values.
            half = len(array) // 2
            yield from _bisect(pa.concat_arrays([array[:half]]), start)
            yield from _bisect(pa.concat_arrays([array[half:]]), start + half)


def _sort_spans(fields: pa.ListArray) -> pa.ListArray:
    text, label, spans, name = fields.values.flatten()
    counts = np.diff(to_numpy(spans.offsets))
    place = np.repeat(np.arange(len(spans)) << 33, counts) + to_numpy(spans.values.field("start"))
    if np.all(place[:-1] <= place[1:]):
        return fields
    spans = lists(counts, spans.values.take(from_numpy(np.argsort(place, kind="stable"))))
    values = structs(text=text, label=label, spans=spans, name=name)
    return pa.ListArray.from_arrays(fields.offsets, values)


def _bad_spans(fields: pa.ListArray) -> Faults:
    text, spans = fields.values.field("text"), fields.values.field("spans")
    owner = np.repeat(np.arange(len(spans)), np.diff(to_numpy(spans.offsets)))
    start, end = (to_numpy(spans.values.field(name)) for name in ("start", "end"))
    lengths = to_numpy(pc.utf8_length(text))
    base, length = offsets(lengths)[owner], lengths[owner]

    joined = pc.binary_join(lists([len(text) - text.null_count], text.drop_null()), strings([""]))
    points = np.frombuffer(joined[0].as_py().encode("utf-32-le"), np.uint32)
    solid = offsets(_SOLID.take(points, mode="clip"))  # Characters other than space, so far.
    blank = solid[base + np.clip(start, 0, length)] == solid[base + np.clip(end, 0, length)]
    overlaps = np.append(False, (owner[1:] == owner[:-1]) & (start[1:] < end[:-1]))[: len(start)]

    bounds = to_numpy(fields.offsets)
    for fault, found in {
        "needs a `start` and an `end` that are whole numbers from 0": (start < 0) | (end < 0),
        "is empty or reversed": end <= start,
        "passes the field's end; offsets count characters inside the field": end > length,
        "overlaps the span before it": overlaps,
        "holds only white space": blank,
    }.items():
        for s in np.flatnonzero(found):
            i = _owner(bounds, owner[s])
            where = f"field {owner[s] - bounds[i] + 1} ({length[s]} characters)"
            yield i, f"in {where}, the span from {start[s]} to {end[s]} {fault}."
