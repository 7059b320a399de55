"""One schema for the columns that many files carry to the output."""

from collections.abc import Iterable

import pyarrow as pa

from hcrf.data.casting import as_text, is_list


def unify(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """All the columns, each with a type that holds its values from every schema."""
    kinds: dict[str, pa.DataType] = {}
    for schema in schemas:
        for column in schema:
            kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
            if "struct<>" in str(kind):  # Parquet cannot hold an empty object.
                kind = pa.string()
            kinds[column.name] = _wider(kinds.get(column.name, kind), kind)
    return pa.schema(kinds.items())


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other:
        return one
    pair = [pa.schema([("column", kind)]) for kind in (one, other)]
    try:
        kind = pa.unify_schemas(pair, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()
    return kind if _holds(kind, one) and _holds(kind, other) else pa.string()


def _holds(wide: pa.DataType, narrow: pa.DataType) -> bool:
    """Arrow promotes 64-bit integers, decimals and times to types that round or overflow them."""
    if pa.types.is_struct(narrow):
        return all(_holds(wide.field(member.name).type, member.type) for member in narrow)
    if is_list(narrow):
        return _holds(wide.value_type, narrow.value_type)
    if pa.types.is_timestamp(wide) and wide.unit == "ns":  # These count only from 1677 to 2262.
        return narrow in (wide, pa.null())
    if pa.types.is_decimal(narrow):
        return pa.types.is_decimal(wide)
    return wide == narrow or narrow not in (pa.int64(), pa.uint64())


def conform(extra: pa.Table, schema: pa.Schema, count: int) -> list[pa.Array]:
    """The `count` rows of `Rows.extra` as the columns of `Plan.extra_schema()`."""
    arrays = []
    for column in schema:
        if column.name not in extra.column_names:
            arrays.append(pa.nulls(count, column.type))
            continue
        array = extra[column.name].combine_chunks()
        arrays.append(as_text(array) if column.type == pa.string() else array.cast(column.type))
    return arrays
