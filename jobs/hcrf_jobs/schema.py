from typing import Annotated, Any

import typer

import hcrf
from hcrf_jobs.display import print_table, safe, show_examples
from hcrf_jobs.options import READING, SETTINGS, Data, takes

_GROUPS = 50


@takes([option for option in SETTINGS if option.name == "vectors"], READING)
def schema(
    data: Data, out: Annotated[str, typer.Option(help="A new TOML file.")], **options: Any
) -> None:
    """Draft a schema from unlabelled sources, by grouping their like columns."""
    groups = hcrf.schema(data, out, **options).groups
    rows = [
        (
            g.label,
            len({c.source for c in g.columns}),
            show_examples(g.names[:3]),
            show_examples(g.examples[:3]),
        )
        for g in groups[:_GROUPS]
    ]
    print_table("Groups of like columns", ["label", "sources", "names", "examples"], rows)
    print(f"Wrote {safe(out)}, with {len(groups):,} groups. Edit it, then give it as --schema.")
