"""Adapting a model to unlabelled rows from another domain (the second paper's 5.5 and 6)."""

import logging
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.cluster.in_process import InProcessCluster
from hcrf.data.tables import keep, to_batch
from hcrf.errors import InputError
from hcrf.evaluating.job import score
from hcrf.evaluating.scores import Evaluation
from hcrf.training.fitting import Fit, Fitter, carry_over, carry_penalty, fitter_of
from hcrf.training.monitor import Monitor
from hcrf_core.base.arrays import Floats
from hcrf_core.crf.prediction import Fields
from hcrf_core.learning.shift import Shift
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict

log = logging.getLogger("hcrf")

_SAME_DOMAIN = 0.01  # The share of weighted feature uses that may differ.
_MIN_KEPT = 0.6  # Of held-back F1, or of the labels in use on the target; less is a collapse.
_TRIAL_ITERATIONS = 40
_TRIAL_ROWS = 1000
_LISTED = 500
_GUESSING_ROUNDS = 2
_DOUBT = 0.1


@dataclass(frozen=True)
class Adaptation:
    applied: bool
    verdict: str
    distance: float
    dropped: int = 0  # Weights held at zero, or shrunk by more than half.
    features: list[dict[str, Any]] = field(default_factory=list, repr=False)  # The largest of them.


def adapt(fitter: Fitter, fit: Fit, monitor: Monitor) -> tuple[Fit, Adaptation]:
    """Check the domain, select features, re-learn, and keep the result unless it has collapsed."""
    settings, model = fitter.settings, fit.model
    tokens, uses, target_tokens, target_uses = fitter.shards.sum("expect", model.weights)
    if not target_tokens:
        raise InputError("There is no text in the data to adapt to.")
    shift = Shift(model.layout, model.weights, tokens, uses, target_tokens, target_uses)
    distance = shift.distance()
    if distance < _SAME_DOMAIN:
        return fit, _report(
            monitor, Adaptation(False, "the target is like the training data", distance)
        )

    target = pa.concat_tables(chain.from_iterable(fitter.shards.call("sample_target")))
    batch = to_batch(target[:_TRIAL_ROWS])

    def fields_by(labeller: CoreModel) -> Fields:
        return predict(labeller, batch, raw=model.graph.segment).fields

    plain = fields_by(model)
    confidence = plain.confidences.sum() / max(len(plain.confidences), 1)
    factors = shift.penalty_factors(settings.adapt_rule, settings.adapt_threshold, confidence)
    least = factors[: model.layout.feature_weights].min()
    adapted = replace(fit, model=CoreModel(model.layout, model.weights / np.sqrt(factors)))
    selects = factors.max() > 1
    if selects and settings.relearn:
        penalty = replace(fit.penalty, strengths=fit.penalty.strengths * factors)
        adapted = monitor.fit("Adapting", fitter, model.layout, adapted.model.weights, penalty)
    after, guessed = adapted.model.weights, 0
    collapse = _forgets(fitter, fit, factors) if selects else None
    if not collapse and settings.adapt_rule == "auto" and settings.relearn:
        for _ in range(_GUESSING_ROUNDS):
            adapted, guessed = _self_train(fitter, adapted, least, monitor)
    if settings.adapt_rule == "entropy":
        fitter.doubt(_DOUBT)
        adapted = monitor.fit("Adapting", fitter, model.layout, model.weights, fit.penalty)
    if collapse := collapse or _degenerate(plain, fields_by(adapted.model)):
        fitter.guess(None)
        fitter.doubt(0.0)
        return fit, _report(monitor, Adaptation(False, f"it collapsed: {collapse}", distance))

    before = np.abs(model.weights)
    dropped = np.flatnonzero((factors > 1) & (np.abs(after) < before / 2))
    largest = dropped[np.argsort(-(before * uses)[dropped], kind="stable")[:_LISTED]]
    features = [
        dict(zip(("feature", "role", "label"), name, strict=True))
        | {"weight": model.weights[w], "adapted_weight": after[w]}
        | {"uses_per_token": uses[w] / tokens, "on_target": target_uses[w] / target_tokens}
        for w, name in zip(largest, model.layout.feature_names(largest), strict=True)
    ]
    verdict = f"{len(dropped):,} of {model.layout.size:,} weights dropped or shrunk by half"
    verdict += f"; learnt from {guessed:,} of the target's rows" if guessed else ""
    verdict = "made surer of the target's rows" if settings.adapt_rule == "entropy" else verdict
    return adapted, _report(monitor, Adaptation(True, verdict, distance, len(dropped), features))


def _self_train(fitter: Fitter, fit: Fit, factor: float, monitor: Monitor) -> tuple[Fit, int]:
    """Learn again with the target's surest labels, and so with features that only it has."""
    old, guessed = fit.model.layout, fitter.guess(fit.model)
    if not guessed:
        return fit, 0
    layout = fitter.lay_out(old.design.features, fit.model)
    start = carry_over(fit.model.weights, old, layout)
    penalty = carry_penalty(fit.penalty, old, layout, factor * fitter.penalty(layout).strengths)
    return monitor.fit("Learning from the target", fitter, layout, start, penalty), guessed


def _report(monitor: Monitor, result: Adaptation) -> Adaptation:
    log.info("%s: %s.", "Adapted" if result.applied else "Not adapted", result.verdict)
    monitor.run.set_tags({"adapted": result.applied, "adaptation": result.verdict})
    monitor.run.log_metrics({"domain_distance": result.distance, "weights_dropped": result.dropped})
    if result.features:
        monitor.run.log_table("dropped_features", result.features)
    return result


def _degenerate(old: Fields, new: Fields) -> str | None:
    def labels_in_use(fields: Fields) -> float:
        """The perplexity of the field labels of the target's tokens."""
        shares = np.bincount(fields.labels, fields.stops - fields.firsts)
        shares = shares[shares > 0] / shares.sum()
        return float(np.exp(-shares @ np.log(shares)))

    before, after = labels_in_use(old), labels_in_use(new)
    return (
        f"the target would get {after:.1f} labels in effect, not {before:.1f}"
        if after < _MIN_KEPT * before
        else None
    )


def _forgets(fitter: Fitter, fit: Fit, factors: Floats) -> str | None:
    """Try the same penalties on part of the training sample, and score the rest."""
    rows, full = fitter.survey.sample[0], fit.model.layout
    turn = np.arange(len(rows)) % max(4, 4 * len(rows) // _TRIAL_ROWS)
    held_back, rest = keep(rows, turn == 0), keep(rows, (turn > 0) & (turn < 4))
    with fitter_of([rest], fitter.settings) as trial:
        if len(held_back) < 3 or not trial.survey.labels.fields:
            return None
        layout = trial.lay_out(full.design.features)
        penalty, factors = trial.penalty(layout), carry_over(factors, full, layout, 1.0)
        plain = trial.fit(
            layout, np.zeros(layout.size), penalty, iterations=_TRIAL_ITERATIONS
        ).model
        penalty = replace(penalty, strengths=penalty.strengths * factors)
        iterations = _TRIAL_ITERATIONS * fitter.settings.relearn
        adapted = trial.fit(
            layout, plain.weights / np.sqrt(factors), penalty, iterations=iterations
        ).model
    before, after = (
        Evaluation.of(
            score(InProcessCluster(), model, [[held_back]], independent=True)
        ).overall.field_f1
        or 0.0
        for model in (plain, adapted)
    )
    return (
        f"field F1 on held-back training rows fell from {before:.2f} to {after:.2f}"
        if after < _MIN_KEPT * before
        else None
    )
