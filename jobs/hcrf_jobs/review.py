from typing import Annotated

import typer

import hcrf
from hcrf_jobs.display import safe
from hcrf_jobs.options import SchemaOption


def review(
    data: Annotated[
        list[str], typer.Argument(help="Folders that `hcrf label` wrote.", show_default=False)
    ],
    out: Annotated[str, typer.Option(help="A new .xlsx or .csv file.")],
    rows: Annotated[int, typer.Option(help="How many rows to choose.")] = 20,
    model: Annotated[
        str | None, typer.Option(help="A model, to offer also the labels that it never guessed.")
    ] = None,
    schema: SchemaOption = None,
) -> None:
    """Write the rows most worth correcting to a spreadsheet, which then is training data."""
    result = hcrf.review(data, out, rows=rows, model=model, schema=schema)
    print(
        f"Wrote {safe(out)}: {len(result.rows):,} of {result.rows_seen:,} rows, as "
        f"{result.fields:,} lines. Correct `field_label`, then give the file to `hcrf train`; "
        "or mark `whole_column`, and give it to `hcrf pin`."
    )
