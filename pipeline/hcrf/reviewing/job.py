"""`review`: from a labelled output to a sheet for a person to correct."""

import os
from dataclasses import dataclass
from typing import Any

from hcrf import storage
from hcrf.data import Data
from hcrf.errors import InputError
from hcrf.inference.model import ModelLike, load
from hcrf.reviewing import sheet
from hcrf.reviewing.picking import pick
from hcrf.reviewing.pool import MAX_BYTES, MAX_FIELDS, POOL_ROWS, draw_pool
from hcrf.schemas import SchemaLike, load_schema

MAX_ROWS = 1000


@dataclass(frozen=True)
class Review:
    """The chosen rows, the most useful first, each with its `id`, `source`, `text` and `fields`."""

    rows: list[dict[str, Any]]
    fields: int  # The number of lines in the sheet.
    rows_seen: int


def review(
    data: Data,
    out: storage.Location | None = None,
    *,
    rows: int = 20,
    model: ModelLike | None = None,
    schema: SchemaLike | None = None,
) -> Review:
    """Choose the `rows` most useful to correct from `data`, an output of `label`.

    out: a new .xlsx or .csv file for them. Once corrected, it is training data.
    model: a model whose labels the workbook offers, besides those that occur in `data`.
    schema: a schema whose labels it offers too.
    """
    if not 1 <= rows <= MAX_ROWS:
        raise InputError(f"--rows must be between 1 and {MAX_ROWS:,}, not {rows}.")
    suffix = os.path.splitext(out or "")[1].lower()
    if out is not None:
        if suffix not in (".xlsx", ".csv"):
            raise InputError(f"--out must name an .xlsx or .csv file, not {out}.")
        _require_new(out)
        storage.check_writable(out)
    labels = set() if model is None else set(load(model).field_labels)
    if schema is not None:
        schema = load_schema(schema)
        labels |= {*schema.labels, *schema.pinned_labels}
    pool = draw_pool(data, max(POOL_ROWS, 4 * rows))
    if not pool.rows:
        raise InputError(
            f"None of the {pool.seen:,} rows can be reviewed: that takes 1 to {MAX_FIELDS} fields "
            f"with text, and at most {MAX_BYTES:,} bytes."
        )
    chosen = [
        {name: row[name] for name in ("id", "source", "text", "fields")}
        for row in pick(pool.rows, rows)
    ]
    lines = list(sheet.lines_of(chosen))
    if out is not None:
        offered = sorted(labels | pool.labels)
        content = sheet.as_csv(lines) if suffix == ".csv" else sheet.as_workbook(lines, offered)
        _require_new(out)
        storage.write_bytes(out, content)
    return Review(chosen, len(lines), pool.seen)


def _require_new(out: storage.Location) -> None:
    if storage.exists(out):
        raise InputError(f"{out} exists and may hold corrections. Name another file, or delete it.")
