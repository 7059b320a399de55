"""Adapting a model to unlabelled rows from another domain (Satpal, sections 5.5 and 6)."""

import logging
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa

from hcrf.data.tables import to_batch
from hcrf.errors import InputError
from hcrf.training.adaptation_rules import AdaptedFit, minimise_entropy, select_features
from hcrf.training.collapse import TRIAL_ROWS, CollapseError, check_label_variety
from hcrf.training.fitting import Fit, Fitter
from hcrf.training.monitor import Monitor
from hcrf_core.learning.shift import Shift
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict

log = logging.getLogger("hcrf")

_SAME_DOMAIN = 0.01  # A target whose `Shift.distance` is below this is left alone.


@dataclass(frozen=True)
class Adaptation:
    """Whether the model was adapted, and why. `features` lists the main dropped weights."""

    applied: bool
    verdict: str
    distance: float
    dropped: int = 0  # The number of weights that were held at zero or shrank by more than half.
    features: list[dict[str, Any]] = field(default_factory=list, repr=False)


def adapt(fitter: Fitter, fit: Fit, monitor: Monitor) -> tuple[Fit, Adaptation]:
    """Adapt to the target, unless it is like the training data or adapting ruins the model."""
    shift = _measure_shift(fitter, fit.model)
    distance = shift.distance()
    if distance < _SAME_DOMAIN:
        result = Adaptation(False, "the target is like the training data", distance)
        return fit, _report(monitor, result)
    graph = fit.model.graph
    if fitter.settings.adapt_rule == "auto" and not (graph.segment or graph.plain):
        verdict = "on tables, the evidence of a source's columns does all that adapting would"
        return fit, _report(monitor, Adaptation(False, verdict, distance))
    try:
        adapted = _apply_rule(fitter, fit, monitor, shift)
    except CollapseError as error:
        fitter.pseudo_label(None)
        fitter.set_entropy_weight(0.0)
        return fit, _report(monitor, Adaptation(False, f"it collapsed: {error}", distance))
    result = Adaptation(True, adapted.description, distance, adapted.dropped, adapted.features)
    return adapted.fit, _report(monitor, result)


def _measure_shift(fitter: Fitter, model: CoreModel) -> Shift:
    tokens, uses, target_tokens, target_uses = fitter.shards.sum("expect", model.weights)
    if not target_tokens:
        raise InputError("There is no text in the data to adapt to.")
    return Shift(model.layout, model.weights, tokens, uses, target_tokens, target_uses)


def _apply_rule(fitter: Fitter, fit: Fit, monitor: Monitor, shift: Shift) -> AdaptedFit:
    """Adapt by the rule that the settings name, and check the result on a sample of the target."""
    target = pa.concat_tables(chain.from_iterable(fitter.shards.call("sample_target")))
    batch, raw = to_batch(target[:TRIAL_ROWS]), fit.model.graph.segment
    before = predict(fit.model, batch, raw=raw).fields
    if fitter.settings.adapt_rule == "entropy":
        adapted = minimise_entropy(fitter, fit, monitor)
    else:
        confidence = before.confidences.sum() / max(len(before.confidences), 1)
        adapted = select_features(fitter, fit, monitor, shift, confidence)
    check_label_variety(before, predict(adapted.fit.model, batch, raw=raw).fields)
    return adapted


def _report(monitor: Monitor, result: Adaptation) -> Adaptation:
    log.info("%s: %s.", "Adapted" if result.applied else "Not adapted", result.verdict)
    monitor.run.set_tags({"adapted": result.applied, "adaptation": result.verdict})
    monitor.run.log_metrics({"domain_distance": result.distance, "weights_dropped": result.dropped})
    if result.features:
        monitor.run.log_table("dropped_features", result.features)
    return result
