"""Checks that reject an adapted model which has become much worse than the unadapted one."""

from dataclasses import replace

import numpy as np

from hcrf.cluster.in_process import InProcessCluster
from hcrf.data.tables import keep
from hcrf.evaluating.job import score
from hcrf.evaluating.scores import Evaluation
from hcrf.training.fitting import Fit, Fitter, carry_over, fitter_of
from hcrf_core.base.arrays import Floats
from hcrf_core.crf.prediction import Fields

TRIAL_ROWS = 1000  # Each check uses about this many rows at most.
_TRIAL_ITERATIONS = 40
_MIN_KEPT = 0.6  # An adapted model must keep this share of what a check measures.


class CollapseError(Exception):
    """Adaptation has ruined the model. The message says how."""


def check_label_variety(unadapted: Fields, adapted: Fields) -> None:
    """Raise CollapseError if the adapted model gives the target's rows far fewer labels."""
    before, after = _label_perplexity(unadapted), _label_perplexity(adapted)
    if after < _MIN_KEPT * before:
        raise CollapseError(f"the target would get {after:.1f} labels in effect, not {before:.1f}")


def _label_perplexity(fields: Fields) -> float:
    """Return the perplexity of the distribution of field labels over tokens."""
    shares = np.bincount(fields.labels, fields.stops - fields.firsts)
    shares = shares[shares > 0] / shares.sum()
    return float(np.exp(-shares @ np.log(shares)))


def check_forgetting(fitter: Fitter, fit: Fit, factors: Floats) -> None:
    """Raise CollapseError if multiplying the penalties by `factors` ruins the training domain.

    Small models with and without the factors are fitted to part of the training sample, and scored
    on another part.
    """
    rows, full = fitter.summary.sample[0], fit.model.layout
    fold = np.arange(len(rows)) % max(4, 4 * len(rows) // TRIAL_ROWS)
    held_back, rest = keep(rows, fold == 0), keep(rows, (fold > 0) & (fold < 4))
    with fitter_of([rest], fitter.settings) as trial:
        if len(held_back) < 3 or not trial.summary.labels.fields:
            return
        layout = trial.choose_layout(full.design.features)
        penalty, factors = trial.penalty(layout), carry_over(factors, full, layout, 1.0)
        unadapted = trial.fit(
            layout, np.zeros(layout.size), penalty, iterations=_TRIAL_ITERATIONS
        ).model
        penalty = replace(penalty, strengths=penalty.strengths * factors)
        iterations = _TRIAL_ITERATIONS * fitter.settings.relearn
        adapted = trial.fit(
            layout, unadapted.weights / np.sqrt(factors), penalty, iterations=iterations
        ).model
    before, after = (
        Evaluation.of(
            score(InProcessCluster(), model, [[held_back]], independent=True)
        ).overall.field_f1
        or 0.0
        for model in (unadapted, adapted)
    )
    if after < _MIN_KEPT * before:
        raise CollapseError(
            f"field F1 on held-back training rows fell from {before:.2f} to {after:.2f}"
        )
