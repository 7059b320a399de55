"""`crossval`: how a model does on a source that it has never seen."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields, replace
from itertools import product
from typing import Any

import pyarrow as pa

from hcrf.cluster import Cluster, Shards, open_cluster
from hcrf.data import Data, Unit, plan
from hcrf.data.tables import UnitShare, from_source, keep, require_readable, share_out
from hcrf.errors import InputError
from hcrf.evaluating.job import score, summarise
from hcrf.evaluating.recording import log_evaluation, sum_up
from hcrf.evaluating.scores import Evaluation
from hcrf.evaluating.tallying import Tally
from hcrf.inference.model import ModelLike, load
from hcrf.schemas import Schema, SchemaLike, load_schema
from hcrf.settings.keywords import sort_options
from hcrf.settings.reading import Reading
from hcrf.settings.running import LARGE_TO_TRAIN, locations, should_track
from hcrf.settings.training import Settings
from hcrf.tracking import Run, start_run
from hcrf.tracking.view import short_name
from hcrf.training.fitting import Fitter
from hcrf.training.inheritance import features_from, inherited_settings, vectors_from
from hcrf.training.monitor import Monitor
from hcrf.training.procedure import learn
from hcrf.training.recording import log_training
from hcrf.training.shard import Shard
from hcrf_core.features.templates import FeatureSet
from hcrf_core.model import CoreModel

log = logging.getLogger("hcrf")

MAX_SOURCES = 200


@dataclass(frozen=True)
class Trial:
    """One combination of settings, with each source scored by a model trained on the others."""

    settings: dict[str, Any]  # Only the settings that were given several values.
    evaluation: Evaluation

    @property
    def name(self) -> str:
        return _describe(self.settings)


@dataclass(frozen=True)
class CrossValidation:
    trials: list[Trial]
    run_id: str | None

    @property
    def best(self) -> Trial:
        """The trial with the highest mean field F1."""
        return max(self.trials, key=lambda trial: trial.evaluation.mean.field_f1 or 0.0)

    @property
    def evaluation(self) -> Evaluation:
        return self.best.evaluation

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints: the best trial's evaluation and each trial's means."""
        trials = [{"settings": t.settings, "mean": asdict(t.evaluation.mean)} for t in self.trials]
        return self.evaluation.to_dict() | {"trials": trials, "run_id": self.run_id}


def crossval(
    data: Data,
    *,
    schema: SchemaLike | None = None,
    adapt: bool = False,
    independent: bool = False,
    init: ModelLike | None = None,
    workers: int | None = None,
    address: str | None = None,
    track: bool | None = None,
    **options: Any,
) -> CrossValidation:
    """Hold out one source at a time, train on the rest and score it.

    schema: a schema file, or a dict of its shape. A held-out source is scored with its pins.
    adapt: adapt each model to the held-out source's rows, without their labels.
    independent: label each held-out row by itself.
    init: a model to start each fit from. It should have seen none of these sources.
    options: those of `Settings` and `Reading`. Give a setting a list to try each of its values.
    """
    old = None if init is None else load(init)
    options = inherited_settings(old) | options
    names = [setting.name for setting in fields(Settings)]
    lists = {
        n: list(dict.fromkeys(v))
        for n, v in options.items()
        if n in names and isinstance(v, list | tuple)
    }
    choices = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    if not choices:
        raise InputError("A setting was given an empty list of values.")
    sorted_options = [sort_options(options | choice, Settings, Reading) for choice in choices]
    first, reading = sorted_options[0]
    for settings, _ in sorted_options:
        settings.require_effect(adapt)
    varied = [name for name, values in lists.items() if len(values) > 1]
    segments = any(settings.segment for settings, _ in sorted_options)
    features = [features_from(settings, old) for settings, _ in sorted_options]
    labels = old.field_labels if old else []
    schema = old.schema(schema) if old else load_schema(schema or {})
    found = plan(data, reading, labelled=True, segments=segments, labels=labels, schema=schema)
    require_readable(found)
    if old:
        log.warning("The scores are too high for any source that the --init model was trained on.")

    own = {"adapt": adapt, "independent": independent, "init": old and old.origin}
    tried = [settings.resolved() | own for settings, _ in sorted_options]
    values = {name: list(dict.fromkeys(each[name] for each in tried)) for name in tried[0]}
    common = {name: ", ".join(map(str, listed)) for name, listed in values.items()}
    with (
        start_run(
            f"crossval {short_name(locations(data))}",
            common,
            enabled=should_track(track, by_default=True),
        ) as run,
        open_cluster(workers, address, large=found.size > LARGE_TO_TRAIN // 4) as cluster,
    ):
        cluster.check_visible(locations(data))
        run.set_tags({"workers": cluster.workers})
        if run.enabled:
            run.log_data("training", found.fingerprints)
        with cluster.hold(
            Shard, [(parts,) for parts in share_out(found.units, cluster.workers)]
        ) as shards:
            sources, start = _sources(shards, first), old.engine if old else None
            folds = _Folds(cluster, shards, found.units, sources, adapt, independent, start, schema)
            trials = []
            for (settings, _), feature_set, logged in zip(
                sorted_options, features, tried, strict=True
            ):
                choice = {name: getattr(settings, name) for name in varied}
                name = _describe(choice)
                if varied:
                    log.info("Trying %s", name)
                with run.child(name, logged) if varied else nullcontext(run) as parent:
                    evaluation = folds.run(parent, name, settings, feature_set, logged)
                trials.append(Trial(choice, evaluation))
        if varied:
            best = CrossValidation(trials, None).best
            log_evaluation(run, best.evaluation)
            run.set_tags({"best": best.name, "worst_source": best.evaluation.worst_source})
            run.log_table("trials", [_trial_row(trial) for trial in trials])
            run.describe(f"The best of {len(trials)} is {best.name}. {_sum_up(best.evaluation)}")
    return CrossValidation(trials, run.id)


def _trial_row(trial: Trial) -> dict[str, Any]:
    means = {f"mean_{name}": value for name, value in trial.evaluation.mean.measures().items()}
    return trial.settings | trial.evaluation.overall.measures() | means


def _sum_up(result: Evaluation) -> str:
    return sum_up(result, f"{len(result.sources)} sources, each held out in turn")


def _describe(settings: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items())


def _sources(shards: Shards, settings: Settings) -> list[str]:
    summary = Fitter(shards, settings).summary
    summary.warn_of_lost_spans()
    sources = sorted(source for source in summary.sources if source is not None)
    if not 2 <= len(sources) <= MAX_SOURCES:
        raise InputError(
            f"crossval holds out one source at a time, and needs labelled rows from 2 to "
            f"{MAX_SOURCES} sources; these have {len(sources)}. Give each row a `source`, or use "
            "one table for each."
        )
    if sourceless := summary.sources[None]:
        log.warning("%d rows have no source, so they are trained on but never scored.", sourceless)
    return sources


@dataclass(frozen=True)
class _SourcePart:
    part: UnitShare
    source: str

    def __iter__(self) -> Iterator[pa.Table]:
        return (keep(table, from_source(table, self.source)) for table in self.part)


@dataclass(frozen=True)
class _Folds:
    cluster: Cluster
    shards: Shards
    units: list[Unit]
    sources: list[str]
    adapt: bool
    independent: bool
    init: CoreModel | None
    schema: Schema

    def run(
        self,
        parent: Run,
        trial: str,
        settings: Settings,
        features: FeatureSet,
        params: dict[str, Any],
    ) -> Evaluation:
        total, unknown = Tally(), set()
        vectors = vectors_from(settings, self.init)
        for source in self.sources:
            name = f"hold out {source}" + (f" ({trial})" if trial else "")
            with parent.child(name, params | {"held_out": source}) as run:
                fitter, monitor = Fitter(self.shards, settings, source, self.schema), Monitor(run)
                learnt = learn(
                    fitter, features, monitor, self.init, self.adapt, vectors, self.schema
                )
                parts = [_SourcePart(UnitShare(unit), source) for unit in self.units]
                counts = score(
                    self.cluster, learnt.model, parts, self.independent, schema=self.schema
                )
                result = summarise(counts, learnt.model)
                log_training(run, learnt, fitter.summary, monitor.iterations)
                log_evaluation(run, result)
                run.describe(sum_up(result))
            log.info("Held out %s: field F1 %.4f", source, result.overall.field_f1 or 0.0)
            total.add(counts)
            unknown.update(result.unknown_labels)
        result = Evaluation.of(total, unknown)
        log_evaluation(parent, result)
        parent.describe(_sum_up(result))
        parent.set_tags({"worst_source": result.worst_source})
        return replace(result, run_id=parent.id)
