"""Recording a trained model in MLflow, with scores on rows that it was not fitted to."""

import pyarrow as pa

from hcrf import storage
from hcrf.cluster.in_process import InProcessCluster
from hcrf.errors import HcrfError
from hcrf.evaluating.job import score
from hcrf.evaluating.recording import log_evaluation, log_scores, sum_up
from hcrf.evaluating.scores import Evaluation
from hcrf.evaluating.tallying import Tally
from hcrf.inference.labeller import Labeller
from hcrf.tracking import Run, start_run
from hcrf.tracking.view import counted
from hcrf.training.folds import SourceRows
from hcrf.training.procedure import LearntModel
from hcrf.training.summary import DataSummary
from hcrf_core.model import CoreModel


def log_training(run: Run, learnt: LearntModel, summary: DataSummary, iterations: int) -> None:
    layout = learnt.model.layout
    run.set_tags({"stop_reason": learnt.reason})
    run.log_metrics({"rows": summary.rows, "iterations": iterations, "weights": layout.size})
    # MLflow shows a metric's last value, and the weights that were kept may be earlier ones.
    run.log_metrics({"loss": learnt.loss}, iterations)


def log_result(
    run: Run, learnt: LearntModel, summary: DataSummary, iterations: int, dev: Evaluation | None
) -> None:
    """Log the model, its size and its held-out scores, and sum them up."""
    if not run.enabled:
        return
    model = learnt.model
    log_training(run, learnt, summary, iterations)
    row = pa.string() if model.graph.segment else pa.list_(pa.string())
    run.log_model(model.to_bytes(), (row, Labeller(model, {}).schema))
    sentences = [sum_up(dev, "the --dev rows")] if dev else []
    if dev:
        log_evaluation(run, dev, "dev_")
    sentences.append(_log_folds(run, learnt))
    sentences.append(
        f"Trained on {counted(summary.rows, 'row')} of {counted(len(summary.sources), 'source')}, "
        f"with {counted(len(model.states.field_labels), 'label')}."
    )
    run.describe(" ".join(sentences))


def _log_folds(run: Run, learnt: LearntModel) -> str:
    """Log the folds' scores on whole sources and on rows, under names that keep them apart."""
    unseen = _score_folds([(fold.model, fold.unseen) for fold in learnt.folds])
    familiar = _score_folds([(fold.model, fold.familiar) for fold in learnt.folds])
    if familiar:
        (log_scores if unseen else log_evaluation)(run, familiar, "held_out_rows_")
    if unseen:
        log_evaluation(run, unseen, "unseen_sources_")
        return sum_up(unseen, "unseen sources, in folds of a sample")
    if familiar:
        return "No score for a new source. " + sum_up(familiar, "held-out rows of the same source")
    return "No folds were scored."


def _score_folds(folds: list[tuple[CoreModel, SourceRows]]) -> Evaluation | None:
    total = Tally()
    for model, sources in folds:
        if sources:
            total.add(score(InProcessCluster(), model, [list(sources.values())]))
    return Evaluation.of(total) if any(total.pairs.values()) else None


def log_test_scores(run_id: str | None, scores: Evaluation) -> None:
    """Add scores on test rows to the finished run that trained the model, if it was tracked."""
    with start_run("train", {}, enabled=run_id is not None, resume=run_id) as run:
        log_evaluation(run, scores, "test_")


def register_model(run: Run, name: str, out: storage.Location | None) -> str:
    try:
        return run.register(name)
    except HcrfError as error:
        if out is None:
            raise
        raise type(error)(f"The model is in {out}, but is not registered. {error}") from None
