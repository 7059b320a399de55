from typing import Annotated, Any

import typer

import hcrf
from hcrf_jobs.display import print_evaluation, print_json, print_scores
from hcrf_jobs.options import (
    READING,
    RUNNING,
    SETTINGS_TO_COMPARE,
    TRACKING,
    Data,
    Independent,
    Init,
    Json,
    SchemaOption,
    takes,
)


@takes(SETTINGS_TO_COMPARE, READING, RUNNING, TRACKING)
def crossval(
    data: Data,
    schema: SchemaOption = None,
    json: Json = False,
    adapt: Annotated[bool, typer.Option("--adapt", help="Adapt to each held-out source.")] = False,
    independent: Independent = False,
    init: Init = None,
    **options: Any,
) -> None:
    """Hold out one source at a time. Give a setting several values to compare them."""
    result = hcrf.crossval(
        data, schema=schema, adapt=adapt, independent=independent, init=init, **options
    )
    if json:
        print_json(result.to_dict())
        return
    print_evaluation(result.evaluation)
    if len(result.trials) > 1:
        trials = [(trial.name, trial.evaluation.mean) for trial in result.trials]
        print_scores("Means by setting; the tables above are the best one's", "settings", trials)
    if result.run_id:
        print(f"MLflow run {result.run_id}; `hcrf ui` shows it.")
