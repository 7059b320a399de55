"""Reads a labelled output once, and keeps a bounded pool of the rows that could be reviewed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data import Data, plan
from hcrf.data.arrays import from_numpy, to_numpy
from hcrf.data.casting import as_text, is_list
from hcrf.data.files import reading_errors
from hcrf.data.sampling import Sampler, rank_by_key
from hcrf.data.tables import as_table, column, require_readable, to_batch
from hcrf.errors import InputError
from hcrf_core.base.arrays import count_in, owners, sizes_of

POOL_ROWS = 2000
# Nobody would correct a larger row, and a workbook's cell holds 32,767 characters.
MAX_FIELDS, MAX_BYTES = 500, 30_000
MIN_UNCERTAINTY = 0.02  # This is added to every field's, since a confident label can be wrong too.


@dataclass(frozen=True)
class Pool:
    rows: list[dict]  # Each has `id`, `source`, `text`, and `fields` as `label` wrote them.
    labels: set[str]  # These are all the field labels in the output.
    seen: int  # This many rows were read.


def draw_pool(data: Data, size: int = POOL_ROWS) -> Pool:
    """Draw distinct rows from each source in turn, in proportion to their expected errors."""
    sampler = Sampler(partial(_take_in_turn, size=size))
    labels: set[str] = set()
    seen = 0
    for table, fields in _read(data):
        seen += len(table)
        labels.update(pc.unique(fields.flatten().field("label")).drop_null().to_pylist())
        sampler.add(_candidates(table, fields))
    return Pool([row for table in sampler.tables() for row in table.to_pylist()], labels, seen)


def _read(data: Data) -> Iterator[tuple[pa.Table, pa.ListArray]]:
    """Yield each batch as plain rows, and also its stored fields, which have the confidences."""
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
    uncertainties = filled * (1 + MIN_UNCERTAINTY - to_numpy(confidences))
    errors = np.bincount(owners(batch.rows), uncertainties, len(table))
    sizes = np.maximum(
        sizes_of(batch.texts.offsets[batch.rows]), to_numpy(pc.binary_length(column(table, "text")))
    )
    counts = count_in(batch.rows, filled)
    usable = (counts > 0) & (counts <= MAX_FIELDS) & (sizes <= MAX_BYTES)
    # Exponential random numbers, divided by weights, are lowest for a weighted sample of the rows.
    hashes = batch.keys()
    keys = -np.log(((hashes >> 11) + 1) / 2**53) / np.maximum(errors, MIN_UNCERTAINTY)
    columns = {name: table[name] for name in ("id", "source", "text")}
    more = {"fields": fields, "hash": from_numpy(hashes), "key": from_numpy(keys)}
    return pa.table(columns | more).filter(from_numpy(usable))


def _take_in_turn(table: pa.Table, size: int) -> pa.Table:
    """Take each source's first row, then each source's second, until there are `size` rows."""
    distinct = table.take(from_numpy(np.unique(to_numpy(column(table, "hash")), True)[1]))
    rows, ranks = rank_by_key(distinct)
    keys = to_numpy(column(distinct, "key"))[rows]
    return distinct.take(from_numpy(rows[np.lexsort((keys, ranks))[:size]]))
