"""Recording scores in MLflow. No text of any row goes there."""

from hcrf.evaluating.scores import Evaluation
from hcrf.tracking import Run
from hcrf.tracking.view import counted

_LOWER_IS_BETTER = {"calibration_error"}


def log_scores(run: Run, result: Evaluation, prefix: str = "") -> None:
    """Log each score over all rows and, with several sources, its mean and its worst among them."""
    metrics = result.overall.measures()
    if len(result.sources) > 1:
        for name, mean in result.mean.measures().items():
            values = [getattr(scores, name) for scores in result.sources.values()]
            worst = max if name in _LOWER_IS_BETTER else min
            metrics[f"mean_{name}"] = mean
            metrics[f"worst_{name}"] = worst((v for v in values if v is not None), default=None)
    run.log_metrics({prefix + name: value for name, value in metrics.items()})


def log_evaluation(run: Run, result: Evaluation, prefix: str = "") -> None:
    """Log the scores, their tables by source and by label, and the confusion matrix."""
    log_scores(run, result, prefix)
    report = result.to_dict()
    for name, key in [("sources", "source"), ("field_labels", "label"), ("token_labels", "label")]:
        if report[name]:
            run.log_table(prefix + name, [{key: k, **scores} for k, scores in report[name].items()])
    run.log_confusion(prefix + "confusion", *result.confusion_matrix())


def sum_up(result: Evaluation, rows: str = "") -> str:
    """Give the main scores in a sentence. `rows` says what was scored, if not just some rows."""
    overall, sources = result.overall, result.sources
    measures = {"Field F1": overall.field_f1, "token accuracy": overall.token_accuracy}
    scores = ", ".join(f"{name} {x:.3f}" for name, x in measures.items() if x is not None)
    rows = rows or f"{counted(overall.rows, 'row')} of {counted(len(sources), 'source')}"
    worst = sources[str(result.worst_source)].field_f1
    if len(sources) == 1 or worst is None or worst == 1:
        return f"{scores} on {rows}."
    return f"{scores} on {rows}; the worst is {result.worst_source}, at {worst:.3f}."
