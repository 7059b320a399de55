"""Recording a trained model in MLflow."""

from hcrf import storage
from hcrf.cluster.in_process import InProcessCluster
from hcrf.data.sampling import sample
from hcrf.errors import HcrfError
from hcrf.evaluating.job import log_evaluation, score, summarise
from hcrf.tracking import Run
from hcrf.training.procedure import LearntModel
from hcrf.training.summary import DataSummary


def log_training(run: Run, learnt: LearntModel, summary: DataSummary, iterations: int) -> None:
    layout = learnt.model.layout
    run.set_tags({"stop_reason": learnt.reason})
    run.log_metrics({"rows": summary.rows, "iterations": iterations, "weights": layout.size})


def log_result(run: Run, learnt: LearntModel, summary: DataSummary, iterations: int) -> None:
    """Log the model, its size, and its scores on a sample of its training rows."""
    if run.enabled:
        log_training(run, learnt, summary, iterations)
        run.log_model(learnt.model.to_bytes())
        seen = score(
            InProcessCluster(), learnt.model, [sample(summary.sample, 200)], independent=True
        )
        log_evaluation(run, summarise(seen, learnt.model), "train_")


def register_model(run: Run, name: str, out: storage.Location | None) -> str:
    try:
        return run.register(name)
    except HcrfError as error:
        if out is None:
            raise
        raise type(error)(f"The model is in {out}, but is not registered. {error}") from None
