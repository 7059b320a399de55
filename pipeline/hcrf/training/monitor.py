"""What happens after each iteration: progress, MLflow, the checkpoint and held-out scores."""

import logging
from dataclasses import replace

import pyarrow as pa

from hcrf.cluster.in_process import InProcessCluster
from hcrf.evaluating.job import score
from hcrf.evaluating.scores import Evaluation
from hcrf.progress import progress
from hcrf.tracking import Run
from hcrf.training.checkpoint import Checkpoint, SavedState
from hcrf.training.fitting import Fit, Fitter
from hcrf_core.base.arrays import Floats
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.learning.optimiser import Step
from hcrf_core.learning.priors import Penalty
from hcrf_core.model import CoreModel

log = logging.getLogger("hcrf")

_DEV_EVERY = 5
_PATIENCE = 30  # Training stops after this many iterations without a better held-out score.


class Monitor:
    """Runs and reports each fit of a training run, numbering their iterations as one series.

    Only the first fit saves checkpoints and resumes from one.
    """

    def __init__(
        self, run: Run, checkpoint: Checkpoint | None = None, dev: list[pa.Table] | None = None
    ) -> None:
        self.run, self.dev, self._checkpoint = run, dev, checkpoint
        self.iterations = 0

    def fit(
        self, title: str, fitter: Fitter, layout: WeightLayout, start: Floats, penalty: Penalty
    ) -> Fit:
        checkpoint, self._checkpoint = self._checkpoint, None
        saved = checkpoint.saved if checkpoint else SavedState()
        if saved.weights is not None and len(saved.weights) == layout.size:
            log.info("Carrying on from iteration %d of the last attempt.", saved.iteration)
            start, self.iterations = saved.weights, saved.iteration
        before, limit = self.iterations, fitter.settings.max_iterations - saved.iteration
        best: tuple[float, Step] | None = None
        improved_at = 0

        def watch(step: Step) -> str | None:
            nonlocal best, improved_at
            self.iterations = before + step.iteration
            self.run.log_metrics(
                {"loss": step.loss, "gradient_norm": step.gradient_norm}, self.iterations
            )
            report(step.iteration, f"iteration {self.iterations}, loss {step.loss:,.2f}")
            if checkpoint:
                checkpoint.offer(self.iterations, self.run.id, step.weights)
            if self.dev and step.iteration % _DEV_EVERY == 0:
                dev_score = self._dev_score(CoreModel(layout, step.weights))
                improved_at = step.iteration if best is None or dev_score > best[0] else improved_at
                best = (dev_score, step) if best is None or dev_score >= best[0] else best
                if step.iteration - improved_at >= _PATIENCE:
                    return "the held-out score has stopped rising"
            return None

        with progress(title, limit) as report:
            fit = fitter.fit(layout, start, penalty, iterations=limit, watch=watch)
        if best and best[1] is not fit.step and self._dev_score(fit.model) < best[0]:
            reason = f"{fit.reason}; kept iteration {before + best[1].iteration}, the best held out"
            return replace(
                fit, model=CoreModel(layout, best[1].weights), step=best[1], reason=reason
            )
        return fit

    def _dev_score(self, model: CoreModel) -> float:
        assert self.dev
        scores = Evaluation.of(
            score(InProcessCluster(), model, [self.dev], independent=True)
        ).overall
        shown = {"field_f1": scores.field_f1, "token_accuracy": scores.token_accuracy}
        known = {name: value for name, value in shown.items() if value is not None}
        self.run.log_metrics({f"dev_curve_{name}": v for name, v in known.items()}, self.iterations)
        text = ", ".join(f"{name.replace('_', ' ')} {value:.4f}" for name, value in known.items())
        log.info("Iteration %d, held out: %s", self.iterations, text)
        return sum(known.values())
