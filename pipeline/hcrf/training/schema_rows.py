"""The rows that a schema gives the CRF to learn from."""

from typing import Any

from hcrf.errors import InputError
from hcrf.schemas import Schema

SCHEMA_SOURCE = "(schema)"  # These rows are no source's columns, so they are never held out.


def rows_of(schema: Schema, alone: bool) -> list[dict[str, Any]]:
    """Make a row of one field from each example.

    If there are no other rows (`alone`), a label without examples is its own example.
    """
    if alone and not schema.labels:
        raise InputError(
            "There is nothing to learn from. Give labelled rows, or a --schema with a "
            "[labels.NAME] table for each label; `hcrf schema DATA` drafts one."
        )
    return [
        {"source": SCHEMA_SOURCE, "fields": [{"text": text, "label": name}]}
        for name, label in schema.labels.items()
        for text in [text for text in label.examples if text.strip()] or [name] * alone
    ]
