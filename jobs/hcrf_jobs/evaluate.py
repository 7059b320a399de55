from typing import Annotated, Any

import typer

import hcrf
from hcrf_jobs.display import print_evaluation, print_json
from hcrf_jobs.options import (
    READING,
    RUNNING,
    TRACKING,
    Data,
    Independent,
    Json,
    MinConfidence,
    ModelOption,
    SchemaOption,
    takes,
)


@takes(READING, RUNNING, TRACKING)
def evaluate(
    data: Data,
    model: ModelOption,
    schema: SchemaOption = None,
    json: Json = False,
    independent: Independent = False,
    min_confidence: MinConfidence = None,
    report: Annotated[
        str | None, typer.Option(help="An HTML page to write, with plots and mistaken rows.")
    ] = None,
    log_examples: Annotated[
        bool, typer.Option("--log-examples", help="Send the report's rows to a shared MLflow too.")
    ] = False,
    **options: Any,
) -> None:
    """Score a model on labelled rows."""
    result = hcrf.evaluate(
        data,
        model,
        schema=schema,
        independent=independent,
        min_confidence=min_confidence,
        report=report,
        log_examples=log_examples,
        **options,
    )
    if json:
        print_json(result.to_dict())
    else:
        print_evaluation(result)
