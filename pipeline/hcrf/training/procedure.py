"""From loaded shards to a finished model: fit, adapt, prune, pool, calibrate."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from hcrf.inference.model import hints_of
from hcrf.schemas import Schema
from hcrf.training.adaptation import Adaptation, adapt
from hcrf.training.calibration import learn_reference
from hcrf.training.columns import with_columns
from hcrf.training.fitting import Fit, Fitter, carry_over, carry_penalty
from hcrf.training.folds import Fold, make_folds, sample_sources
from hcrf.training.monitor import Monitor
from hcrf.training.pooling import pool
from hcrf.training.summary import DataSummary
from hcrf_core.base.threads import one_blas_thread
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.vocabulary import Vocabulary
from hcrf_core.features.templates import FeatureSet
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.model import CoreModel

log = logging.getLogger("hcrf")


@dataclass(frozen=True)
class LearntModel:
    model: CoreModel
    loss: float
    reason: str
    adaptation: Adaptation | None
    folds: list[Fold]  # Empty with --no-calibrate, and for a correction of an older model.


def learn(
    fitter: Fitter,
    features: FeatureSet,
    monitor: Monitor,
    init: CoreModel | None = None,
    adapting: bool = False,
    vectors: WordVectors | None = None,
    schema: Schema | None = None,
) -> LearntModel:
    settings, summary = fitter.settings, fitter.summary
    prior_model = init if init and _lacks_rows(summary, init) else None
    layout = fitter.choose_layout(features, prior_model, vectors)
    start = carry_over(init.weights, init.layout, layout) if init else np.zeros(layout.size)
    penalty = fitter.penalty(layout)
    if prior_model:
        log.info("These rows lack some that the old model saw, so they only correct it.")
        penalty = fitter.correction_penalty(layout, prior_model)
    fit = monitor.fit("Training", fitter, layout, start, penalty)
    reason, adaptation = fit.reason, None
    if adapting:
        fit, adaptation = adapt(fitter, fit, monitor)
    if settings.min_weight:
        fit = _prune(fitter, fit, monitor)
    if settings.pool:
        fit = pool(fitter, fit, monitor)

    kept = prior_model.reference if prior_model else None
    sources = sample_sources(summary.sample)
    folds = make_folds(fit.model, sources, settings) if settings.calibrate and not kept else []
    reference = learn_reference(fit.model, sources, folds)
    if prior_model and kept:
        reference = reference.filled_from(kept, fit.model.states, prior_model.states)
    paths = ("feature_file", "vectors")
    used = {name: value for name, value in settings.resolved().items() if name not in paths}
    about = {
        "settings": used,
        "rows": summary.rows + (prior_model.about["rows"] if prior_model else 0),
        "fields": dict(sorted(summary.labels.fields.items())),
        "vectors": vectors.origin if vectors else None,
        "gaps": fitter.gaps,
        "adapted": bool(adaptation and adaptation.applied),
    }
    if schema and (schema.labels or schema.parts):
        about["schema"] = schema.stored()
    model = replace(fit.model, reference=reference, about=about, vectors=vectors)
    # A few corrections of a model that has no column model are too little to make one from.
    if not settings.segment and not (prior_model and not prior_model.columns):
        hints = hints_of(schema or Schema())
        old = init.columns if init else None
        with one_blas_thread():
            model, folds = with_columns(
                model, summary.sample, hints, folds, old, prior_model is not None
            )
    return LearntModel(model, fit.step.loss, reason, adaptation, folds)


def _lacks_rows(summary: DataSummary, old: CoreModel) -> bool:
    """Whether some of the old model's rows must be missing, so that its weights stand for them."""
    fewer = any(
        summary.labels.fields[x] < count for x, count in old.about.get("fields", {}).items()
    )
    return fewer or summary.rows < old.about.get("rows", 0)


def _prune(fitter: Fitter, fit: Fit, monitor: Monitor) -> Fit:
    full, weights = fit.model.layout, fit.model.weights
    large = np.abs(weights[: full.feature_weights]) >= fitter.settings.min_weight
    features = full.features_for(full.design, large).commonest(len(full.vocabulary))
    layout = WeightLayout(full.design, Vocabulary.of(features, len(full.design.tags), 1.0))
    log.info("Pruning keeps %s of %s weights.", f"{layout.size:,}", f"{full.size:,}")
    penalty = carry_penalty(fit.penalty, full, layout, 0.0)
    return monitor.fit("Pruning", fitter, layout, carry_over(weights, full, layout), penalty)
