"""`crossval`: how a model does on a source that it has never seen."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from itertools import product
from typing import Any

import pyarrow as pa

from hcrf.cluster import Cluster, Shards, open_cluster
from hcrf.data import Data, Unit, plan
from hcrf.errors import InputError
from hcrf.evaluation import log_evaluation, score, summarise
from hcrf.feature_file import choose_features
from hcrf.model import ModelLike, load
from hcrf.reading import Reading
from hcrf.running import LARGE_TO_TRAIN, locations, should_track
from hcrf.scores import Evaluation
from hcrf.settings import Settings, sort_options
from hcrf.tables import Part, from_source, keep, require_readable, share_out
from hcrf.tallying import Tally
from hcrf.tracking import Run, start_run
from hcrf.training.fitting import Fitter
from hcrf.training.job import log_training, warn_of_lost_spans
from hcrf.training.monitor import Monitor
from hcrf.training.procedure import learn
from hcrf.training.shard import Shard
from hcrf_core.model import Model

log = logging.getLogger("hcrf")

MAX_SOURCES = 200


@dataclass(frozen=True)
class Trial:
    """One combination of settings, with each source scored by a model trained on the others."""

    settings: dict[str, Any]  # Those that were given several values.
    evaluation: Evaluation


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
        """As `--json` prints it: the best trial's evaluation, and each trial's means."""
        trials = [{"settings": t.settings, "mean": asdict(t.evaluation.mean)} for t in self.trials]
        return self.evaluation.to_dict() | {"trials": trials, "run_id": self.run_id}


def crossval(
    data: Data,
    *,
    adapt: bool = False,
    independent: bool = False,
    init: ModelLike | None = None,
    workers: int | None = None,
    address: str | None = None,
    track: bool | None = None,
    **options: Any,
) -> CrossValidation:
    """Hold out one source at a time, train on the rest and score it.

    adapt: adapt each model to the held-out source's rows, without their labels.
    independent: label each held-out row by itself.
    options: those of `Settings` and `Reading`. Give a setting a list to try each of its values.
    """
    names = [setting.name for setting in fields(Settings)]
    lists = {n: list(v) for n, v in options.items() if n in names and isinstance(v, list | tuple)}
    choices = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    if not choices:
        raise InputError("A setting was given an empty list of values.")
    sorted_options = [sort_options(options | choice, Settings, Reading) for choice in choices]
    first, reading = sorted_options[0]
    varied = [name for name, values in lists.items() if len(values) > 1]
    segments = any(settings.segment for settings, _ in sorted_options)
    found = plan(data, reading, labelled=True, segments=segments)
    require_readable(found)
    old = None if init is None else load(init).engine

    def params(settings: Settings) -> dict[str, Any]:
        return asdict(settings) | {
            "penalty": settings.strength,
            "adapt": adapt,
            "independent": independent,
        }

    common = params(first) | {name: lists[name] for name in varied}
    with (
        start_run("crossval", common, enabled=should_track(track, by_default=True)) as run,
        open_cluster(workers, address, large=found.size > LARGE_TO_TRAIN // 4) as cluster,
    ):
        cluster.check_visible(locations(data))
        run.set_tags({"workers": cluster.workers})
        if run.enabled:
            run.log_data("training", found.fingerprints)
        with cluster.hold(
            Shard, [(parts,) for parts in share_out(found.units, cluster.workers)]
        ) as shards:
            folds = _Folds(
                cluster, shards, found.units, _sources(shards, first), adapt, independent, old
            )
            trials = []
            for settings, _ in sorted_options:
                choice = {name: getattr(settings, name) for name in varied}
                if varied:
                    name = " ".join(f"{name}={value}" for name, value in choice.items())
                    log.info("Trying %s", name)
                    with run.child(name, params(settings)) as child:
                        trials.append(Trial(choice, folds.run(child, settings, params(settings))))
                else:
                    trials.append(Trial(choice, folds.run(run, settings, params(settings))))
        if varied:
            run.log_table("trials", [t.settings | t.evaluation.mean.measures() for t in trials])
    return CrossValidation(trials, run.id)


def _sources(shards: Shards, settings: Settings) -> list[str]:
    survey = Fitter(shards, settings).survey
    warn_of_lost_spans(survey)
    sources = sorted(source for source in survey.sources if source is not None)
    if not 2 <= len(sources) <= MAX_SOURCES:
        raise InputError(
            f"crossval holds out one source at a time, and needs labelled rows from 2 to "
            f"{MAX_SOURCES} sources; these have {len(sources)}. Give each row a `source`, or use "
            "one table for each."
        )
    return sources


@dataclass(frozen=True)
class _SourcePart:
    part: Part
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
    init: Model | None

    def run(self, parent: Run, settings: Settings, params: dict[str, Any]) -> Evaluation:
        features, total, unknown = choose_features(settings), Tally(), set()
        for source in self.sources:
            with parent.child(f"hold out {source}", params | {"held_out": source}) as run:
                fitter, monitor = Fitter(self.shards, settings, source), Monitor(run)
                learnt = learn(fitter, features, monitor, self.init, self.adapt)
                parts = [_SourcePart(Part(unit), source) for unit in self.units]
                counts = score(self.cluster, learnt.model, parts, self.independent)
                result = summarise(counts, learnt.model)
                log_training(run, learnt, fitter.survey, monitor.iterations)
                log_evaluation(run, result)
            log.info("Held out %s: field F1 %.4f", source, result.overall.field_f1 or 0.0)
            total.add(counts)
            unknown.update(result.unknown_labels)
        result = Evaluation.of(total, unknown)
        log_evaluation(parent, result)
        parent.set_tags({"worst_source": result.worst_source})
        return replace(result, run_id=parent.id)
