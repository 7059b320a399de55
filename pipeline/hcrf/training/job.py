"""`train`: from files to a model file, tracked and resumable."""

import os
from dataclasses import dataclass, replace
from typing import Any

from hcrf import storage
from hcrf.cluster import open_cluster
from hcrf.cluster.in_process import InProcessCluster
from hcrf.data import Data
from hcrf.errors import InputError
from hcrf.evaluating.job import score, summarise
from hcrf.evaluating.scores import Evaluation
from hcrf.inference.model import Model, ModelLike, load
from hcrf.schemas import SchemaLike, load_schema
from hcrf.settings.keywords import sort_options
from hcrf.settings.reading import Reading
from hcrf.settings.running import locations, should_track
from hcrf.settings.training import Settings
from hcrf.tracking import check_model_name, start_run
from hcrf.tracking.view import short_name
from hcrf.training.adaptation import Adaptation
from hcrf.training.checkpoint import Checkpoint, job_digest
from hcrf.training.fitting import Fitter
from hcrf.training.inheritance import features_from, inherited_settings, vectors_from
from hcrf.training.inputs import TrainingInputs
from hcrf.training.monitor import Monitor
from hcrf.training.procedure import LearntModel, learn
from hcrf.training.recording import log_result, register_model
from hcrf.training.shard import Shard
from hcrf.training.summary import DataSummary
from hcrf_core.model import CoreModel


@dataclass(frozen=True)
class Training:
    """A trained model, and how its training went."""

    model: Model
    rows: int
    iterations: int
    loss: float
    reason: str  # Why training stopped.
    dev: Evaluation | None
    adaptation: Adaptation | None
    run_id: str | None
    version: str | None  # The model's version in MLflow's registry.


def train(
    data: Data | None = None,
    out: storage.Location | None = None,
    *,
    schema: SchemaLike | None = None,
    dev: Data | None = None,
    init: ModelLike | None = None,
    adapt_to: Data | None = None,
    register: str | None = None,
    workers: int | None = None,
    address: str | None = None,
    track: bool | None = None,
    **options: Any,
) -> Training:
    """Train on labelled `data` and, if `out` is given, write the model there.

    schema: a schema file, or a dict of its shape. With one, `data` is optional.
    dev: labelled rows to score as training goes, and to stop early by.
    init: a model whose weights to start from. Its settings are the defaults.
    adapt_to: unlabelled rows like those that the model will be used on.
    register: a name for the model in MLflow's registry.
    options: those of `Settings` and `Reading`.

    An interrupted call with an `out` carries on from its checkpoint when it is made again.
    """
    old = None if init is None else load(init)
    settings, reading = sort_options(inherited_settings(old) | options, Settings, Reading)
    settings.require_effect(adapt_to is not None)
    tracked = should_track(track, by_default=True)
    if register is not None:
        check_model_name(register)
        if not tracked:
            raise InputError("--register needs tracking, which is turned off.")
    read_by_workers = locations(data, adapt_to)
    read_by_driver = locations(dev, init, settings.feature_file)
    InProcessCluster().check_visible([*read_by_workers, *read_by_driver], locations(out))
    if out is not None:
        storage.check_writable(out)
    features = features_from(settings, old)

    known = old.schema(schema) if old else load_schema(schema or {})
    inputs = TrainingInputs(reading, settings.segment, out, known)
    inputs.add_training(data, old.field_labels if old else [])
    if adapt_to is not None:
        inputs.add_target(adapt_to)
    start = old.engine if old else None
    vectors = vectors_from(settings, start)
    checkpoint = None
    if out is not None:
        # A run that release 0.1.0 began is finished with that release's defaults.
        first = {"penalty": 0.5 if settings.segment else 1.0, "tolerance": 2e-4}
        then = replace(settings, **{k: v for k, v in first.items() if k not in options})
        jobs = [(settings, features), (then, features_from(then, old, first=True))]
        digests = [job_digest(*job, reading, inputs.fingerprints(), old, known) for job in jobs]
        checkpoint = Checkpoint(out, *digests)
        settings, features = jobs[checkpoint.saved.is_old]

    learnt_from = "a schema" if data is None else short_name(locations(data))
    name = f"train {short_name([out or register])} on {learnt_from}"
    params = settings.resolved() | {"init": old and old.origin}
    params["vectors"] = vectors.origin if vectors else "none"
    resume = checkpoint.saved.run_id if checkpoint else None
    with start_run(name, params, enabled=tracked, resume=resume) as run:
        with open_cluster(workers, address, large=inputs.large) as cluster:
            cluster.check_visible(read_by_workers)
            run.set_tags({"workers": cluster.workers})
            with cluster.hold(Shard, inputs.shard_arguments(cluster.workers)) as shards:
                fitter = Fitter(
                    shards, settings, None, known, not _from_first_release(start, checkpoint)
                )
                fitter.summary.warn_of_lost_spans()
                labels = list(fitter.summary.labels.fields)
                monitor = Monitor(
                    run, checkpoint, None if dev is None else inputs.read_dev(dev, labels)
                )
                inputs.log_to(run)
                learnt = learn(
                    fitter, features, monitor, start, adapt_to is not None, vectors, known
                )
        result = _finish(learnt, fitter.summary, monitor, checkpoint, out, register)
    return replace(result, run_id=run.id)  # Only now is MLflow sure to have answered.


def _from_first_release(start: CoreModel | None, checkpoint: Checkpoint | None) -> bool:
    """Whether training goes on from weights of release 0.1.0, whose states it must keep."""
    return bool((start and not start.about.get("gaps")) or (checkpoint and checkpoint.saved.is_old))


def _finish(
    learnt: LearntModel,
    summary: DataSummary,
    monitor: Monitor,
    checkpoint: Checkpoint | None,
    out: storage.Location | None,
    register: str | None,
) -> Training:
    """Save the model, score it on the held-out rows, log it and register it."""
    run, model = monitor.run, Model(learnt.model, None if out is None else os.fspath(out))
    if out is not None:
        model.save(out)
    dev_scores = None
    if monitor.dev:
        dev_scores = summarise(score(InProcessCluster(), learnt.model, [monitor.dev]), learnt.model)
    log_result(run, learnt, summary, monitor.iterations, dev_scores)
    version = None if register is None else register_model(run, register, out)
    if checkpoint:  # It is removed last, so that a run that failed to register can be resumed.
        checkpoint.remove()
    return Training(
        model=model,
        rows=summary.rows,
        iterations=monitor.iterations,
        loss=learnt.loss,
        reason=learnt.reason,
        dev=dev_scores,
        adaptation=learnt.adaptation,
        run_id=run.id,
        version=version,
    )
