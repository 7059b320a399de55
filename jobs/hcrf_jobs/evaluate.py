from typing import Any

import hcrf
from hcrf_jobs.display import print_evaluation, print_json
from hcrf_jobs.options import (
    READING,
    RUNNING,
    TRACKING,
    Data,
    Independent,
    Json,
    ModelOption,
    takes,
)


@takes(READING, RUNNING, TRACKING)
def evaluate(
    data: Data,
    model: ModelOption,
    json: Json = False,
    independent: Independent = False,
    **options: Any,
) -> None:
    """Score a model on labelled rows."""
    result = hcrf.evaluate(data, model, independent=independent, **options)
    if json:
        print_json(result.to_dict())
    else:
        print_evaluation(result)
