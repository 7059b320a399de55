"""Nested columns of plain arrays, which can be rendered as Arrow arrays or as Python objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hcrf_core.base.arrays import Bools, Ints, offsets_of, renumbering, sizes_of
from hcrf_core.base.strings import Strings


@dataclass(frozen=True)
class LabelColumn:
    """Labels or field names by number, `UNKNOWN` for null."""

    names: list[str]
    numbers: Ints


@dataclass(frozen=True)
class ListColumn:
    offsets: Ints
    items: "OutputColumn"


@dataclass(frozen=True)
class NullableColumn:
    values: "OutputColumn"
    valid: Bools


if TYPE_CHECKING:
    OutputColumn = (
        NDArray[Any]
        | Strings
        | LabelColumn
        | ListColumn
        | NullableColumn
        | dict[str, "OutputColumn"]
    )
else:
    OutputColumn = Any


def gather(parts: Sequence[Any], starts: Ints, ends: Ints) -> OutputColumn:
    """Lay like columns end to end, and copy out their items `starts[i]:ends[i]` for each i.

    All that a row holds is one run in each array, so this is faster than Arrow's `take`.
    """
    first = parts[0]
    if isinstance(first, dict):
        return {name: gather([part[name] for part in parts], starts, ends) for name in first}
    if isinstance(first, NullableColumn):
        valid: Any = gather([part.valid for part in parts], starts, ends)
        return NullableColumn(gather([part.values for part in parts], starts, ends), valid)
    if isinstance(first, LabelColumn):
        names = list(dict.fromkeys(name for part in parts for name in part.names))
        own = [renumbering(part.names, names).astype(np.int32)[part.numbers] for part in parts]
        return LabelColumn(names, _runs(own, starts, ends))
    if isinstance(first, np.ndarray):
        return _runs(parts, starts, ends)
    sizes = np.concatenate([sizes_of(part.offsets) for part in parts], dtype=np.int32)
    before, offsets = offsets_of(sizes), offsets_of(_runs([sizes], starts, ends))
    if isinstance(first, ListColumn):
        return ListColumn(offsets, gather([p.items for p in parts], before[starts], before[ends]))
    texts = [part.data[part.offsets[0] : part.offsets[-1]] for part in parts]
    return Strings(offsets, _runs(texts, before[starts], before[ends]))


def _runs(parts: Sequence[NDArray[Any]], starts: Ints, ends: Ints) -> NDArray[Any]:
    whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
    size = whole.itemsize
    return Strings.cut(whole.view(np.uint8), size * starts, size * ends).data.view(whole.dtype)


def to_python(column: OutputColumn) -> list[Any]:
    if isinstance(column, dict):
        return [
            dict(zip(column, row, strict=True))
            for row in zip(*map(to_python, column.values()), strict=True)
        ]
    if isinstance(column, LabelColumn):
        return [column.names[i] if i >= 0 else None for i in column.numbers.tolist()]
    if isinstance(column, ListColumn):
        items = to_python(column.items)
        return [items[low:high] for low, high in pairwise(column.offsets.tolist())]
    if isinstance(column, NullableColumn):
        pairs = zip(to_python(column.values), column.valid.tolist(), strict=True)
        return [value if valid else None for value, valid in pairs]
    return list(column.tolist())


def to_arrow(column: OutputColumn, valid: Bools | None = None) -> Any:
    import pyarrow as pa  # Labelling Python lists does not need PyArrow.

    from hcrf.data import arrays

    if isinstance(column, dict):
        return arrays.structs(**{name: to_arrow(member) for name, member in column.items()})
    if isinstance(column, NullableColumn):
        return to_arrow(column.values, column.valid)
    if isinstance(column, LabelColumn):
        if not column.names:
            return pa.nulls(len(column.numbers), pa.string())
        return to_arrow(
            Strings.of(["", *column.names]).take(column.numbers + 1), column.numbers >= 0
        )
    if isinstance(column, np.ndarray):
        return arrays.from_numpy(
            column.astype(np.int32, copy=False) if column.dtype.kind == "i" else column, valid
        )
    bits = None if valid is None else arrays.from_numpy(valid).buffers()[1]
    size, offsets = len(column.offsets) - 1, pa.py_buffer(column.offsets.astype(np.int32))
    if isinstance(column, Strings):
        return pa.Array.from_buffers(pa.string(), size, [bits, offsets, pa.py_buffer(column.data)])
    items = to_arrow(column.items)
    return pa.Array.from_buffers(pa.list_(items.type), size, [bits, offsets], children=[items])
