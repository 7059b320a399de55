"""`pin`: from the answers in a review sheet to pins in a schema file."""

from typing import Any

import tomlkit

from hcrf import storage
from hcrf.data import Data, plan
from hcrf.data.formats.review_sheet import ReviewSheet
from hcrf.data.tables import require_readable
from hcrf.errors import InputError
from hcrf.schemas import load_schema


def pin(sheets: Data, schema: storage.Location) -> dict[str, dict[str, str]]:
    """Add a pin to the file `schema` for each line of the `sheets` that is marked `whole_column`.

    The file is made if it is missing, and keeps its comments. Returns the pins by source.
    """
    found = plan(sheets, labelled=True)
    require_readable(found)
    pins: dict[str, dict[str, str]] = {}
    for unit in found.units:
        if not isinstance(unit.piece, ReviewSheet):
            raise InputError(f"{unit.file} is not a sheet that `hcrf review` wrote.")
        for (source, column), label in unit.piece.column_answers().items():
            if not source:
                raise InputError(f"{unit.file}: a pin needs a `source`, and these rows have none.")
            pins.setdefault(source, {})[column] = label
    if not pins:
        raise InputError("No line has anything in `whole_column`, so there is nothing to pin.")
    document: Any = tomlkit.parse(load_schema(schema).origin.text if storage.exists(schema) else "")
    for source, own in pins.items():
        tables = document.setdefault("sources", tomlkit.table(is_super_table=True))
        tables.setdefault(source, {}).setdefault("pin", tomlkit.inline_table()).update(own)
    storage.write_bytes(schema, tomlkit.dumps(document).encode())
    return pins
