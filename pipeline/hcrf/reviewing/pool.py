"""One pass over a labelled output that keeps a bounded pool of candidates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data import Data, plan
from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.data.columns import as_text, is_list
from hcrf.data.files import reading_errors
from hcrf.data.tables import as_table, column, number, require_readable, to_batch
from hcrf.errors import InputError
from hcrf_core.base.arrays import count_in, owners, sizes_of

POOL_ROWS = 2000
# Nobody would correct a larger row, and a workbook's cell holds 32,767 characters.
MAX_FIELDS, MAX_BYTES = 500, 30_000
LEAST_DOUBT = 0.02  # Even a sure label is worth a look.


@dataclass(frozen=True)
class Pool:
    rows: list[dict]  # Each has `id`, `source`, `text`, and `fields` as `label` wrote them.
    labels: set[str]  # Every field label in the output.
    seen: int


def draw_pool(data: Data, size: int = POOL_ROWS) -> Pool:
    """Distinct rows, from each source in turn, drawn in proportion to their expected errors."""
    kept: list[pa.Table] = []
    labels: set[str] = set()
    seen = 0
    for table, fields in _read(data):
        seen += len(table)
        labels.update(pc.unique(fields.flatten().field("label")).drop_null().to_pylist())
        new = _lowest(_candidates(table, fields), size)
        kept = [_lowest(pa.concat_tables([*kept, new], promote_options="permissive"), size)]
    return Pool(kept[0].to_pylist() if kept else [], labels, seen)


def _read(data: Data) -> Iterator[tuple[pa.Table, pa.ListArray]]:
    """Batches as plain rows, each with its fields as they are stored, confidences included."""
    found = plan(data, labelled=False, segments=True)
    require_readable(found)
    for unit in found.units:
        with reading_errors(unit.file):
            for batch in unit.piece.batches():
                if not _is_labelled(batch.table.schema):
                    raise InputError(f"{unit.file} is not an output of `hcrf label`.")
                ids = pa.nulls(len(batch.table), pa.string())
                if "id" in batch.table.column_names:
                    ids = as_text(column(batch.table, "id"))
                table = as_table(unit.layout.rows(batch)).append_column("id", ids)
                yield table, column(batch.table, "fields")


def _is_labelled(schema: pa.Schema) -> bool:
    if "fields" not in schema.names or not is_list(kind := schema.field("fields").type):
        return False
    members = kind.value_type.names if pa.types.is_struct(kind.value_type) else ()
    return {"text", "label", "confidence", "spans"} <= set(members)


def _candidates(table: pa.Table, fields: pa.ListArray) -> pa.Table:
    batch, confidences = to_batch(table), fields.flatten().field("confidence")
    filled = to_numpy(confidences.is_valid())
    doubts = filled * (1 + LEAST_DOUBT - to_numpy(confidences))
    errors = np.bincount(owners(batch.rows), doubts, len(table))
    sizes = np.maximum(
        sizes_of(batch.texts.offsets[batch.rows]), to_numpy(pc.binary_length(column(table, "text")))
    )
    counts = count_in(batch.rows, filled)
    usable = (counts > 0) & (counts <= MAX_FIELDS) & (sizes <= MAX_BYTES)
    # The lowest of exponential draws over weights are a weighted sample. Hashes are the draws.
    keys = batch.keys()
    priority = -np.log(((keys >> 11) + 1) / 2**53) / np.maximum(errors, LEAST_DOUBT)
    columns = {name: table[name] for name in ("id", "source", "text")}
    more = {"fields": fields, "key": from_numpy(keys), "priority": from_numpy(priority)}
    return pa.table(columns | more).filter(from_numpy(usable))


def _lowest(table: pa.Table, size: int) -> pa.Table:
    source = number(column(table, "source"))[1]
    keys, priority = (to_numpy(column(table, name)) for name in ("key", "priority"))
    order = np.unique(keys, return_index=True)[1]
    order = order[np.lexsort((priority[order], source[order]))]
    rank = np.arange(len(order)) - source[order].searchsorted(source[order])
    return table.take(from_numpy(order[np.lexsort((priority[order], rank))[:size]]))
