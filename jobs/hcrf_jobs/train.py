from typing import Annotated, Any

import typer

import hcrf
from hcrf_jobs.display import print_scores, safe
from hcrf_jobs.options import READING, RUNNING, SETTINGS, TRACKING, Init, SchemaOption, takes


@takes(SETTINGS, READING, RUNNING, TRACKING)
def train(
    out: Annotated[str, typer.Option(help="The model file to write.")],
    data: Annotated[
        list[str] | None,
        typer.Argument(help="Labelled files, folders, globs or URIs. Optional with --schema."),
    ] = None,
    schema: SchemaOption = None,
    dev: Annotated[
        list[str] | None, typer.Option(help="Labelled rows to score as it goes, and to stop by.")
    ] = None,
    init: Init = None,
    adapt_to: Annotated[
        list[str] | None, typer.Option(help="Unlabelled rows like those that it will label.")
    ] = None,
    register: Annotated[str | None, typer.Option(help="A name in MLflow's model registry.")] = None,
    **options: Any,
) -> None:
    """Train a model on labelled rows, on a schema, or on both."""
    result = hcrf.train(
        data or None,
        out,
        schema=schema,
        dev=dev or None,
        init=init,
        adapt_to=adapt_to or None,
        register=register,
        **options,
    )
    model = result.model
    if result.dev:
        print_scores("Held out", "source", result.dev.sources.items())
    print(
        f"Wrote {safe(out)}: {len(model.field_labels)} field labels and "
        f"{len(model.token_labels)} token labels, from {result.rows:,} rows."
    )
    print(
        f"Stopped after {result.iterations} iterations at loss {result.loss:.4f}; {result.reason}."
    )
    if result.version:
        print(f"Registered as models:/{safe(register)}/{result.version}")
    if result.run_id:
        print(f"MLflow run {result.run_id}; `hcrf ui` shows it.")
