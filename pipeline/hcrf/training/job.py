"""`train`: from files to a model file, tracked and resumable."""

import hashlib
import json
import logging
import os
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import PurePath
from typing import Any

from hcrf import storage
from hcrf.cluster import open_cluster
from hcrf.cluster.in_process import InProcessCluster
from hcrf.data import Data, Plan, plan
from hcrf.data.files import identity
from hcrf.data.sampling import sample
from hcrf.data.tables import UnitShare, require_readable, share_out
from hcrf.errors import HcrfError, InputError
from hcrf.evaluating.job import log_evaluation, score, summarise
from hcrf.evaluating.scores import Evaluation
from hcrf.inference.model import Model, ModelLike, load
from hcrf.settings.keywords import sort_options
from hcrf.settings.reading import Reading
from hcrf.settings.running import LARGE_TO_TRAIN, locations, should_track
from hcrf.settings.training import Settings
from hcrf.tracking import Run, start_run
from hcrf.training.adaptation import Adaptation
from hcrf.training.checkpoint import Checkpoint
from hcrf.training.feature_file import choose_features
from hcrf.training.fitting import Fitter
from hcrf.training.monitor import Monitor
from hcrf.training.procedure import Learnt, learn
from hcrf.training.shard import Shard, Survey
from hcrf_core.features.templates import FeatureSet

log = logging.getLogger("hcrf")

_DEV_ROWS = 5000  # From each source.


@dataclass(frozen=True)
class Training:
    """A trained model, and how its training went."""

    model: Model
    rows: int
    iterations: int
    loss: float
    reason: str  # For stopping.
    dev: Evaluation | None
    adaptation: Adaptation | None
    run_id: str | None
    version: str | None  # In the registry.


def train(
    data: Data,
    out: storage.Location | None = None,
    *,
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

    dev: labelled rows to score as training goes, and to stop early by.
    init: a model whose weights to start from. Its settings are the defaults.
    adapt_to: unlabelled rows like those that the model will be used on.
    register: a name for the model in MLflow's registry.
    options: those of `Settings` and `Reading`.

    An interrupted call with an `out` carries on from its checkpoint when it is made again.
    """
    old = None if init is None else load(init)
    settings, reading = sort_options(inherited_settings(old) | options, Settings, Reading)
    tracked = should_track(track, by_default=True)
    if register is not None and not tracked:
        raise InputError("--register needs tracking, which is turned off.")
    given = locations(data, adapt_to), locations(dev, init, settings.feature_file)
    InProcessCluster().check_visible([*given[0], *given[1]], locations(out))
    if out is not None:
        storage.check_writable(out)
    features = features_from(settings, old)

    def planned(rows: Data, labelled: bool, labels: list[str]) -> Plan:
        found = plan(rows, reading, labelled=labelled, segments=settings.segment, labels=labels)
        require_readable(found)
        if out is not None and identity(os.fspath(out)) in {identity(u.file) for u in found.units}:
            raise InputError(f"{out} is one of the input files; the model would replace it.")
        return found

    plans = {"training": planned(data, True, old.field_labels if old else [])}
    plans |= {} if adapt_to is None else {"target": planned(adapt_to, False, [])}
    params = settings.resolved() | {"init": old and old.origin}
    checkpoint = None
    if out is not None:
        inputs = [sorted(found.fingerprints.values()) for found in plans.values()]
        job = json.dumps(
            [params, asdict(features), asdict(reading), inputs, old and old.digest], default=str
        )
        checkpoint = Checkpoint(out, hashlib.sha256(job.encode()).hexdigest())

    name = "train" if out is None else f"train {PurePath(os.fspath(out)).name}"
    resume = checkpoint.saved.run_id if checkpoint else None
    with start_run(name, params, enabled=tracked, resume=resume) as run:
        with ExitStack() as stack:
            size = plans["training"].size * (4 if settings.segment else 1)
            cluster = stack.enter_context(
                open_cluster(workers, address, large=size > LARGE_TO_TRAIN)
            )
            cluster.check_visible(given[0])
            run.set_tags({"workers": cluster.workers})
            shares = [share_out(found.units, cluster.workers) for found in plans.values()]
            shards = stack.enter_context(cluster.hold(Shard, list(zip(*shares, strict=True))))
            fitter = Fitter(shards, settings)
            warn_of_lost_spans(fitter.survey)
            held_out = None
            if dev is not None:
                plans["dev"] = planned(dev, True, list(fitter.survey.labels.fields))
                held_out = sample(
                    chain.from_iterable(map(UnitShare, plans["dev"].units)), _DEV_ROWS
                )
                if not held_out:
                    raise InputError("--dev has no rows.")
            for context, found in plans.items() if run.enabled else ():
                run.log_data(context, found.fingerprints)
            monitor = Monitor(run, checkpoint, held_out)
            learnt = learn(
                fitter, features, monitor, old.engine if old else None, adapt_to is not None
            )

        model = Model(learnt.model, None if out is None else os.fspath(out))
        if out is not None:
            model.save(out)
        scores = None
        if held_out:
            scores = summarise(score(InProcessCluster(), learnt.model, [held_out]), learnt.model)
            log_evaluation(run, scores, "dev_")
        _log_result(run, learnt, fitter.survey, monitor.iterations)
        version = None if register is None else _register(run, register, out)
        if checkpoint:  # Last, so that a run that was not registered can still be finished.
            checkpoint.remove()
    summary = fitter.survey.rows, monitor.iterations, learnt.loss, learnt.reason
    return Training(model, *summary, scores, learnt.adaptation, run.id, version)


def _register(run: Run, name: str, out: storage.Location | None) -> str:
    try:
        return run.register(name)
    except HcrfError as error:
        if out is None:
            raise
        raise type(error)(f"The model is in {out}, but is not registered. {error}") from None


def inherited_settings(old: Model | None) -> dict[str, Any]:
    """The settings that say what kind of model the old one is."""
    kinds = ("segment", "structure", "link", "full_product", "exact_lengths", "features")
    return {name: old.engine.about["settings"][name] for name in kinds} if old else {}


def features_from(settings: Settings, old: Model | None) -> FeatureSet:
    same_kind = old and all(
        inherited_settings(old)[key] == getattr(settings, key) for key in ("features", "segment")
    )
    return choose_features(
        settings, old.engine.layout.design.features if old and same_kind else None
    )


def warn_of_lost_spans(survey: Survey) -> None:
    if survey.lost_spans:
        log.warning(
            "%d fields have a span that lies inside a token, so it labels nothing: %s.",
            survey.lost_spans,
            "; ".join(survey.lost_places),
        )


def log_training(run: Run, learnt: Learnt, survey: Survey, iterations: int) -> None:
    layout = learnt.model.layout
    run.set_tags({"stop_reason": learnt.reason})
    run.log_metrics({"rows": survey.rows, "iterations": iterations, "weights": layout.size})


def _log_result(run: Run, learnt: Learnt, survey: Survey, iterations: int) -> None:
    if run.enabled:
        log_training(run, learnt, survey, iterations)
        run.log_model(learnt.model.to_bytes())
        seen = score(
            InProcessCluster(), learnt.model, [sample(survey.sample, 200)], independent=True
        )
        log_evaluation(run, summarise(seen, learnt.model), "train_")
