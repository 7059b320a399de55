from typing import Annotated

import typer

import hcrf
from hcrf_jobs.display import print_table, safe


def pin(
    sheets: Annotated[
        list[str], typer.Argument(help="Corrected sheets of `hcrf review`.", show_default=False)
    ],
    schema: Annotated[str, typer.Option(help="The schema file to add to, or to make.")],
) -> None:
    """Turn the lines of a review sheet that are marked `whole_column` into a schema's pins."""
    rows = [
        (source, column, label or "(left alone)")
        for source, pins in hcrf.pin(sheets, schema).items()
        for column, label in pins.items()
    ]
    print_table(f"Pinned in {schema}", ["source", "column", "label"], rows)
    print(f"They hold from the next `hcrf label --schema {safe(schema)}`, with no training.")
